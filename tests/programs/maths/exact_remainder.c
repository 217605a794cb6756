// fmod is exact, even when the quotient has more digits than the type.
// build: -O0
// build: -O2
// prints: 1.0 6.0
#include <math.h>
#include <stdio.h>

volatile double wide = 3e40, modulus = 13;
volatile float narrow = 5e15f, narrow_modulus = 17;

int main(void) { printf("%.1f %.1f\n", fmod(wide, modulus), fmodf(narrow, narrow_modulus)); }
