// The addon supplies the system calls that Node lacks; the protocol lives in TypeScript.
// This file exports the calls to JavaScript, and cleans up when their thread ends.

#include <stdlib.h>

#include "call.h"

extern const Function file_functions[], socket_functions[], handover_functions[], name_functions[], spawn_functions[],
    watch_functions[];

typedef struct {
  const Function *function;
  Owned *owned;
} Binding;

typedef struct {
  Owned owned;
  Binding bindings[];
} Instance;

static napi_value dispatch(napi_env env, napi_callback_info info) {
  Call call = {.env = env};
  size_t count = sizeof call.args / sizeof *call.args;
  void *data;
  if (napi_get_cb_info(env, info, &count, call.args, NULL, &data) != napi_ok) return NULL;
  const Binding *binding = data;
  call.name = binding->function->name;
  call.owned = binding->owned;
  return binding->function->run(&call);
}

// A worker that is terminated runs no more JavaScript, so only this can free its locks.
static void end_instance(void *data) {
  Instance *instance = data;
  owned_close_all(&instance->owned);
  free(instance);
}

static bool export_functions(napi_env env, napi_value exports) {
  const Function *lists[] = {
      file_functions, socket_functions, handover_functions, name_functions, spawn_functions, watch_functions, NULL};
  size_t count = 0;
  for (const Function **list = lists; *list; list++) {
    for (const Function *function = *list; function->name; function++) count++;
  }
  Instance *instance = calloc(1, sizeof *instance + count * sizeof(Binding));
  if (!instance || napi_add_env_cleanup_hook(env, end_instance, instance) != napi_ok) {
    free(instance);
    return false;
  }
  instance->owned.unsettled.fd = -1;
  Binding *binding = instance->bindings;
  for (const Function **list = lists; *list; list++) {
    for (const Function *function = *list; function->name; function++, binding++) {
      *binding = (Binding){function, &instance->owned};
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
