// --wrap puts one function between callers and another.
// build: -O2 -Wl,--wrap=weigh
// with: wrap.other.c
// prints: 498
#include <stdio.h>

int weigh(int), __real_weigh(int);
int __wrap_weigh(int items) { return __real_weigh(items) - 2; }

int main(void) { printf("%d\n", weigh(4)); }
