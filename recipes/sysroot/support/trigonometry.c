// The float functions that upstream computes to only 3.4 ulp. The polynomials are minimax fits of the relative error.

#include <math.h>
#include <stdint.h>

#define INLINE [[gnu::always_inline]] static inline

// Gives x less the nearest multiple of pi/2, and that multiple's low bits.
INLINE float reduce(float x, unsigned *quadrant) {
  if (__builtin_expect(fabsf(x) < 0x1p16f, 1)) {
    const float ROUNDER = 0x1.8p23f;
    float k = fmaf(x, 0x1.45f306p-1f, ROUNDER);
    *quadrant = __builtin_bit_cast(unsigned, k);
    k -= ROUNDER;
    return fmaf(k, -0x1.08d314p-49f, fmaf(k, 0x1.777a5ep-25f, fmaf(k, -0x1.921fb6p+0f, x)));
  }
  // Payne and Hanek: only 96 bits of 2/pi matter to the product's last two whole bits and its fraction.
  static const uint32_t TWO_OVER_PI[] = {0,          0xa2f9836e, 0x4e441529, 0xfc2757d1,
                                         0xf534ddc0, 0xdb629599, 0x3c439041, 0xfe5163ab};
  const uint32_t bits = __builtin_bit_cast(uint32_t, x), start = (bits >> 23 & 0xff) - 120;
  const uint32_t *words = TWO_OVER_PI + start / 32, mantissa = (bits & 0x7fffff) | 0x800000;
  uint32_t window[3];
  for (int index = 0; index < 3; index++)
    window[index] = __builtin_elementwise_fshl(words[index], words[index + 1], start);
  uint64_t product = ((uint64_t)mantissa * window[2] >> 32) + (uint64_t)mantissa * window[1];
  product += (uint64_t)(mantissa * window[0]) << 32;
  product = x < 0 ? -product : product;
  *quadrant = (product + (1ull << 61)) >> 62;
  // The first term is NaN if x is not finite.
  return x * 0 + (float)((int64_t)(product << 2) * 0x1.921fb54442d18p-64);
}

INLINE float sine(float x, unsigned quarter_turns) {
  unsigned quadrant;
  const float r = reduce(x, &quadrant), s = r * r;
  const float odd = fmaf(fmaf(fmaf(-0x1.990f92p-13f, s, 0x1.1106aep-7f), s, -0x1.555544p-3f), s * r, r);
  const float even = fmaf(fmaf(fmaf(fmaf(0x1.999116p-16f, s, -0x1.6c0af4p-10f), s, 0x1.555548p-5f), s, -0.5f), s, 1);
  quadrant += quarter_turns;
  const float size = quadrant & 1 ? even : odd;
  return quadrant & 2 ? -size : size;
}

float sinf(float x) { return x == 0 ? x : sine(x, 0); }
float cosf(float x) { return sine(x, 1); }

// The angle of a point above the x axis, from the lesser ratio of its coordinates and the octant that it lies in.
INLINE float angle(float ratio, int is_steep, int is_left) {
  static const float TERMS[] = {-0x1.d32dacp-10f, 0x1.6410e4p-7f,  -0x1.fd6fbcp-6f, 0x1.da24cap-5f, -0x1.580814p-4f,
                                0x1.c08c1ap-4f,   -0x1.242084p-3f, 0x1.9991e4p-3f,  -0x1.55553ep-2f};
  const float square = ratio * ratio;
  float sum = TERMS[0];
  for (int index = 1; index < 9; index++)
    sum = fmaf(sum, square, TERMS[index]);
  const float flat = fmaf(sum * square, ratio, ratio);
  // The product of these is pi/2 to 46 bits.
  const float FIRST = 0x1.aee9d6p+0f, SECOND = 0x1.ddcb02p-1f;
  return fmaf(is_steep ? FIRST : is_left ? 2 * FIRST : 0, SECOND, is_steep == is_left ? flat : -flat);
}

float atanf(float x) {
  const float size = fabsf(x);
  return copysignf(angle(size > 1 ? 1 / size : size, size > 1, 0), x);
}

float atan2f(float y, float x) {
  const float across = fabsf(x), up = fabsf(y);
  const int is_steep = up > across;
  float ratio = (is_steep ? across : up) / (is_steep ? up : across);
  // Two zeros, or two infinities.
  if (up == across)
    ratio = up != 0;
  return copysignf(angle(ratio, is_steep, signbit(x) != 0), y);
}
