// The default stack holds a few hundred frames.
// build: -O0
// prints: 3072843516
#include <stdio.h>

volatile unsigned levels = 150;
static unsigned climb(unsigned);

static unsigned rest(unsigned n) { return n == 0 ? 7 : climb(n - 1) + n * n; }
static unsigned climb(unsigned n) { return n == 0 ? 9 : rest(n - 1) * 5 ^ n; }

int main(void) { printf("%u\n", climb(levels)); }
