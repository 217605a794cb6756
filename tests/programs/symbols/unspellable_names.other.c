#include "unspellable_names.h"

volatile int with_dot = 10, with_dash = 200, année = 3000;
[[gnu::noinline]] int sum(void) { return with_dot + with_dash + année; }
