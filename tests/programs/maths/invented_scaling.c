// The optimiser turns powers of two into ldexp, which the source never names.
// prints: 4096.0 0.000244
#include <math.h>
#include <stdio.h>

volatile int bits = 12;

int main(void) { printf("%.1f %.6f\n", exp2(bits), powf(2, -bits)); }
