// Guards for local statics that many threads reach at once. Upstream's assume one thread, and abort at the second.
// Waiting needs the lanes of a warp to advance independently, as they do on NVIDIA from sm_70.

#include <stdint.h>

// Compiled code reads the lowest byte to skip these calls.
enum State : uint64_t { UNTOUCHED = 0, DONE = 1, RUNNING = 0x100 };

extern "C" {

int __cxa_guard_acquire(uint64_t *guard) {
  for (;;) {
    uint64_t state = UNTOUCHED;
    if (__atomic_compare_exchange_n(guard, &state, RUNNING, false, __ATOMIC_ACQUIRE, __ATOMIC_ACQUIRE))
      return 1;
    if (state == DONE)
      return 0;
  }
}

void __cxa_guard_release(uint64_t *guard) { __atomic_store_n(guard, DONE, __ATOMIC_RELEASE); }

void __cxa_guard_abort(uint64_t *guard) { __atomic_store_n(guard, UNTOUCHED, __ATOMIC_RELEASE); }
}
