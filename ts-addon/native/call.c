#include "call.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

// Descriptors are plain numbers, so that no collector can close one.
struct Owned {
  int *fds;
  size_t count, capacity;
};

static int *owned_find(const Owned *owned, int fd) {
  for (size_t i = owned->count; i-- > 0;) {
    if (owned->fds[i] == fd) return &owned->fds[i];
  }
  return NULL;
}

static bool owned_add(Owned *owned, int fd) {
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

static bool reject(const Call *call, size_t i, const char *wanted) {
  char message[160];
  snprintf(message, sizeof message, "%s: argument %zu must be %s", call->name, i + 1, wanted);
  napi_throw_type_error(call->env, "ERR_INVALID_ARG_VALUE", message);
  return false;
}

bool arg_uint32(const Call *call, size_t i, uint32_t max, uint32_t *value) {
  // N-API's integer getters would turn NaN into 0, which is a descriptor.
  double given;
  if (napi_get_value_double(call->env, call->args[i], &given) != napi_ok ||
      !(given >= 0 && given <= max) || given != (uint32_t)given) {
    return reject(call, i, "an integer in range");
  }
  *value = (uint32_t)given;
  return true;
}

bool arg_int(const Call *call, size_t i, int max, int *value) {
  uint32_t given;
  if (!arg_uint32(call, i, (uint32_t)max, &given)) return false;
  *value = (int)given;
  return true;
}

bool arg_owned(const Call *call, size_t i, int *fd) {
  return arg_int(call, i, INT32_MAX, fd) &&
         (owned_find(call->owned, *fd) || reject(call, i, "a descriptor that this addon has open"));
}

bool arg_string(const Call *call, size_t i, char *buffer, size_t size) {
  // A name that was cut short, by the buffer or by a NUL, is some other file's.
  size_t length;
  if (napi_get_value_string_utf8(call->env, call->args[i], NULL, 0, &length) != napi_ok) {
    return reject(call, i, "a string");
  }
  if (length == 0 || length >= size) return reject(call, i, "neither empty nor too long");
  if (napi_get_value_string_utf8(call->env, call->args[i], buffer, size, NULL) != napi_ok ||
      strlen(buffer) != length) {
    return reject(call, i, "free of NUL characters");
  }
  return true;
}

bool arg_choice(const Call *call, size_t i, const Choice *choices, int *value) {
  char name[32];
  if (!arg_string(call, i, name, sizeof name)) return false;
  for (; choices->name; choices++) {
    if (strcmp(choices->name, name) == 0) {
      *value = choices->value;
      return true;
    }
  }
  return reject(call, i, "one of this call's keywords");
}

napi_value number(const Call *call, int64_t value) {
  napi_value result = NULL;
  napi_create_int64(call->env, value, &result);
  return result;
}

napi_value string(const Call *call, const char *value) {
  napi_value result = NULL;
  napi_create_string_utf8(call->env, value, NAPI_AUTO_LENGTH, &result);
  return result;
}

napi_value outcome(const Call *call, int result) {
  return number(call, result < 0 ? -errno : result);
}

napi_value adopt(const Call *call, int fd) {
  if (fd >= 0 && !owned_add(call->owned, fd)) {
    close(fd);
    return number(call, -ENOMEM);
  }
  return outcome(call, fd);
}

typedef struct Instance Instance;

typedef struct {
  const Function *function;
  Instance *instance;
} Binding;

struct Instance {
  Owned owned;
  Loan unsettled;
  Binding bindings[];
};

static napi_value dispatch(napi_env env, napi_callback_info info) {
  Call call = {.env = env};
  size_t count = sizeof call.args / sizeof *call.args;
  void *data;
  if (napi_get_cb_info(env, info, &count, call.args, NULL, &data) != napi_ok) return NULL;
  const Binding *binding = data;
  call.name = binding->function->name;
  call.owned = &binding->instance->owned;
  call.unsettled = &binding->instance->unsettled;
  return binding->function->run(&call);
}

// A worker that is terminated runs no more JavaScript, so only this can free its locks.
static void end_instance(void *data) {
  Instance *instance = data;
  // Node has closed its servers by now, so this is open only if none took it. It goes before
  // the lock, which keeps another thread's socket from having that number and address.
  if (instance->unsettled.fd >= 0) reclaim(&instance->unsettled);
  for (size_t i = instance->owned.count; i-- > 0;) {
    flock(instance->owned.fds[i], LOCK_UN);
    close(instance->owned.fds[i]);
  }
  free(instance->owned.fds);
  free(instance);
}

static bool export_functions(napi_env env, napi_value exports) {
  const Function *lists[] = {file_functions, socket_functions, name_functions, NULL};
  size_t count = 0;
  for (const Function **list = lists; *list; list++) {
    for (const Function *function = *list; function->name; function++) count++;
  }
  Instance *instance = calloc(1, sizeof *instance + count * sizeof(Binding));
  if (!instance || napi_add_env_cleanup_hook(env, end_instance, instance) != napi_ok) {
    free(instance);
    return false;
  }
  instance->unsettled.fd = -1;
  Binding *binding = instance->bindings;
  for (const Function **list = lists; *list; list++) {
    for (const Function *function = *list; function->name; function++, binding++) {
      *binding = (Binding){function, instance};
      napi_value value;
      if (napi_create_function(env, function->name, NAPI_AUTO_LENGTH, dispatch, binding, &value) != napi_ok ||
          napi_set_named_property(env, exports, function->name, value) != napi_ok) {
        return false;
      }
    }
  }
  return true;
}

NAPI_MODULE_INIT() {
  if (export_functions(env, exports)) return exports;
  napi_throw_error(env, NULL, "cannot set up the solosock addon");
  return NULL;
}
