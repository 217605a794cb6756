// A lock of C11 atomics orders the plain data that it protects.
// only: nvptx amdgpu
// run: --threads 4 --blocks 16
// prints: 640
#include <stdatomic.h>
#include <stdio.h>

static atomic_int lock;
static long count;

int main(void) {
  for (int round = 0; round < 10; round++) {
    while (atomic_exchange_explicit(&lock, 1, memory_order_acquire)) {}
    count++;
    atomic_fetch_sub_explicit(&lock, 1, memory_order_release);
  }
}

__attribute__((destructor)) static void report(void) { printf("%ld\n", count); }
