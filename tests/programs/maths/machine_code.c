// Maths that a back end lacks becomes a call of libm in an object that is machine code too.
// build: -O2 -fno-lto
// build: -O0 -fno-lto
// build: -O2
// prints: 2.71828 0.54030 1.00000
#include <math.h>
#include <stdio.h>

volatile double one = 1;

int main(int count, char **words, char **environment) { printf("%.5f %.5f %.5f\n", exp(one), cos(one), fmod(7, one + 2)); }
