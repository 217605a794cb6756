// 128-bit integers convert to float and double, and back.
// build: -O0
// build: -O2
// prints: -6.7699846e+25 6.76998e+25
// prints: 1792 -576
#include <stdio.h>

volatile __int128 negative = -((__int128)7 << 83);
volatile double huge = 0x1.cp110;
volatile float below = -0x1.2p75f;

int main(void) {
  printf("%.7e %.5e\n", (double)negative, (float)(unsigned __int128)-negative);
  printf("%ld %ld\n", (long)((unsigned __int128)huge >> 100), (long)((__int128)below >> 66));
}
