// Identifiers that PTX keeps for itself can name functions and variables.
// build: -O0
// build: -O2
// prints: text 36
#include <stdio.h>

volatile int WARP_SZ = 3, inlined_at = 4, function_name = 9;
[[gnu::noinline]] const char *_(const char *message) { return message + WARP_SZ; }

int main(void) { printf("%s %d\n", _("context"), inlined_at * function_name); }
