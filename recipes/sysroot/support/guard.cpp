// Guards for local statics that many threads reach at once. Upstream's assume one thread, and abort at the second.

#include "once.h"

extern "C" {
int __cxa_guard_acquire(uint64_t *guard) { return once_begin(guard); }
void __cxa_guard_release(uint64_t *guard) { once_end(guard, true); }
void __cxa_guard_abort(uint64_t *guard) { once_end(guard, false); }
}
