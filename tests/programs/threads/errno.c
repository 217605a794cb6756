// Each thread has its own errno, which starts as zero.
// only: nvptx amdgpu
// build: -O2
// build: -O0 -fno-lto
// run: --threads 64 --blocks 2
// prints: 0 wrong
#include <errno.h>
#include <gpuintrin.h>
#include <stdio.h>
#include <stdlib.h>

static _Atomic int wrong;

int main(void) {
  wrong += errno != 0;
  const int overflows = __gpu_thread_id(0) % 2;
  strtol(overflows ? "99999999999999999999999" : "12", NULL, 10);
  __gpu_sync_threads();
  wrong += errno != (overflows ? ERANGE : 0);
}

__attribute__((destructor)) static void report(void) { printf("%d wrong\n", wrong); }
