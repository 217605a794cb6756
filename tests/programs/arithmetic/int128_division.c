// Quotients and remainders of 128-bit integers, signed and unsigned.
// build: -O0
// build: -O2
// prints: ffffffffffc05c66:1f39b7794a52f782
// prints: ffffffffffffffff:fffffffffead0873
// prints: 000000044d3260a1:0e401970f8780b02
// prints: 0000000000000000:000000001087f4f3
#include <stdio.h>

typedef unsigned __int128 u128;
volatile __int128 dividend = -((__int128)0x7654321fedcba98 << 57) - 11, divisor = 998244353;

static void print(u128 n) { printf("%016lx:%016lx\n", (unsigned long)(n >> 64), (unsigned long)n); }

int main(void) {
  print(dividend / divisor);
  print(dividend % divisor);
  print((u128)dividend / (u128)divisor);
  print((u128)dividend % (u128)divisor);
}
