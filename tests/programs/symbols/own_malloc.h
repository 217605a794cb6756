#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int cnpGetLimit(int);

__attribute__((noinline)) long gap(int size) {
  char *first = malloc(size), *second = malloc(2 * size);
  return (char *)malloc(16) - second + (second - first);
}

int main(void) {
  long bytes = gap(16);
  // libc's own calls reach it too.
  char *before = malloc(16), *copy = calloc(1, 16);
  strcpy(copy, "own");
  printf("%ld %s %d\n", bytes, copy == before + 16 ? copy : "the driver's", cnpGetLimit(7));
}
