// What runs at exit. Upstream has room for 64 handlers, skips the destructors of any further static objects in silence,
// and loses handlers that threads register at once.

#include "stream.h"

#include <stdlib.h>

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

// crt1.o has the real one.
[[gnu::weak]] bool __gpuroot_run_destructors() { return false; }

// A destructor may register more handlers.
void __cxa_finalize(void *library) {
  if (library)
    return;
  do
    normal_handlers.run();
  while (__gpuroot_run_destructors());
}

// A program with thread_local objects gets the one in thread_exit.cpp.
[[gnu::weak]] void __cxa_thread_finalize() {}

void exit(int status) noexcept {
  __cxa_thread_finalize();
  __cxa_finalize(nullptr);
  // libomptarget's server leaves without flushing.
  __gpuroot_host_flush(HOST_NONE);
  _Exit(status);
}

int at_quick_exit(void (*function)()) noexcept { return quick_handlers.add(function); }

void quick_exit(int status) noexcept {
  quick_handlers.run();
  _Exit(status);
}
}
