// Once inlined, memcmp still sees what the program stored as another type.
// build: -O2
// build: -O2 -fno-builtin
// prints: same
#include <stdio.h>
#include <string.h>

volatile int start = 1;

int main(void) {
  int squares[40], sums[40], first = start;
  for (int i = 0; i < 40; i++) squares[i] = (first + i) * (first + i);
  for (int i = 0, sum = 0; i < 40; i++) sums[i] = sum += 2 * (start + i) - 1;
  puts(memcmp(squares, sums, sizeof sums) || squares[start] != 4 ? "different" : "same");
}
