// Each thread's own errno.

#include "per_thread.h"

#include <errno.h>
#include <gpuintrin.h>

PER_THREAD static int own;

extern "C" int *__llvm_libc_errno() noexcept { return &own; }

#ifdef __NVPTX__
// A kernel that another compiler made sets up no thread-local variables. If one can reach errno, the linker puts this
// function in the place of the one above. Only the kernels that reach it get the table.
extern "C" int *__gpuroot_errno_in_block() noexcept {
  constexpr unsigned MOST_THREADS = 1024;
  [[clang::loader_uninitialized]] static __gpu_local int table[MOST_THREADS];
  const unsigned row = __gpu_thread_id_y() + __gpu_num_threads_y() * __gpu_thread_id_z();
  // cppcheck-suppress uninitvar ; only the address is taken
  return (int *)&table[__gpu_thread_id_x() + __gpu_num_threads_x() * row];
}
#endif
