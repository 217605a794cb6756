// A program replaces one libc function and still uses the ones beside it.
// with: own_libc_function.other.c
// prints: 4 250
#include <stdio.h>
#include <stdlib.h>

int main(void) {
  srand(99);
  printf("%d %ld\n", rand(), atol("250"));
}
