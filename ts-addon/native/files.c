// Calls on files. Node has some of them, but Deno's refuse a descriptor that it did not open.

#define _GNU_SOURCE

#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "call.h"

// open(path, "read" | "create" | "create-new"), or on Linux "path", which needs no access to the file.
static napi_value js_open(const Call *call) {
  static const Choice hows[] = {
#ifdef O_PATH
      {"path", O_PATH},
#endif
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

// fstat(fd) gives an object of bigints, named as in node:fs.
static napi_value js_fstat(const Call *call) {
  struct stat info;
  int fd, result;
  if (!arg_owned(call, 0, &fd)) return NULL;
  RETRY(result, fstat(fd, &info));
  if (result < 0) return outcome(call, result);
  const char *names[] = {"dev", "ino", "mode", "nlink", "size"};
  const uint64_t values[] = {info.st_dev, info.st_ino, info.st_mode, info.st_nlink, info.st_size};
  napi_value object, value;
  if (napi_create_object(call->env, &object) != napi_ok) return NULL;
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    if (napi_create_bigint_uint64(call->env, values[i], &value) != napi_ok ||
        napi_set_named_property(call->env, object, names[i], value) != napi_ok) {
      return NULL;
    }
  }
  return object;
}

// readStart(fd, length) gives the first bytes, each as one character.
static napi_value js_read_start(const Call *call) {
  char bytes[MAX_STRING];
  int fd, length, result;
  if (!arg_owned(call, 0, &fd) || !arg_int(call, 1, sizeof bytes, &length)) return NULL;
  RETRY(result, (int)pread(fd, bytes, (size_t)length, 0));
  if (result < 0) return outcome(call, result);
  napi_value text = NULL;
  napi_create_string_latin1(call->env, bytes, (size_t)result, &text);
  return text;
}

// writeStart(fd, text)
static napi_value js_write_start(const Call *call) {
  char text[MAX_STRING];
  int fd, result;
  if (!arg_owned(call, 0, &fd) || !arg_string(call, 1, text, sizeof text)) return NULL;
  RETRY(result, (int)pwrite(fd, text, strlen(text), 0));
  return outcome(call, result);
}

// truncate(fd)
static napi_value js_truncate(const Call *call) {
  int fd, result;
  if (!arg_owned(call, 0, &fd)) return NULL;
  RETRY(result, ftruncate(fd, 0));
  return outcome(call, result);
}

// touch(fd)
static napi_value js_touch(const Call *call) {
  int fd, result;
  if (!arg_owned(call, 0, &fd)) return NULL;
  RETRY(result, futimens(fd, NULL));
  return outcome(call, result);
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

const Function file_functions[] = {
    {"open", js_open},
    {"close", js_close},
    {"flock", js_flock},
    {"isLocked", js_is_locked},
    {"fstat", js_fstat},
    {"readStart", js_read_start},
    {"writeStart", js_write_start},
    {"truncate", js_truncate},
    {"touch", js_touch},
    {"lchmod", js_lchmod},
    {0},
};
