// The start-up code passes three arguments to a main that takes none.
// build: -O0
// build: -O2
// prints: good morning
#include <stdio.h>

int main(void) { puts("good morning"); }
