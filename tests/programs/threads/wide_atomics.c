// The lanes of a warp contend for the locks of atomic objects that the hardware cannot update.
// only: nvptx amdgpu
// build: -O2 -Wno-atomic-alignment
// run: --threads 40 --blocks 2
// prints: 80 80 80 160
#include <stdio.h>

static unsigned __int128 wide;
static struct triple { long once, twice, unused; } large;

int main(void) {
  __atomic_fetch_add(&wide, (unsigned __int128)1 << 64 | 1, __ATOMIC_RELAXED);
  struct triple seen, next;
  __atomic_load(&large, &seen, __ATOMIC_RELAXED);
  do next = (struct triple){seen.once + 1, seen.twice + 2};
  while (!__atomic_compare_exchange(&large, &seen, &next, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST));
}

__attribute__((destructor)) static void report(void) {
  printf("%d %d %ld %ld\n", (int)wide, (int)(wide >> 64), large.once, large.twice);
}
