#pragma once

#include <stdarg.h>

// Defines `name` and its twin that takes a va_list. The last parameter is `format`, and `call` may use `list`.
#define DEFINE_PAIR(name, call, ...)                                                                                   \
  extern "C" int v##name(__VA_ARGS__, va_list list) noexcept { return call; }                                          \
  extern "C" int name(__VA_ARGS__, ...) noexcept {                                                                     \
    va_list list;                                                                                                      \
    va_start(list, format);                                                                                            \
    int result_ = call;                                                                                                \
    va_end(list);                                                                                                      \
    return result_;                                                                                                    \
  }
