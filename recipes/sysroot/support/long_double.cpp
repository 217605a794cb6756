// Functions that upstream lacks, by way of the one for double. On a GPU, long double is double.

static_assert(sizeof(long double) == sizeof(double));

// The label keeps clang from turning the call into an intrinsic.
#define FORWARD(name, parameters, ...)                                                                                 \
  double plain_##name parameters __asm__(#name);                                                                       \
  double long_##name parameters __asm__(#name "l");                                                                    \
  double long_##name parameters { return plain_##name(__VA_ARGS__); }
#define UNARY(name) FORWARD(name, (double x), x)

UNARY(acos) UNARY(asin) UNARY(atan) UNARY(cos) UNARY(sin) UNARY(tan)
UNARY(acosh) UNARY(asinh) UNARY(atanh) UNARY(cosh) UNARY(sinh) UNARY(tanh)
UNARY(exp) UNARY(exp2) UNARY(expm1) UNARY(log) UNARY(log10) UNARY(log1p) UNARY(log2)
UNARY(cbrt) UNARY(erf) UNARY(erfc) UNARY(lgamma) UNARY(tgamma)
FORWARD(hypot, (double x, double y), x, y)
FORWARD(pow, (double x, double y), x, y)
FORWARD(fma, (double x, double y, double z), x, y, z)

extern "C" float erfcf(float x) { return static_cast<float>(plain_erfc(x)); }
