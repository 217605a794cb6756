// Fast maths trades pow for exp2, powi or cbrt, and a quotient of sin and cos for tan.
// build: -O2 -ffast-math
// prints: 2.82843 0.13348 0.90856 0.93160
#include <math.h>
#include <stdio.h>

volatile double base = 0.75;
volatile int times = 7;

int main(void) {
  double x = base;
  printf("%.5f %.5f %.5f %.5f\n", pow(4, x), pow(x, times), pow(x, 1.0 / 3), sin(x) / cos(x));
}
