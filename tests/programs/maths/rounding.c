// Rounding to a whole number, as a floating-point value and as an integer.
// build: -O0
// build: -O2
// prints: -5 -4 -4 -5 -4 -4
// prints: -5 9 -4 8
#include <math.h>
#include <stdio.h>

volatile double half = -4.5;
volatile float other = 8.5f;

int main(void) {
  printf("%g %g %g %g %g %g\n", floor(half), ceil(half), trunc(half), round(half), rint(half), nearbyint(half));
  printf("%lld %ld %lld %ld\n", llround(half), lroundf(other), llrint(half), lrintf(other));
}
