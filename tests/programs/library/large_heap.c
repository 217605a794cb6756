// The default heap has room for a large block, and a small one keeps its contents as it grows.
// prints: 7 5 0

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  enum { LARGE = 256 << 20 };
  volatile char *large = malloc(LARGE);
  char *volatile small = calloc(8, 1);
  void *aligned;
  large[LARGE - 1] = 7, small[7] = 5;
  small = realloc(small, 1 << 17);
  posix_memalign(&aligned, 512, 1);
  printf("%d %d %d\n", large[LARGE - 1], small[7], (int)((uintptr_t)aligned % 512));
}
