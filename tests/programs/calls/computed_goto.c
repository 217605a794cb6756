// A state machine jumps through a table of label addresses.
// build: -O0
// build: -O2
// prints: 22
#include <stdio.h>

volatile unsigned char script[] = {1, 1, 2, 1, 2, 1, 2, 0};

int main(void) {
  static const void *const labels[] = {&&done, &&add, &&twice};
  const volatile unsigned char *next = script;
  int total = 0;
  goto *labels[*next++];
add:
  total += 1;
  goto *labels[*next++];
twice:
  total *= 2;
  goto *labels[*next++];
done:
  printf("%d\n", total);
}
