// The functions whose results the standard fixes. Both sides include this, and the host's results are glibc's.

#include <math.h>

// There, long double is wider than on a GPU.
#ifdef __NVPTX__
#define LONG(name) name##l
#else
#define LONG(name) name
#define nexttowardl nexttoward
#endif

enum { MOST_EXACT_RESULTS = 256 };

static void exact_results(double wide_x, double wide_y, double wide_z, int n, double *results, const char **names) {
#define RESULT(name, value) *names++ = name, *results++ = (value)
#define ONE(type, name, function, value)                                                                               \
  {                                                                                                                    \
    type x = wide_x, y = wide_y, z = wide_z, part = 0;                                                                 \
    __typeof(function) *f = function;                                                                                  \
    int count = 0;                                                                                                     \
    RESULT(name, value);                                                                                               \
  }
#define ALL(name, value)                                                                                               \
  ONE(double, #name, name, value) ONE(float, #name "f", name##f, value)                                                \
  ONE(__typeof(LONG(fabs)(0)), #name "l", LONG(name), value)
#define UNARY(name) ALL(name, f(x))
#define BINARY(name) ALL(name, f(x, y))
// Which zero is the lesser is left open.
#define EXTREME(name) ALL(name, f(x, y) + 0.0)
#define IN_RANGE(name) ALL(name, fabs(x) < 0x1p62 ? f(x) : 0)
#define EXPONENT(name) ALL(name, isnan(x) ? 0 : f(x))
#define NARROWING(name, ...) ONE(double, #name, name, f(__VA_ARGS__)) ONE(double, #name "l", LONG(name), f(__VA_ARGS__))

  UNARY(ceil) UNARY(fabs) UNARY(floor) UNARY(logb) UNARY(nearbyint) UNARY(nextdown) UNARY(nextup) UNARY(rint)
  UNARY(round) UNARY(roundeven) UNARY(sqrt) UNARY(trunc)
  IN_RANGE(llrint) IN_RANGE(llround) IN_RANGE(lrint) IN_RANGE(lround) EXPONENT(ilogb) EXPONENT(llogb)
  BINARY(copysign) BINARY(fdim) BINARY(fmod) BINARY(nextafter) BINARY(remainder) EXTREME(fmax) EXTREME(fmin)
  BINARY(fmaximum) BINARY(fmaximum_mag) BINARY(fmaximum_mag_num) BINARY(fmaximum_num)
  BINARY(fminimum) BINARY(fminimum_mag) BINARY(fminimum_mag_num) BINARY(fminimum_num)
  ALL(fma, f(x, y, z)) ALL(ldexp, f(x, n)) ALL(scalbn, f(x, n)) ALL(scalbln, f(x, n % 8 ? n : n * (1L << 32)))
  ALL(frexp, f(x, &count)) ALL(frexp, isfinite(f(x, &count)) ? count : 0)
  ALL(modf, f(x, &part)) ALL(modf, (f(x, &part), part))
  ALL(remquo, f(x, y, &count)) ALL(remquo, isnan(f(x, y, &count)) ? 0 : count % 8)
  ALL(totalorder, f(&x, &y) != 0) ALL(totalordermag, f(&x, &y) != 0) ALL(canonicalize, f(&part, &x) ? 0 : part)
  ALL(getpayload, f(&x)) ALL(setpayload, f(&part, fabs(x)) ? 0 : part) ALL(setpayloadsig, f(&part, fabs(x)) != 0)
  ALL(nan, f(""))
  ONE(double, "nexttoward", nexttoward, f(x, y)) ONE(double, "nexttowardl", nexttowardl, f(x, y))
  ONE(float, "nexttowardf", nexttowardf, f(x, wide_y))
  NARROWING(fadd, x, y) NARROWING(fsub, x, y) NARROWING(fmul, x, y) NARROWING(fdiv, x, y) NARROWING(ffma, x, y, z)
  NARROWING(fsqrt, x)
#ifdef __NVPTX__
  RESULT("dmull", dmull(wide_x, wide_y)), RESULT("ddivl", ddivl(wide_x, wide_y)), RESULT("dsqrtl", dsqrtl(wide_x));
#else
  RESULT("dmull", wide_x * wide_y), RESULT("ddivl", wide_x / wide_y), RESULT("dsqrtl", sqrt(wide_x));
#endif
  *names = 0;
}
