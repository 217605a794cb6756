// A function's alias is callable from another file, and both names have one address.
// build: -O0
// build: -O2
// with: function.other.c
// prints: -8 -21 same
#include <stdio.h>

int negate(int), opposite(int);
int (*volatile by_name)(int) = negate, (*volatile by_alias)(int) = opposite;

int main(void) { printf("%d %d %s\n", opposite(8), by_alias(21), by_name == by_alias ? "same" : "different"); }
