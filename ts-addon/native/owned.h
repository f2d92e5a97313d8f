// The descriptors that one thread's copy of the addon has open. JavaScript sees them as plain
// numbers, so that no garbage collector can close one.

#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

// A duplicate of a socket, which a server may or may not have taken and closed.
typedef struct {
  int fd;
  struct sockaddr_un address;
} Loan;

typedef struct {
  int *fds;
  size_t count, capacity;
  Loan unsettled;  // not yet known to be a server's; its fd is -1 if there is none
  struct Watch *watches;  // see watch.c
} Owned;

int *owned_find(const Owned *owned, int fd);
bool owned_add(Owned *owned, int fd);
void owned_remove(Owned *owned, int fd);
void owned_close_all(Owned *owned);

// Closes the duplicate, if that number is still a socket bound to that address.
int reclaim(const Loan *loan);
