// The functions that the driver supplies can be called through a pointer.
// prints: 7 1
#include <stdio.h>
#include <stdlib.h>

void *(*volatile allocate)(size_t) = malloc;
void (*volatile release)(void *) = free;

int main(void) {
  volatile int *number = allocate(sizeof *number);
  *number = 7;
  printf("%d %d\n", *number, release == free);
  release((void *)number);
}
