// Keeps this process's descriptors from a child. Node marks those that it inherits close-on-exec
// only up to the first gap after 15, and its spawn closes none.

#define _GNU_SOURCE

#include <dirent.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>

#include "call.h"

#ifdef __linux__
#define DESCRIPTORS "/proc/self/fd"
#else
#define DESCRIPTORS "/dev/fd"
#endif

// How far to look where descriptors cannot be listed. The limit on their number may be a billion.
enum { MAX_UNLISTED = 65536 };

// Threads share the flags, so one must not restore them while another is spawning.
static pthread_mutex_t flags_mutex = PTHREAD_MUTEX_INITIALIZER;

// Marks fd close-on-exec and notes it, if a child would inherit it. Returns false if memory ran out.
static bool withhold(Owned *marked, int fd) {
  if (fd <= 2 || fcntl(fd, F_GETFD) != 0) return true;
  if (!owned_add(marked, fd)) return false;
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  return true;
}

static bool withhold_all(Owned *marked) {
  bool ok = true;
  DIR *dir = opendir(DESCRIPTORS);
  if (dir) {
    for (struct dirent *entry; ok && (entry = readdir(dir));) ok = withhold(marked, atoi(entry->d_name));
    closedir(dir);
  } else {
    for (int fd = 0; ok && fd < MAX_UNLISTED; fd++) ok = withhold(marked, fd);
  }
  return ok;
}

// withholding(spawn) calls spawn while every descriptor above 2 is close-on-exec, and gives its result.
static napi_value js_withholding(const Call *call) {
  if (!arg_function(call, 0)) return NULL;
  Owned marked = {0};
  napi_value result = NULL;
  pthread_mutex_lock(&flags_mutex);
  if (!withhold_all(&marked)) {
    result = number(call, -ENOMEM);
  } else if (napi_call_function(call->env, call->args[0], call->args[0], 0, NULL, &result) != napi_ok) {
    result = NULL;
  }
  for (size_t i = 0; i < marked.count; i++) fcntl(marked.fds[i], F_SETFD, 0);
  pthread_mutex_unlock(&flags_mutex);
  free(marked.fds);
  return result;
}

const Function spawn_functions[] = {
    {"withholding", js_withholding},
    {0},
};
