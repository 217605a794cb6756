// A thread-local variable starts at its initial value and keeps what its thread stores.
// with: thread_local.other.c
// prints: 105 112
#include <stdio.h>

int advance(int);

int main(void) {
  int first = advance(5);
  printf("%d %d\n", first, advance(7));
}
