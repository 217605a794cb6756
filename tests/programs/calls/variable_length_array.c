// A variable-length array gets its stack, and a loop gives it back.
// build: -O1
// build: -O0
// build: -O1 -fno-lto
// prints: 332833500
#include <stdio.h>

int main(int count, char **arguments) {
  long total = 0;
  for (int length = count; length <= 1000; length++) {
    volatile int squares[length];
    for (int index = 0; index < length; index++) squares[index] = index * index;
    total += squares[length - 1];
  }
  printf("%ld\n", total);
}
