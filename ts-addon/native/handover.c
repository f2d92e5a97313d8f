// Calls that pass a socket to another process, and that name or signal that process.

#define _GNU_SOURCE

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "call.h"

#ifndef __linux__
// macOS. The socket has SO_NOSIGPIPE instead, and libuv spawns with POSIX_SPAWN_CLOEXEC_DEFAULT.
#undef MSG_NOSIGNAL
#define MSG_NOSIGNAL 0
#define MSG_CMSG_CLOEXEC 0
#endif

// More descriptors than a message can carry, since macOS leaks those that do not fit.
enum { MAX_RIGHTS = 512, MAX_LINE = 128 };

typedef union {
  struct cmsghdr aligned;
  char bytes[CMSG_SPACE(MAX_RIGHTS * sizeof(int))];
} Control;

// accept(fd)
static napi_value js_accept(const Call *call) {
  int fd, connection;
  if (!arg_owned(call, 0, &fd)) return NULL;
#ifdef __linux__
  RETRY(connection, accept4(fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK));
#else
  RETRY(connection, accept(fd, NULL, NULL));
  if (connection >= 0) fcntl(connection, F_SETFD, FD_CLOEXEC);
#endif
  return adopt(call, connection);
}

// peer(fd, "uid" | "pid") says who is at the other end of a connection.
static napi_value js_peer(const Call *call) {
  static const Choice fields[] = {{"uid", true}, {"pid", false}, {0}};
  int fd, wants_uid;
  if (!arg_owned(call, 0, &fd) || !arg_choice(call, 1, fields, &wants_uid)) return NULL;
#ifdef __linux__
  struct ucred peer;
  socklen_t size = sizeof peer;
  int result = getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size);
#else
  struct {
    pid_t pid;
    uid_t uid;
    gid_t gid;
  } peer = {0};
  socklen_t size = sizeof peer.pid;
  int result =
      wants_uid ? getpeereid(fd, &peer.uid, &peer.gid) : getsockopt(fd, SOL_LOCAL, LOCAL_PEERPID, &peer.pid, &size);
#endif
  if (result < 0) return outcome(call, result);
  return number(call, wants_uid ? (int64_t)peer.uid : (int64_t)peer.pid);
}

// send(connection, line, fd) sends both in one message, without blocking.
static napi_value js_send(const Call *call) {
  char line[MAX_LINE];
  int connection, fd, result;
  if (!arg_owned(call, 0, &connection) || !arg_string(call, 1, line, sizeof line) || !arg_owned(call, 2, &fd)) {
    return NULL;
  }
#ifdef SO_NOSIGPIPE
  if (setsockopt(connection, SOL_SOCKET, SO_NOSIGPIPE, &(int){1}, sizeof(int)) < 0) return outcome(call, -1);
#endif
  Control control = {.aligned = {.cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS}};
  struct iovec data = {line, strlen(line)};
  struct msghdr message = {
      .msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = CMSG_SPACE(sizeof fd)};
  memcpy(CMSG_DATA(CMSG_FIRSTHDR(&message)), &fd, sizeof fd);
  RETRY(result, (int)sendmsg(connection, &message, MSG_DONTWAIT | MSG_NOSIGNAL));
  return outcome(call, result);
}

// receive(connection) gives {line, fd}, without blocking. A message that was cut short, or that
// has not exactly one descriptor, gives EBADMSG, and its descriptors are closed.
static napi_value js_receive(const Call *call) {
  char line[MAX_LINE];
  int connection, length;
  if (!arg_owned(call, 0, &connection)) return NULL;
  Control control;
  struct iovec data = {line, sizeof line};
  struct msghdr message = {.msg_iov = &data, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  RETRY(length, (int)recvmsg(connection, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC));
  if (length < 0) return outcome(call, length);

  // The socket asks for no other control message, and the kernel puts all descriptors in one.
  int fds[MAX_RIGHTS];
  size_t count = 0;
  struct cmsghdr *header = CMSG_FIRSTHDR(&message);
  if (header && header->cmsg_level == SOL_SOCKET && header->cmsg_type == SCM_RIGHTS) {
    count = (header->cmsg_len - CMSG_LEN(0)) / sizeof *fds;
    if (count > MAX_RIGHTS) count = MAX_RIGHTS;
    memcpy(fds, CMSG_DATA(header), count * sizeof *fds);
  }
  napi_value object, text;
  if (count == 1 && !(message.msg_flags & (MSG_TRUNC | MSG_CTRUNC)) &&
      (MSG_CMSG_CLOEXEC != 0 || fcntl(fds[0], F_SETFD, FD_CLOEXEC) == 0) &&
      napi_create_object(call->env, &object) == napi_ok &&
      napi_create_string_latin1(call->env, line, (size_t)length, &text) == napi_ok &&
      napi_set_named_property(call->env, object, "line", text) == napi_ok &&
      napi_set_named_property(call->env, object, "fd", number(call, fds[0])) == napi_ok &&
      owned_add(call->owned, fds[0])) {
    return object;
  }
  while (count > 0) close(fds[--count]);
  return number(call, -EBADMSG);
}

// streamName(fd) gives the address of a Unix stream socket, and an errno for anything else.
static napi_value js_stream_name(const Call *call) {
  struct sockaddr_un bound = {0};
  int fd, type;
  socklen_t bound_size = sizeof bound, type_size = sizeof type;
  if (!arg_owned(call, 0, &fd)) return NULL;
  if (getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &type_size) < 0 ||
      getsockname(fd, (struct sockaddr *)&bound, &bound_size) < 0) {
    return outcome(call, -1);
  }
  if (type != SOCK_STREAM || bound.sun_family != AF_UNIX) return number(call, -EPROTOTYPE);
  if (bound.sun_path[sizeof bound.sun_path - 1]) return number(call, -ENAMETOOLONG);
  return string(call, bound.sun_path);
}

#ifdef __linux__
// By number: older C libraries lack these calls.
enum { PIDFD_SEND_SIGNAL = 424, PIDFD_OPEN = 434 };

// pidfdOpen(pid)
static napi_value js_pidfd_open(const Call *call) {
  int pid;
  if (!arg_int(call, 0, INT32_MAX, &pid)) return NULL;
  return adopt(call, (int)syscall(PIDFD_OPEN, (long)pid, 0L));
}

// pidfdSignal(fd, "SIGTERM" | "SIGKILL")
static napi_value js_pidfd_signal(const Call *call) {
  static const Choice signals[] = {{"SIGTERM", SIGTERM}, {"SIGKILL", SIGKILL}, {0}};
  int fd, which;
  if (!arg_owned(call, 0, &fd) || !arg_choice(call, 1, signals, &which)) return NULL;
  return outcome(call, (int)syscall(PIDFD_SEND_SIGNAL, (long)fd, (long)which, NULL, 0L));
}
#endif

const Function handover_functions[] = {
    {"accept", js_accept},
    {"peer", js_peer},
    {"send", js_send},
    {"receive", js_receive},
    {"streamName", js_stream_name},
#ifdef __linux__
    {"pidfdOpen", js_pidfd_open},
    {"pidfdSignal", js_pidfd_signal},
#endif
    {0},
};
