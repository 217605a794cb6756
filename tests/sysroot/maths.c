#include <float.h>
#include <math.h>

#include "check.h"

static const double SPECIAL[] = {0, 0.5, 1, 2, 3, 2.5, 22, 27, 170.5, 171.6, 172, 710, 710.4, 711, 0x1p52, 0x1p62,
                                 1 + 0x1p-52, 1 - 0x1p-53, 2 + 0x1p-13, 1 - 0x1p-12, 0x1p-28, 0x1p-70,
                                 DBL_MIN, DBL_TRUE_MIN, DBL_MAX, INFINITY, NAN};
enum { SPECIALS = sizeof SPECIAL / sizeof *SPECIAL, SAMPLES = 10000 };

// The special values with both signs, then by turns: near zero, up to a few hundred, and of any size.
static double input(int index) {
  if (index < 2 * SPECIALS)
    return index % 2 ? -SPECIAL[index / 2] : SPECIAL[index / 2];
  double unit = 2 * next_random() - 1;
  int spread = index % 4;
  return spread == 0 ? unit : spread == 1 ? unit * 8 : spread == 2 ? unit * 200 : ldexp(unit, next_random() * 2000 - 1000);
}

#define MEASURE(name, oracle, type, limit, ...)                                                                        \
  do {                                                                                                                 \
    double worst = 0, at_x = 0, at_y = 0;                                                                                   \
    for (int index = 0; index < SAMPLES; index++) {                                                                    \
      type x = input(index), y = input((index * 7 + 1) % SAMPLES);                                                     \
      double error = error_in_ulp(#oracle, x, y, name(__VA_ARGS__), sizeof(type) == sizeof(float));                    \
      if (error > worst)                                                                                               \
        worst = error, at_x = x, at_y = y;                                                                                 \
    }                                                                                                                  \
    report_error(#name, at_x, at_y, worst, limit);                                                                     \
  } while (0)
#define UNARY(name, limit)                                                                                             \
  MEASURE(name, name, double, limit, x);                                                                               \
  MEASURE(name##f, name, float, limit, x);                                                                             \
  MEASURE(name##l, name, long double, limit, x)
#define BINARY(name, limit)                                                                                            \
  MEASURE(name, name, double, limit, x, y);                                                                            \
  MEASURE(name##f, name, float, limit, x, y);                                                                          \
  MEASURE(name##l, name, long double, limit, x, y)

void run(void) {
  UNARY(sinh, 2); UNARY(cosh, 2); UNARY(tanh, 2); UNARY(asinh, 2); UNARY(acosh, 2); UNARY(atanh, 2);
  UNARY(sin, 3); UNARY(cos, 3); UNARY(tan, 2); UNARY(asin, 6); UNARY(acos, 6); UNARY(atan, 4);
  UNARY(exp, 2); UNARY(exp2, 2); UNARY(expm1, 2); UNARY(log, 2); UNARY(log2, 2); UNARY(log10, 2); UNARY(log1p, 2);
  UNARY(erf, 2); UNARY(erfc, 2); UNARY(tgamma, 2); UNARY(lgamma, 2); UNARY(cbrt, 2); UNARY(sqrt, 0.501);
  BINARY(pow, 2); BINARY(hypot, 2); BINARY(atan2, 4); BINARY(fmod, 0); BINARY(remainder, 0);

  double factorial = 1;
  for (int n = 1; n <= 23; factorial *= n++)
    CHECK(tgamma(n) == factorial);
  CHECK(isunordered(NAN, 1.0) && islessgreater(1.0, 2.0) && !isless(NAN, 1.0));
  int sign;
  CHECK(lgamma_r(-0.5, &sign) > 0 && sign == -1);
  CHECK(lgamma_r(-1.5, &sign) > 0 && sign == 1);
}
