// Bitcode and machine code call each other, share a variable, and both use libc.
// only: nvptx host
// with: machine_code_and_bitcode.other.c -fno-lto
// prints: in machine code
// prints: 1027
#include <stdio.h>

int offset = 1000;
int assembled(int);
int cube(int n) { return n * n * n; }

int main(void) { printf("%d\n", assembled(3)); }
