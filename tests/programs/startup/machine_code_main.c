// So it does to a main that is machine code already.
// only: nvptx host
// build: -O1 -fno-lto
// prints: assembled
#include <stdio.h>

int main(void) { puts("assembled"); }
