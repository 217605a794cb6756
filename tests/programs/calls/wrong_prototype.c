// configure asks whether a function exists by calling it with a made-up type.
// build: -O0 -fno-builtin
// build: -O2 -fno-builtin
// prints: found
#include <stdio.h>

char qsort(void);
volatile int call_it;

int main(void) { return call_it ? qsort() : puts("found") < 0; }
