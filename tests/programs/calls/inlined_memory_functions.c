// Once inlined, the memory functions still see what the program stored as another type.
// build: -O2
// build: -O2 -fno-builtin
// prints: 0 1 8 4
#include <stdio.h>
#include <string.h>

volatile int start = 1;
int counted[] = {9, 4, 3, 2, 1};

int main(void) {
  int n = start, wanted[] = {n + 3, n + 2, n + 1, n}, moved[4];
  int order = memcmp(counted + n, wanted, 16 * n);
  memmove(moved, wanted, 16 * n);
  printf("%d %d %td %d\n", order, moved[3], (char *)memchr(wanted, 2, 16 * n) - (char *)wanted, moved[0]);
}
