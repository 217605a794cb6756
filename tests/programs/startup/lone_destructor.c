// The only destructor of a program runs.
// prints: during
// prints: after
#include <stdio.h>

[[gnu::destructor]] static void after(void) { puts("after"); }
int main(void) { puts("during"); }
