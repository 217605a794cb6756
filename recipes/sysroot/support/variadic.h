#pragma once

#include <__llvm-libc-common.h>
#include <stdarg.h>

// Defines `name` and its twin that takes a va_list. The last parameter is `format`, and `call` may use `list`.
#define DEFINE_PAIR(name, call, ...)                                                                                   \
  __BEGIN_C_DECLS                                                                                                      \
  int v##name(__VA_ARGS__, va_list list) NEVER_THROWS { return call; }                                                 \
  int name(__VA_ARGS__, ...) NEVER_THROWS {                                                                            \
    va_list list;                                                                                                      \
    va_start(list, format);                                                                                            \
    int result_ = call;                                                                                                \
    va_end(list);                                                                                                      \
    return result_;                                                                                                    \
  }                                                                                                                    \
  __END_C_DECLS

#ifdef __cplusplus
#define NEVER_THROWS noexcept
#else
#define NEVER_THROWS
#endif
