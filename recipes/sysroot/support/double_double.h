// Numbers held as the sum of two doubles, good for about 100 bits. Contraction into fused operations must be off.

#pragma once

// Plain calls into libm. Under their own names, clang would turn them into intrinsics.
namespace libm {
double log(double) __asm__("log");
double ldexp(double, int) __asm__("ldexp");
double frexp(double, int *) __asm__("frexp");
} // namespace libm

struct Wide {
  double high, low;

  constexpr Wide(double high, double low = 0) : high(high), low(low) {}

  Wide operator-() const { return {-high, -low}; }

  friend Wide operator+(Wide a, Wide b) {
    double sum = a.high + b.high, part = sum - a.high;
    return normalised(sum, (a.high - (sum - part)) + (b.high - part) + (a.low + b.low));
  }

  friend Wide operator-(Wide a, Wide b) { return a + -b; }

  friend Wide operator*(Wide a, Wide b) {
    double product = a.high * b.high;
    return normalised(product, __builtin_fma(a.high, b.high, -product) + (a.high * b.low + a.low * b.high));
  }

  friend Wide operator/(Wide a, Wide b) {
    double quotient = a.high / b.high;
    return normalised(quotient, (a - b * quotient).high / b.high);
  }

private:
  static Wide normalised(double large, double small) {
    double sum = large + small;
    return {sum, small - (sum - large)};
  }
};

constexpr Wide LN2 = {0x1.62e42fefa39efp-1, 0x1.abc9e3b39803fp-56};
constexpr Wide PI = {0x1.921fb54442d18p+1, 0x1.1a62633145c07p-53};

// x must be positive and finite.
inline Wide wide_log(Wide x) {
  int exponent;
  libm::frexp(x.high * 0x1.6a09e667f3bcdp-1, &exponent);
  Wide near_one = {libm::ldexp(x.high, -exponent), libm::ldexp(x.low, -exponent)};
  // log(m) = 2 atanh((m - 1) / (m + 1))
  Wide ratio = (near_one - 1) / (near_one + 1), square = ratio * ratio, sum = 0;
#pragma nounroll
  for (int odd = 35; odd > 0; odd -= 2)
    sum = sum * square + Wide(2) / odd;
  return LN2 * exponent + sum * ratio;
}

// e^x divided by 2^exponent, so that it neither overflows nor underflows.
inline Wide wide_exp(Wide x, int &exponent) {
  exponent = static_cast<int>(__builtin_rint(x.high / LN2.high));
  Wide rest = x - LN2 * exponent, sum = 1;
#pragma nounroll
  for (int n = 18; n > 0; --n)
    sum = sum * rest / n + 1;
  return sum;
}
