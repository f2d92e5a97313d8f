// Calls on Unix sockets. Node has no way to bind one without listening on it.

#define _GNU_SOURCE

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "call.h"

static void close_keeping_errno(int fd) {
  int cause = errno;
  close(fd);
  errno = cause;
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

// socket() makes a stream socket whose file, on Linux, will be private at birth.
static napi_value js_socket(const Call *call) {
  int fd = new_socket(SOCK_STREAM);
#ifdef __linux__
  if (fd >= 0) {
    int result;
    RETRY(result, fchmod(fd, 0600));
    // WSL 1 may refuse this on a socket. The mode is then set only after bind, as on macOS.
    if (result < 0 && errno != EINVAL && errno != ENOSYS && errno != EOPNOTSUPP) {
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

// dial(address) gives a connected stream socket, without blocking.
static napi_value js_dial(const Call *call) {
  struct sockaddr_un address;
  int result;
  if (!arg_address(call, 0, &address)) return NULL;
  int fd = new_socket(SOCK_STREAM);
  if (fd < 0) return outcome(call, fd);
  RETRY(result, connect(fd, (struct sockaddr *)&address, sizeof address));
  if (result < 0) close_keeping_errno(fd);
  return adopt(call, result < 0 ? result : fd);
}

// listen(fd), with the largest backlog. It makes the socket non-blocking, which an inherited one may not be.
static napi_value js_listen(const Call *call) {
  int fd;
  if (!arg_owned(call, 0, &fd)) return NULL;
  return outcome(call, listen(fd, INT32_MAX) < 0 ? -1 : fcntl(fd, F_SETFL, O_NONBLOCK));
}

// shutdown(fd), for reading. It acts on every copy of the socket.
static napi_value js_shutdown(const Call *call) {
  int fd;
  if (!arg_owned(call, 0, &fd)) return NULL;
  return outcome(call, shutdown(fd, SHUT_RD));
}

// lend(fd, address) gives a duplicate that is somebody else's to close, unless the thread
// ends before settle().
static napi_value js_lend(const Call *call) {
  Loan loan;
  int fd;
  if (!arg_owned(call, 0, &fd) || !arg_address(call, 1, &loan.address)) return NULL;
  // Not below 3: libuv never closes a standard stream's number.
  RETRY(loan.fd, fcntl(fd, F_DUPFD_CLOEXEC, 3));
  call->owned->unsettled = loan;
  return outcome(call, loan.fd);
}

// settle() says that a server has taken what lend gave.
static napi_value js_settle(const Call *call) {
  call->owned->unsettled.fd = -1;
  return number(call, 0);
}

// reclaim(copy, address) closes what lend gave, unless the server has, and settles it.
static napi_value js_reclaim(const Call *call) {
  Loan loan;
  if (!arg_int(call, 0, INT32_MAX, &loan.fd) || !arg_address(call, 1, &loan.address)) return NULL;
  if (call->owned->unsettled.fd == loan.fd) call->owned->unsettled.fd = -1;
  return outcome(call, reclaim(&loan));
}

// hasQueued(fd) says whether a listening socket has a connection to accept.
static napi_value js_has_queued(const Call *call) {
  struct pollfd test = {.events = POLLIN};
  int result;
  if (!arg_owned(call, 0, &test.fd)) return NULL;
  RETRY(result, poll(&test, 1, 0));
  return outcome(call, result < 0 ? result : (test.revents & POLLIN) != 0);
}

const Function socket_functions[] = {
    {"socket", js_socket},
    {"bind", js_bind},
    {"connect", js_connect},
    {"dial", js_dial},
    {"listen", js_listen},
    {"shutdown", js_shutdown},
    {"lend", js_lend},
    {"settle", js_settle},
    {"reclaim", js_reclaim},
    {"hasQueued", js_has_queued},
    {0},
};
