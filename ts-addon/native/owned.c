#include "owned.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

int *owned_find(const Owned *owned, int fd) {
  for (size_t i = owned->count; i-- > 0;) {
    if (owned->fds[i] == fd) return &owned->fds[i];
  }
  return NULL;
}

bool owned_add(Owned *owned, int fd) {
  if (owned_find(owned, fd)) return true;
  if (owned->count == owned->capacity) {
    size_t capacity = owned->capacity * 2 + 8;
    int *fds = realloc(owned->fds, capacity * sizeof *fds);
    if (!fds) return false;
    owned->fds = fds;
    owned->capacity = capacity;
  }
  owned->fds[owned->count++] = fd;
  return true;
}

void owned_remove(Owned *owned, int fd) {
  int *slot = owned_find(owned, fd);
  if (slot) *slot = owned->fds[--owned->count];
}

void owned_close_all(Owned *owned) {
  // Node has closed its servers by now, so the duplicate is open only if none took it. Close it
  // while the lock is held: after that, another thread's socket could have its number and address.
  if (owned->unsettled.fd >= 0) reclaim(&owned->unsettled);
  for (size_t i = owned->count; i-- > 0;) {
    flock(owned->fds[i], LOCK_UN);
    close(owned->fds[i]);
  }
  free(owned->fds);
}

int reclaim(const Loan *loan) {
  struct sockaddr_un bound = {0};
  socklen_t size = sizeof bound;
  if (getsockname(loan->fd, (struct sockaddr *)&bound, &size) < 0 || bound.sun_family != AF_UNIX ||
      strncmp(bound.sun_path, loan->address.sun_path, sizeof bound.sun_path) != 0) {
    errno = EBADF;
    return -1;
  }
  return close(loan->fd);
}
