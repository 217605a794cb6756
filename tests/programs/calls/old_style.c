// Functions declared without parameters take their promoted arguments, directly and through a pointer.
// build: -O0 -std=gnu89 -w
// build: -O2 -std=gnu89 -w
// with: old_style.other.c -std=gnu89 -w
// prints: 7 -4 11.25
#include <stdio.h>

int difference();
double area();
int (*volatile operation)() = difference;

int main(void) {
  printf("%d %d %.2f\n", difference(10, 3), operation(2, 6), area((short)5, 2.25f));
  return 0;
}
