// Tentative definitions merge into the largest, and one with a value wins over them.
// build: -O2 -fcommon
// with: common.other.c -fcommon
// prints: 3 297 100
#include <stdio.h>

int samples[4], count;
int measure(void);

int main(void) {
  int last = measure();
  printf("%d %d %d\n", samples[1], last, count);
}
