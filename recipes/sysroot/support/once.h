// Lets one of many threads do something while the others wait.

#pragma once

#include <gpuintrin.h>
#include <stdbool.h>
#include <stdint.h>

// Code that clang compiles reads the lowest byte of a guard, to skip the calls.
enum { ONCE_UNTOUCHED = 0, ONCE_DONE = 1, ONCE_RUNNING = 0x100 };

// Tells the caller whether it is the one, and must call `once_end`.
//
// From sm_70, NVIDIA's lanes advance independently. AMD's do not, so a lane cannot wait here for another of its wave.
// There the first lane speaks for the wave, and the rest wait where the branch around its work ends.
static inline bool once_begin(uint64_t *guard) {
  for (;;) {
#ifdef __AMDGPU__
    const bool speaks = __gpu_is_first_in_lane(__gpu_lane_mask());
#else
    const bool speaks = true;
#endif
    uint64_t state = ONCE_UNTOUCHED;
    if (speaks)
      __atomic_compare_exchange_n(guard, &state, ONCE_RUNNING, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
#ifdef __AMDGPU__
    state = __builtin_amdgcn_readfirstlane((uint32_t)state);
#endif
    if (state != ONCE_RUNNING)
      return speaks && state == ONCE_UNTOUCHED;
  }
}

static inline void once_end(uint64_t *guard, bool is_done) {
  __atomic_store_n(guard, is_done ? ONCE_DONE : ONCE_UNTOUCHED, __ATOMIC_RELEASE);
}
