// Atomic updates work wherever the variable is, though NVIDIA's hardware has none for the stack.
// build: -O0
// build: -O2
// prints: 12 1 12 1 8
#include <stdatomic.h>
#include <stdio.h>

atomic_int global = 5;

__attribute__((noinline)) static int update(atomic_int *value) {
  int expected = atomic_fetch_add(value, 2) + 2;
  atomic_signal_fence(memory_order_seq_cst);
  return atomic_compare_exchange_strong(value, &expected, 12);
}

int main(int count, char **arguments) {
  atomic_int local = 5, direct[2] = {1, 7};
  int swapped_local = update(&local), swapped_global = update(&global);
  atomic_fetch_add(&direct[count], 1);
  printf("%d %d %d %d %d\n", local, swapped_local, global, swapped_global, direct[1]);
}
