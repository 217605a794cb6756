// Complex and type-generic maths, the special functions, the floating-point environment and rand.
// prints: 0.540302 0.841471 5.0 23.718998
// prints: 24.0 0.572365 0.520500 0.462117 1.316958

#include <fenv.h>
#include <stdlib.h>
#include <tgmath.h>

#include "check.h"

static volatile double half = 0.5;

int main(void) {
  const double complex turn = exp(2 * half * I);
  printf("%f %f %.1f %f\n", creal(turn), cimag(turn), fabs(6 * half + 4 * I), cimag(asin(2e10 * half * I)));
  printf("%.1f %f %f %f %f\n", tgamma(10 * half), lgamma(half), erf(half), tanh(half), acosh(4 * half));
  CHECK(sizeof sqrt(2.0f) == sizeof(float) && sizeof pow(turn, 2) == sizeof turn);

  fenv_t environment;
  CHECK(fegetround() == FE_TONEAREST && fesetround(FE_TONEAREST) == 0 && fesetround(-5) != 0);
  CHECK(feholdexcept(&environment) == 0 && fetestexcept(FE_ALL_EXCEPT) == 0 && feupdateenv(&environment) == 0);
  srand(0);
  CHECK(rand() != rand());
}
