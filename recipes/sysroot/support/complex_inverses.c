// The complex logarithm and inverse trigonometric functions, from which musl makes the hyperbolic ones. Its own cancel,
// so that casin(1e10 i) is infinite. These follow Kahan's "Branch cuts for complex elementary functions".

#include <complex.h>
#include <math.h>

// Beyond this, 1 is lost beside the square of z.
static int is_large(double x, double y) { return fabs(x) > 0x1p28 || fabs(y) > 0x1p28; }

static double log_of_twice(double x, double y) { return log(hypot(x / 2, y / 2)) + 2 * M_LN2; }

double complex clog(double complex z) {
  const double x = creal(z), y = cimag(z), larger = fmax(fabs(x), fabs(y)), lesser = fmin(fabs(x), fabs(y));
  if (larger > 0.5 && larger < 2 && !isunordered(x, y))
    return CMPLX(log1p(fma(lesser, lesser, (larger - 1) * (larger + 1))) / 2, atan2(y, x));
  // The magnitude must neither overflow nor be subnormal.
  const int shift = larger > 0x1p1000 ? -2 : larger < 0x1p-1000 ? 64 : 0;
  const double scale = shift < 0 ? 0x1p-2 : shift > 0 ? 0x1p64 : 1;
  return CMPLX(log(hypot(x * scale, y * scale)) - shift * M_LN2, atan2(y, x));
}

double complex casin(double complex z) {
  const double x = creal(z), y = cimag(z);
  if (is_large(x, y))
    return CMPLX(atan2(x, fabs(y)), copysign(log_of_twice(x, y), y));
  if (x == 0)
    return CMPLX(x, asinh(y));
  const double complex less = csqrt(CMPLX(1 - x, -y)), more = csqrt(CMPLX(1 + x, y));
  return CMPLX(atan2(x, creal(less) * creal(more) - cimag(less) * cimag(more)),
               asinh(creal(less) * cimag(more) - cimag(less) * creal(more)));
}

double complex cacos(double complex z) {
  const double x = creal(z), y = cimag(z);
  if (is_large(x, y))
    return CMPLX(atan2(fabs(y), x), -copysign(log_of_twice(x, y), y));
  if (x == 0)
    return CMPLX(M_PI_2, -asinh(y));
  const double complex less = csqrt(CMPLX(1 - x, -y)), more = csqrt(CMPLX(1 + x, y));
  return CMPLX(2 * atan2(creal(less), creal(more)), asinh(creal(more) * cimag(less) - cimag(more) * creal(less)));
}

double complex catan(double complex z) {
  const double x = creal(z), y = cimag(z), across = fabs(x), up = fabs(y);
  if (is_large(x, y)) {
    const double size = hypot(x, y), rest = isinf(size) ? 0 : up / size / size;
    return CMPLX(isnan(x) || (isnan(y) && !isinf(x)) ? NAN
                                                     : copysign(M_PI_2 - (isinf(size) ? 0 : across / size / size), x),
                 copysign(rest, y));
  }
  if (y == 0)
    return CMPLX(atan(x), y);
  // Beside the poles at i and -i, the square of x may underflow.
  const double height =
      up == 1 && across < 0x1p-28 ? (M_LN2 - log(across)) / 2 : log1p(4 * up / ((1 - up) * (1 - up) + x * x)) / 4;
  const double turn = across == 0 && up == 1 ? 0 : atan2(2 * across, (1 - up) * (1 + up) - x * x) / 2;
  return CMPLX(copysign(turn, x), copysign(height, y));
}

float complex clogf(float complex z) { return clog(z); }
float complex casinf(float complex z) { return casin(z); }
float complex cacosf(float complex z) { return cacos(z); }
float complex catanf(float complex z) { return catan(z); }
