// Lets one of many threads do something while the others wait.

#pragma once

#include "lanes.h"

#include <stdbool.h>
#include <stdint.h>

// Code that clang compiles reads the lowest byte of a guard, to skip the calls.
enum { ONCE_UNTOUCHED = 0, ONCE_DONE = 1, ONCE_RUNNING = 0x100 };

// Tells the caller whether it is the one, and must call `once_end`.
//
// Where lanes are in lockstep, the first speaks for its warp, and the rest wait where the branch around its work ends.
static inline bool once_begin(uint64_t *guard) {
  for (;;) {
    const uint64_t lanes = lanes_are_in_lockstep() ? __gpu_lane_mask() : 0;
    const bool speaks = !lanes_are_in_lockstep() || __gpu_is_first_in_lane(lanes);
    uint64_t state = ONCE_UNTOUCHED;
    if (speaks)
      __atomic_compare_exchange_n(guard, &state, ONCE_RUNNING, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE);
    if (lanes_are_in_lockstep())
      state = __gpu_read_first_lane_u32(lanes, (uint32_t)state);
    if (state != ONCE_RUNNING)
      return speaks && state == ONCE_UNTOUCHED;
  }
}

static inline void once_end(uint64_t *guard, bool is_done) {
  __atomic_store_n(guard, is_done ? ONCE_DONE : ONCE_UNTOUCHED, __ATOMIC_RELEASE);
}
