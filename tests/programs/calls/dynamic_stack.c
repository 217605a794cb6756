// Stack space whose size is known only at run time, by alloca and by a saved and restored stack.
// only: nvptx host
// with: dynamic_stack.other.ll
// prints: 55 91
#include <stdio.h>

volatile int length = 5;
int squares_in_array(int);

int sum_of_squares(volatile int *cells, int count) {
  for (int i = 0; i < count; i++) cells[i] = (i + 1) * (i + 1);
  int sum = 0;
  while (count--) sum += cells[count];
  return sum;
}

int main(void) {
  int *cells = __builtin_alloca(length * sizeof(int));
  printf("%d %d\n", sum_of_squares(cells, length), squares_in_array(length + 1));
}
