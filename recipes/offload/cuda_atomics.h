// Stands in front of clang's header for CUDA's atomic functions, which are relaxed. clang 22 makes its builtins for them
// sequentially consistent, and gpuroot keeps each operation's order, which would put two fences around every atomicAdd.
#pragma clang system_header

#if __clang_major__ < 23 && defined(__NVPTX__)
#define __GPUROOT_RELAXED(operation, type, place, value) __atomic_##operation((type *)(place), value, __ATOMIC_RELAXED)
#define __nvvm_atom_add_gen_i(place, value) __GPUROOT_RELAXED(fetch_add, int, place, value)
#define __nvvm_atom_add_gen_ll(place, value) __GPUROOT_RELAXED(fetch_add, long long, place, value)
#define __nvvm_atom_add_gen_f(place, value) __GPUROOT_RELAXED(fetch_add, float, place, value)
#define __nvvm_atom_add_gen_d(place, value) __GPUROOT_RELAXED(fetch_add, double, place, value)
#define __nvvm_atom_and_gen_i(place, value) __GPUROOT_RELAXED(fetch_and, int, place, value)
#define __nvvm_atom_and_gen_ll(place, value) __GPUROOT_RELAXED(fetch_and, long long, place, value)
#define __nvvm_atom_or_gen_i(place, value) __GPUROOT_RELAXED(fetch_or, int, place, value)
#define __nvvm_atom_or_gen_ll(place, value) __GPUROOT_RELAXED(fetch_or, long long, place, value)
#define __nvvm_atom_xor_gen_i(place, value) __GPUROOT_RELAXED(fetch_xor, int, place, value)
#define __nvvm_atom_xor_gen_ll(place, value) __GPUROOT_RELAXED(fetch_xor, long long, place, value)
#define __nvvm_atom_xchg_gen_i(place, value) __GPUROOT_RELAXED(exchange_n, int, place, value)
#define __nvvm_atom_xchg_gen_ll(place, value) __GPUROOT_RELAXED(exchange_n, long long, place, value)
#define __nvvm_atom_min_gen_i(place, value) __GPUROOT_RELAXED(fetch_min, int, place, value)
#define __nvvm_atom_min_gen_ll(place, value) __GPUROOT_RELAXED(fetch_min, long long, place, value)
#define __nvvm_atom_min_gen_ui(place, value) __GPUROOT_RELAXED(fetch_min, unsigned, place, value)
#define __nvvm_atom_min_gen_ull(place, value) __GPUROOT_RELAXED(fetch_min, unsigned long long, place, value)
#define __nvvm_atom_max_gen_i(place, value) __GPUROOT_RELAXED(fetch_max, int, place, value)
#define __nvvm_atom_max_gen_ll(place, value) __GPUROOT_RELAXED(fetch_max, long long, place, value)
#define __nvvm_atom_max_gen_ui(place, value) __GPUROOT_RELAXED(fetch_max, unsigned, place, value)
#define __nvvm_atom_max_gen_ull(place, value) __GPUROOT_RELAXED(fetch_max, unsigned long long, place, value)
#define __nvvm_atom_inc_gen_ui(place, value) __GPUROOT_RELAXED(fetch_uinc, unsigned, place, value)
#define __nvvm_atom_dec_gen_ui(place, value) __GPUROOT_RELAXED(fetch_udec, unsigned, place, value)
#endif

#include_next <__clang_cuda_device_functions.h>
