// A variadic function in another file, called directly and through a pointer.
// build: -O0
// build: -O2
// with: variadic.other.c
// prints: 0.0 8.5 5000000000.5
#include <stdio.h>

double add_up(const char *kinds, ...);
double (*volatile adder)(const char *, ...) = add_up;

int main(void) { printf("%.1f %.1f %.1f\n", add_up(""), add_up("idi", 3, 1.5, 4), adder("dl", 0.5f, 5000000000L)); }
