#include <stddef.h>

static _Alignas(16) char pool[1 << 16];
static size_t used;
volatile unsigned long noise[48];

// It needs more registers than the driver's malloc may touch.
LINKAGE __attribute__((noinline)) void *malloc(size_t size) {
  unsigned long held[48];
#pragma unroll
  for (int index = 0; index < 48; index++) held[index] = noise[index];
#pragma unroll
  for (int index = 0; index < 48; index++) noise[index] = held[index] * size + 1;
  used += size;
  return pool + used - size;
}

LINKAGE void free(void *block) {}

int cnpGetLimit(int x) { return x + 1; }
