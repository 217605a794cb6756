// The destructors of thread_local objects. The linker has each kernel that can make one run them before it returns.

#include "per_thread.h"

#include <stdlib.h>

namespace {

struct Handler {
  void (*function)(void *);
  void *object;
  Handler *next;
};

PER_THREAD Handler *handlers;

} // namespace

extern "C" int __cxa_thread_atexit(void (*function)(void *), void *object, void *) {
  auto *handler = static_cast<Handler *>(malloc(sizeof(Handler)));
  if (!handler)
    return -1;
  *handler = {function, object, handlers};
  handlers = handler;
  return 0;
}

// A destructor may make more objects.
extern "C" void __cxa_thread_finalize() {
  while (Handler *handler = handlers) {
    handlers = handler->next;
    handler->function(handler->object);
    free(handler);
  }
}
