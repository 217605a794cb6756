// The gamma functions. Upstream's return zero, and musl's lose all precision near lgamma's negative roots.

#include "double_double.h"

namespace {

constexpr double NOT_A_NUMBER = __builtin_nan(""), INFINITE = __builtin_inf();
constexpr Wide HALF_LOG_TWO_PI = {0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55};

// For x > 0, by Stirling's series once the recurrence has made x large.
Wide log_gamma_positive(Wide x) {
  Wide product = 1;
  for (; x.high < 16; x = x + 1)
    product = product * x;
  // B(2k) / (2k (2k - 1)), from k = 10 down to 2.
  constexpr double TERMS[] = {-174611.0 / 125400, 43867.0 / 244188, -3617.0 / 122400, 1.0 / 156, -691.0 / 360360,
                              1.0 / 1188,         -1.0 / 1680,      1.0 / 1260,       -1.0 / 360};
  double inverse_square = 1 / (x.high * x.high), tail = 0;
  for (double term : TERMS)
    tail = (tail + term) * inverse_square;
  return (x - 0.5) * wide_log(x) - x + HALF_LOG_TWO_PI + (Wide(1) / 12 + tail) / x - wide_log(product);
}

// log |gamma(x)| for 2^-70 <= |x| < 2^60, where x is no pole.
Wide log_gamma(double x, int &sign) {
  sign = 1;
  if (x > 0)
    return log_gamma_positive(x);
  // gamma(x) gamma(1 - x) = pi / sin(pi x)
  if (static_cast<long>(__builtin_floor(x)) % 2)
    sign = -1;
  double distance = __builtin_fabs(x - __builtin_rint(x));
  Wide angle = PI * distance, square = angle * angle, sinc = 1;
#pragma nounroll
  for (int n = 30; n > 0; n -= 2)
    sinc = Wide(1) - sinc * square / (n * (n + 1));
  return -wide_log(sinc * distance) - log_gamma_positive(Wide(1) - x);
}

// lgamma(root + offset) by Taylor's series, where root is 1 or 2 and the other terms would cancel.
double log_gamma_near_root(double root, double offset) {
  constexpr Wide EULER = {0x1.2788cfc6fb619p-1, -0x1.6cb90701fbfabp-58};
  // zeta(5) down to zeta(2).
  constexpr double ZETAS[] = {1.0369277551433699, 1.0823232337111382, 1.2020569031595943, 1.6449340668482264};
  double sum = 0, power = 5;
  for (double zeta : ZETAS)
    sum = (zeta - (root - 1)) / power-- - sum * offset;
  return offset == 0 ? 0 : ((Wide(root - 1) - EULER + sum * offset) * offset).high;
}

double gamma(double x) {
  if (__builtin_fabs(x) < 0x1p-70)
    return 1 / x;
  if (!(x < 172))
    return x * INFINITE;
  if (x < 0 && x == __builtin_floor(x))
    return NOT_A_NUMBER;
  int sign, exponent;
  Wide logarithm = log_gamma(x, sign);
  if (logarithm.high < -750)
    return sign * 0.0;
  double scaled = wide_exp(logarithm, exponent).high;
  return sign * libm::ldexp(scaled, exponent);
}

double rounded_log_gamma(double x, int &sign) {
  sign = x == 0 && __builtin_signbit(x) ? -1 : 1;
  if (!__builtin_isfinite(x))
    return x * x;
  if (x <= 0 && x == __builtin_floor(x))
    return INFINITE;
  if (__builtin_fabs(x) < 0x1p-70) {
    sign = x < 0 ? -1 : 1;
    return -libm::log(__builtin_fabs(x));
  }
  if (x >= 0x1p60)
    return x * (wide_log(x) - 1).high;
  double root = __builtin_rint(x);
  if ((root == 1 || root == 2) && __builtin_fabs(x - root) < 0x1p-12)
    return log_gamma_near_root(root, x - root);
  return log_gamma(x, sign).high;
}

} // namespace

extern "C" {

double tgamma(double x) { return gamma(x); }
float tgammaf(float x) { return static_cast<float>(gamma(x)); }

double lgamma_r(double x, int *sign) { return rounded_log_gamma(x, *sign); }
float lgammaf_r(float x, int *sign) { return static_cast<float>(rounded_log_gamma(x, *sign)); }
long double lgammal_r(long double x, int *sign) { return rounded_log_gamma(x, *sign); }

double lgamma(double x) {
  int sign;
  return rounded_log_gamma(x, sign);
}

float lgammaf(float x) {
  int sign;
  return static_cast<float>(rounded_log_gamma(x, sign));
}
}
