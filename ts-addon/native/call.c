#include "call.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static bool reject(const Call *call, size_t i, const char *wanted) {
  char message[160];
  snprintf(message, sizeof message, "%s: argument %zu must be %s", call->name, i + 1, wanted);
  napi_throw_type_error(call->env, "ERR_INVALID_ARG_VALUE", message);
  return false;
}

bool arg_uint32(const Call *call, size_t i, uint32_t max, uint32_t *value) {
  // Read a double: N-API's integer getters would turn NaN into 0, which is a descriptor.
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

bool arg_function(const Call *call, size_t i) {
  napi_valuetype type;
  return (napi_typeof(call->env, call->args[i], &type) == napi_ok && type == napi_function) ||
         reject(call, i, "a function");
}

bool arg_string(const Call *call, size_t i, char *buffer, size_t size) {
  // Refuse a string that the buffer or a NUL would cut short, since it would name another file.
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
