// Each single-precision call that clang turns into an intrinsic reaches libm.
// build: -O0
// build: -O2
// prints: 0.7260 0.6877 1.0557
// prints: 0.9484 0.6224 1.4181 1.4464
// prints: 0.9049 1.3486 0.6710
// prints: 2.2535 1.7563 6.4938 4.5761
// prints: 1.8718 2.7004 0.8129
#include <math.h>
#include <stdio.h>

volatile float small = 0.8125f, large = 6.5f;

int main(void) {
  printf("%.4f %.4f %.4f\n", sinf(small), cosf(small), tanf(small));
  printf("%.4f %.4f %.4f %.4f\n", asinf(small), acosf(small), atanf(large), atan2f(large, small));
  printf("%.4f %.4f %.4f\n", sinhf(small), coshf(small), tanhf(small));
  printf("%.4f %.4f %.4f %.4f\n", expf(small), exp2f(small), __builtin_exp10f(small), powf(large, small));
  printf("%.4f %.4f %.4f\n", logf(large), log2f(large), log10f(large));
}
