// Reports the closes of a file, on Linux. Each watch has a thread of its own that sleeps on
// inotify: libuv's pool is small and shared, and Bun and Deno have no libuv loop to poll with.

#define _GNU_SOURCE

#include "call.h"

#ifdef __linux__
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/prctl.h>
#include <unistd.h>

typedef struct Watch {
  struct Watch *next;
  Owned *owned;
  int inotify, wd;
  int stop;  // an eventfd that ends the thread
  pthread_t thread;
  napi_threadsafe_function closed;
} Watch;

static void *report_closes(void *data) {
  const Watch *watch = data;
  struct pollfd fds[] = {{.fd = watch->inotify, .events = POLLIN}, {.fd = watch->stop, .events = POLLIN}};
  char events[16 * sizeof(struct inotify_event)];
  prctl(PR_SET_NAME, "solosock");
  for (;;) {
    int ready;
    RETRY(ready, poll(fds, 2, -1));
    if (ready < 0 || fds[1].revents || read(watch->inotify, events, sizeof events) < 0) return NULL;
    // This fails if a call is queued already, and that one will do.
    napi_call_threadsafe_function(watch->closed, NULL, napi_tsfn_nonblocking);
  }
}

// Frees as much of a watch as was made. Its thread is not running.
static void free_watch(Watch *watch) {
  if (watch->closed) napi_release_threadsafe_function(watch->closed, napi_tsfn_release);
  if (watch->wd >= 0) inotify_rm_watch(watch->inotify, watch->wd);
  if (watch->stop >= 0) close(watch->stop);
  free(watch);
}

// Waits for the thread to end, since a worker that ends may unload this code.
static void end_watch(void *data) {
  Watch *watch = data, **link = &watch->owned->watches;
  while (*link != watch) link = &(*link)->next;
  *link = watch->next;
  eventfd_write(watch->stop, 1);
  pthread_join(watch->thread, NULL);
  free_watch(watch);
}

// Returns 0 or an errno.
static int start_watch(const Call *call, Watch *watch, const char *path) {
  if ((watch->wd = inotify_add_watch(watch->inotify, path, IN_CLOSE | IN_DONT_FOLLOW)) < 0) return errno;
  if ((watch->stop = eventfd(0, EFD_CLOEXEC)) < 0) return errno;
  if (napi_create_threadsafe_function(call->env, call->args[2], NULL, string(call, "solosock"), 1, 1, NULL, NULL,
                                      NULL, NULL, &watch->closed) != napi_ok) {
    return ENOMEM;
  }
  // Hooks run in reverse, so this one ends the thread before the runtime frees that function.
  if (napi_add_env_cleanup_hook(call->env, end_watch, watch) != napi_ok) return ENOMEM;
  int failure = pthread_create(&watch->thread, NULL, report_closes, watch);
  if (failure) napi_remove_env_cleanup_hook(call->env, end_watch, watch);
  return failure;
}

// inotify() gives an instance, for one watch at a time.
static napi_value js_inotify(const Call *call) {
  return adopt(call, inotify_init1(IN_CLOEXEC | IN_NONBLOCK));
}

// watch(inotify, path, closed) calls `closed` after the file is closed, and perhaps at other times.
static napi_value js_watch(const Call *call) {
  char path[MAX_STRING];
  int fd;
  if (!arg_owned(call, 0, &fd) || !arg_string(call, 1, path, sizeof path) || !arg_function(call, 2)) return NULL;
  Watch *watch = malloc(sizeof *watch);
  if (!watch) return number(call, -ENOMEM);
  *watch = (Watch){.next = call->owned->watches, .owned = call->owned, .inotify = fd, .wd = -1, .stop = -1};
  int failure = start_watch(call, watch, path);
  if (failure) free_watch(watch);
  else call->owned->watches = watch;
  return number(call, -failure);
}

// unwatch(inotify), which must come before the instance is closed.
static napi_value js_unwatch(const Call *call) {
  int fd;
  if (!arg_owned(call, 0, &fd)) return NULL;
  Watch *watch = call->owned->watches;
  while (watch && watch->inotify != fd) watch = watch->next;
  if (watch) {
    napi_remove_env_cleanup_hook(call->env, end_watch, watch);
    end_watch(watch);
  }
  return number(call, 0);
}
#endif

const Function watch_functions[] = {
#ifdef __linux__
    {"inotify", js_inotify},
    {"watch", js_watch},
    {"unwatch", js_unwatch},
#endif
    {0},
};
