// The hyperbolic, error and gamma functions that upstream lacks, or defines to return zero.

#include "double_double.h"

namespace {

constexpr double NOT_A_NUMBER = __builtin_nan(""), INFINITE = __builtin_inf();
// Below this, an odd function that starts as x equals x.
constexpr double TINY = 0x1p-28;
// Above this, e^-x is lost beside e^x.
constexpr double LARGE = 22;
constexpr Wide RECIPROCAL_ROOT_PI = {0x1.20dd750429b6dp-1, 0x1.1ae3a914fed80p-57};
constexpr Wide HALF_LOG_TWO_PI = {0x1.d67f1c864beb5p-1, -0x1.65b5a1b7ff5dfp-55};
// Where the error function changes from a series to a continued fraction.
constexpr double ERF_SWITCH = 2.5;

// e^x / 2, which is finite for a little longer than e^x.
double half_exp(double x) {
  if (x < 709)
    return 0.5 * libm::exp(x);
  constexpr double HALF_E = 0x1.5bf0a8b145769p+0;
  return libm::exp(x - 1) * HALF_E;
}

// For 0 <= x < ERF_SWITCH: erf(x) = 2 / sqrt(pi) * e^(-x^2) * (x + 2 x^3 / 3 + 4 x^5 / 15 + ...)
Wide erf_series(double x) {
  Wide square = Wide(x) * x, term = x, sum = x;
  for (int odd = 3; term.high > sum.high * 0x1p-75; odd += 2) {
    term = term * square / (0.5 * odd);
    sum = sum + term;
  }
  int exponent;
  Wide scaled = wide_exp(-square, exponent) * sum * RECIPROCAL_ROOT_PI;
  return scaled * libm::ldexp(2, exponent);
}

// For x >= ERF_SWITCH: erfc(x) = e^(-x^2) / sqrt(pi) / (x + 1/2 / (x + 2/2 / (x + 3/2 / ...)))
double erfc_fraction(double x) {
  if (x > 28)
    return 0;
  double tail = x;
  for (int n = 12 + static_cast<int>(360 / (x * x)); n > 1; --n)
    tail = x + 0.5 * n / tail;
  int exponent;
  Wide scaled = wide_exp(-(Wide(x) * x), exponent) * RECIPROCAL_ROOT_PI / (Wide(0.5) / tail + x);
  return libm::ldexp(scaled.high, exponent);
}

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

double error_complement(double x) {
  double size = __builtin_fabs(x);
  if (x != x)
    return x + x;
  if (size < ERF_SWITCH)
    return (x < 0 ? erf_series(size) + 1 : Wide(1) - erf_series(size)).high;
  return x < 0 ? 2 - erfc_fraction(size) : erfc_fraction(size);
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

double sinh(double x) {
  double size = __builtin_fabs(x);
  if (!(size >= TINY))
    return x;
  if (size > LARGE)
    return __builtin_copysign(half_exp(size), x);
  Wide grown = libm::expm1(size);
  return __builtin_copysign(0.5, x) * (grown + grown / (grown + 1)).high;
}

double cosh(double x) {
  double half = half_exp(__builtin_fabs(x));
  return half + 0.25 / half;
}

double tanh(double x) {
  double size = __builtin_fabs(x);
  if (!(size >= TINY))
    return x;
  Wide grown = libm::expm1(2 * __builtin_fmin(size, LARGE));
  return __builtin_copysign((grown / (grown + 2)).high, x);
}

double asinh(double x) {
  double size = __builtin_fabs(x);
  if (size > 1 / TINY)
    return __builtin_copysign(libm::log(size) + LN2.high, x);
  double beyond = size * size / (1 + __builtin_sqrt(__builtin_fma(size, size, 1)));
  return __builtin_copysign(libm::log1p(size + beyond), x);
}

double acosh(double x) {
  if (x > 1 / TINY)
    return libm::log(x) + LN2.high;
  double above = x - 1;
  return x < 1 ? NOT_A_NUMBER : libm::log1p(above + __builtin_sqrt(__builtin_fma(above, above, 2 * above)));
}

double atanh(double x) {
  double size = __builtin_fabs(x);
  if (size >= 1)
    return size == 1 ? x * INFINITE : NOT_A_NUMBER;
  return size < TINY ? x : __builtin_copysign(0.5, x) * libm::log1p((Wide(2 * size) / (Wide(1) - size)).high);
}

double erf(double x) {
  double size = __builtin_fabs(x);
  if (!(size >= TINY))
    return x * (2 * RECIPROCAL_ROOT_PI.high);
  return __builtin_copysign(size < ERF_SWITCH ? erf_series(size).high : 1 - erfc_fraction(size), x);
}

double erfc(double x) { return error_complement(x); }
float erfcf(float x) { return static_cast<float>(error_complement(x)); }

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
