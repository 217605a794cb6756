// Each double-precision call that clang turns into an intrinsic reaches libm.
// build: -O0
// build: -O2
// prints: 0.423676257 0.905813683 0.467730025
// prints: 0.452816595 1.117979732 1.382574821 1.487655095
// prints: 1.548830299 1.354255547 2.738419634 2.065711633
// prints: 1.658228077 2.392317423 0.720159303
#include <math.h>
#include <stdio.h>

volatile double small = 0.4375, large = 5.25;

int main(void) {
  printf("%.9f %.9f %.9f\n", sin(small), cos(small), tan(small));
  printf("%.9f %.9f %.9f %.9f\n", asin(small), acos(small), atan(large), atan2(large, small));
  printf("%.9f %.9f %.9f %.9f\n", exp(small), exp2(small), __builtin_exp10(small), pow(large, small));
  printf("%.9f %.9f %.9f\n", log(large), log2(large), log10(large));
}
