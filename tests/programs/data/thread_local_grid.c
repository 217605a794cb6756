// Every thread of a large grid has its own copy of a thread-local variable.
// only: nvptx amdgpu
// with: thread_local.other.c
// run: --blocks 600 --threads 128
// prints: private
#include <gpuintrin.h>
#include <stdio.h>

int advance(int);

int main(void) {
  int id = __gpu_block_id(0) * __gpu_num_threads(0) + __gpu_thread_id(0);
  advance(id);
  __gpu_sync_threads();
  if (advance(1) != 101 + id) return 1;
  if (id == 0) puts("private");
}
