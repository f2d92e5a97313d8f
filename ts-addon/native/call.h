// What every exported call shares: reading its arguments and building its result. A call
// returns its result, or a negated errno, and throws only for a bad argument.

#pragma once

#define NAPI_VERSION 8

#include <errno.h>
#include <node_api.h>
#include <stdint.h>

#include "owned.h"

// Above every system's PATH_MAX.
enum { MAX_STRING = 8192 };

#define RETRY(result, expression) \
  do (result) = (expression);     \
  while ((result) < 0 && errno == EINTR)

typedef struct {
  napi_env env;
  napi_value args[3];
  const char *name;
  Owned *owned;
} Call;

// A list of functions ends with {0}.
typedef struct {
  const char *name;
  napi_value (*run)(const Call *call);
} Function;

// A list of choices ends with {0}.
typedef struct {
  const char *name;
  int value;
} Choice;

// Each reads argument i, or throws a TypeError and returns false.
bool arg_uint32(const Call *call, size_t i, uint32_t max, uint32_t *value);
bool arg_int(const Call *call, size_t i, int max, int *value);
bool arg_owned(const Call *call, size_t i, int *fd);
bool arg_function(const Call *call, size_t i);
bool arg_string(const Call *call, size_t i, char *buffer, size_t size);
bool arg_choice(const Call *call, size_t i, const Choice *choices, int *value);

napi_value number(const Call *call, int64_t value);
napi_value string(const Call *call, const char *value);
// The result of a system call, or the negated errno if that is negative.
napi_value outcome(const Call *call, int result);
// The same for a new descriptor, which joins the owned set.
napi_value adopt(const Call *call, int fd);
