// The system calls that Node lacks. The protocol lives in TypeScript; nothing here
// decides anything. A call returns its result, or a negated errno, and throws only
// for a bad argument.

#define _GNU_SOURCE

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <poll.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "call.h"

#define RETRY(result, expression) \
  do (result) = (expression);     \
  while ((result) < 0 && errno == EINTR)

static napi_value outcome(const Call *call, int result) {
  return number(call, result < 0 ? -errno : result);
}

static void close_keeping_errno(int fd) {
  int cause = errno;
  close(fd);
  errno = cause;
}

static napi_value adopt(const Call *call, int fd) {
  if (fd >= 0 && !owned_add(call->owned, fd)) {
    close(fd);
    return number(call, -ENOMEM);
  }
  return outcome(call, fd);
}

static int new_socket(int type) {
  int fd;
#ifdef SOCK_CLOEXEC
  RETRY(fd, socket(AF_UNIX, type | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
#else
  // macOS. libuv spawns there with POSIX_SPAWN_CLOEXEC_DEFAULT, which covers the gap.
  RETRY(fd, socket(AF_UNIX, type, 0));
  if (fd >= 0 && (fcntl(fd, F_SETFD, FD_CLOEXEC) < 0 || fcntl(fd, F_SETFL, O_NONBLOCK) < 0)) {
    close_keeping_errno(fd);
    return -1;
  }
#endif
  return fd;
}

static bool arg_address(const Call *call, size_t i, struct sockaddr_un *address) {
  *address = (struct sockaddr_un){.sun_family = AF_UNIX};
  return arg_string(call, i, address->sun_path, sizeof address->sun_path);
}

// open(path, "read" | "create" | "create-new")
static napi_value js_open(const Call *call) {
  static const Choice hows[] = {
      {"read", O_RDONLY}, {"create", O_RDWR | O_CREAT}, {"create-new", O_RDWR | O_CREAT | O_EXCL}, {0}};
  char path[MAX_STRING];
  int flags, fd;
  if (!arg_string(call, 0, path, sizeof path) || !arg_choice(call, 1, hows, &flags)) return NULL;
  RETRY(fd, open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
  return adopt(call, fd);
}

// close(fd). The descriptor is gone even if this fails, so it is never repeated.
static napi_value js_close(const Call *call) {
  int fd;
  if (!arg_owned(call, 0, &fd)) return NULL;
  owned_remove(call->owned, fd);
  return outcome(call, close(fd));
}

// flock(fd, "exclusive" | "shared" | "unlock"), which never blocks.
static napi_value js_flock(const Call *call) {
  static const Choice hows[] = {
      {"exclusive", LOCK_EX | LOCK_NB}, {"shared", LOCK_SH | LOCK_NB}, {"unlock", LOCK_UN}, {0}};
  int fd, how, result;
  if (!arg_owned(call, 0, &fd) || !arg_choice(call, 1, hows, &how)) return NULL;
  RETRY(result, flock(fd, how));
  return outcome(call, result);
}

// isLocked(fd), by F_GETLK, which sees flock's locks on macOS and the BSDs.
static napi_value js_is_locked(const Call *call) {
  struct flock test = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
  int fd, result;
  if (!arg_owned(call, 0, &fd)) return NULL;
  RETRY(result, fcntl(fd, F_GETLK, &test));
  return outcome(call, result < 0 ? result : test.l_type != F_UNLCK);
}

// socket() makes a stream socket whose file, on Linux, will be private at birth.
static napi_value js_socket(const Call *call) {
  int fd = new_socket(SOCK_STREAM);
#ifdef __linux__
  if (fd >= 0) {
    int result;
    RETRY(result, fchmod(fd, 0600));
    if (result < 0) {
      close_keeping_errno(fd);
      fd = -1;
    }
  }
#endif
  return adopt(call, fd);
}

// bind(fd, address)
static napi_value js_bind(const Call *call) {
  struct sockaddr_un address;
  int fd, result;
  if (!arg_owned(call, 0, &fd) || !arg_address(call, 1, &address)) return NULL;
  RETRY(result, bind(fd, (struct sockaddr *)&address, sizeof address));
  return outcome(call, result);
}

// connect(address, "datagram" | "stream"), from a socket that lasts for this call.
static napi_value js_connect(const Call *call) {
  static const Choice types[] = {{"datagram", SOCK_DGRAM}, {"stream", SOCK_STREAM}, {0}};
  struct sockaddr_un address;
  int type, result;
  if (!arg_address(call, 0, &address) || !arg_choice(call, 1, types, &type)) return NULL;
  int fd = new_socket(type);
  if (fd < 0) return outcome(call, fd);
  RETRY(result, connect(fd, (struct sockaddr *)&address, sizeof address));
  close_keeping_errno(fd);
  return outcome(call, result);
}

// disown(fd) leaves the closing of a descriptor to somebody else.
static napi_value js_disown(const Call *call) {
  int fd;
  if (!arg_owned(call, 0, &fd)) return NULL;
  owned_remove(call->owned, fd);
  return number(call, 0);
}

// reclaim(fd, address) undoes disown, if fd is still a socket bound to address.
static napi_value js_reclaim(const Call *call) {
  struct sockaddr_un address, bound = {0};
  socklen_t size = sizeof bound;
  int fd;
  if (!arg_int(call, 0, INT32_MAX, &fd) || !arg_address(call, 1, &address)) return NULL;
  if (getsockname(fd, (struct sockaddr *)&bound, &size) < 0 || bound.sun_family != AF_UNIX ||
      strncmp(bound.sun_path, address.sun_path, sizeof bound.sun_path) != 0) {
    return number(call, -EBADF);
  }
  return adopt(call, fd);
}

// hasQueued(fd) says whether a listening socket has a connection to accept.
static napi_value js_has_queued(const Call *call) {
  struct pollfd test = {.events = POLLIN};
  int result;
  if (!arg_int(call, 0, INT32_MAX, &test.fd)) return NULL;
  RETRY(result, poll(&test, 1, 0));
  return outcome(call, result < 0 ? result : (test.revents & POLLIN) != 0);
}

// lchmod(path, mode)
static napi_value js_lchmod(const Call *call) {
  char path[MAX_STRING];
  int mode, result;
  if (!arg_string(call, 0, path, sizeof path) || !arg_int(call, 1, 0777, &mode)) return NULL;
#ifdef __linux__
  // By number: older C libraries lack fchmodat2, or imitate it through /proc.
  enum { FCHMODAT2 = 452 };
  RETRY(result, (int)syscall(FCHMODAT2, (long)AT_FDCWD, path, (long)mode, (long)AT_SYMLINK_NOFOLLOW));
#else
  RETRY(result, fchmodat(AT_FDCWD, path, (mode_t)mode, AT_SYMLINK_NOFOLLOW));
#endif
  return outcome(call, result);
}

// groupId(name) gives ENOENT for a group that does not exist.
static napi_value js_group_id(const Call *call) {
  char name[MAX_STRING];
  if (!arg_string(call, 0, name, sizeof name)) return NULL;
  // The entry includes every member, so no fixed size is enough.
  for (size_t size = 4096; size <= 64 << 20; size *= 4) {
    struct group entry, *found = NULL;
    char *buffer = malloc(size);
    if (!buffer) return number(call, -ENOMEM);
    int cause;
    do cause = getgrnam_r(name, &entry, buffer, size, &found);
    while (cause == EINTR);
    free(buffer);
    if (found) return number(call, entry.gr_gid);
    if (cause != ERANGE) return number(call, cause ? -cause : -ENOENT);
  }
  return number(call, -ERANGE);
}

// userName(uid) gives "" for a user that it cannot name.
static napi_value js_user_name(const Call *call) {
  struct passwd entry, *found = NULL;
  char buffer[16384];
  uint32_t uid;
  if (!arg_uint32(call, 0, UINT32_MAX, &uid)) return NULL;
  getpwuid_r(uid, &entry, buffer, sizeof buffer, &found);
  return string(call, found ? found->pw_name : "");
}

// strerror(errno). libuv has wordings of its own, which other languages do not share.
static napi_value js_strerror(const Call *call) {
  int code;
  if (!arg_int(call, 0, INT32_MAX, &code)) return NULL;
  return string(call, strerror(code));
}

NAPI_MODULE_INIT() {
  static const Function functions[] = {
      {"open", js_open},         {"close", js_close},
      {"flock", js_flock},       {"isLocked", js_is_locked},
      {"socket", js_socket},     {"bind", js_bind},
      {"connect", js_connect},   {"disown", js_disown},
      {"reclaim", js_reclaim},   {"hasQueued", js_has_queued},
      {"lchmod", js_lchmod},     {"groupId", js_group_id},
      {"userName", js_user_name}, {"strerror", js_strerror},
  };
  return export_functions(env, exports, functions, sizeof functions / sizeof *functions);
}
