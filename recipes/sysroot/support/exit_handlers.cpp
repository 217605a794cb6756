// What runs at exit. Upstream has room for 64 handlers, skips the destructors of any further static objects in silence,
// and loses handlers that threads register at once.

#include "src/__support/OSUtil/exit.h"

namespace {

class Handlers {
  static constexpr unsigned CAPACITY = 4096;
  struct {
    void (*function)(void *);
    void *argument;
  } entries[CAPACITY];
  unsigned count;

public:
  int add(void (*function)(void *), void *argument) {
    unsigned index = __atomic_fetch_add(&count, 1, __ATOMIC_RELAXED);
    if (index >= CAPACITY)
      return -1;
    entries[index] = {function, argument};
    return 0;
  }

  // A call through a pointer must match the callee's parameters on a GPU.
  int add(void (*function)()) {
    return add([](void *plain) { reinterpret_cast<void (*)()>(plain)(); }, reinterpret_cast<void *>(function));
  }

  // Handlers may add others, and many threads may exit at once.
  void run() {
    while (unsigned seen = __atomic_load_n(&count, __ATOMIC_RELAXED)) {
      unsigned last = (seen < CAPACITY ? seen : CAPACITY) - 1;
      if (__atomic_compare_exchange_n(&count, &seen, last, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
        entries[last].function(entries[last].argument);
    }
  }
};

Handlers normal_handlers, quick_handlers;

} // namespace

extern "C" {

int __cxa_atexit(void (*function)(void *), void *argument, void *) { return normal_handlers.add(function, argument); }

int atexit(void (*function)()) noexcept { return normal_handlers.add(function); }

void __cxa_finalize(void *library) {
  if (!library)
    normal_handlers.run();
}

int at_quick_exit(void (*function)()) noexcept { return quick_handlers.add(function); }

void quick_exit(int status) noexcept {
  quick_handlers.run();
  LIBC_NAMESPACE::internal::exit(status);
}
}
