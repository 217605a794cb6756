// The only constructor of a program runs.
// prints: before
// prints: during
#include <stdio.h>

[[gnu::constructor]] static void before(void) { puts("before"); }
int main(void) { puts("during"); }
