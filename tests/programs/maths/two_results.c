// sincos, frexp and modf give two results, and so may a merged sin and cos.
// build: -O0
// build: -O2
// prints: 0.245528 0.969389 0.837263 0.546800
// prints: 26 0.125 0.81640625 5
#include <math.h>
#include <stdio.h>

volatile double angle = 26.125;

int main(void) {
  double x = angle, sine, cosine, integral;
  int power;
  __builtin_sincos(x / 4, &sine, &cosine);
  printf("%.6f %.6f %.6f %.6f\n", sine, cosine, sin(x), cos(x));
  double fraction = modf(x, &integral), significand = frexp(x, &power);
  printf("%g %g %.8f %d\n", integral, fraction, significand, power);
}
