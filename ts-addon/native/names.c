// Look-ups of groups, users and error texts.

#define _GNU_SOURCE

#include <grp.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>

#include "call.h"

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

const Function name_functions[] = {
    {"groupId", js_group_id},
    {"userName", js_user_name},
    {"strerror", js_strerror},
    {0},
};
