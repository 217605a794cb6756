// Complex products and quotients call helpers in the builtins, which call libm in turn.
// prints: 17.0 28.0 0.50 -0.50
// prints: 1.0 1.0
#include <stdio.h>

volatile double _Complex p = __builtin_complex(2.0, 5.0), q = __builtin_complex(6.0, -1.0);
volatile double _Complex one = 1, diagonal = __builtin_complex(1.0, 1.0);
volatile float _Complex up = __builtin_complex(0.0f, 2.0f);

int main(void) {
  double _Complex product = p * q, inverse = one / diagonal;
  float _Complex ratio = up / (float _Complex)diagonal;
  printf("%.1f %.1f %.2f %.2f\n", __real__ product, __imag__ product, __real__ inverse, __imag__ inverse);
  printf("%.1f %.1f\n", __real__ ratio, __imag__ ratio);
}
