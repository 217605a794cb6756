// Signals, which arise only from raise and abort. C17 7.14 allows for that.

#include <errno.h>
#include <signal.h>
#include <stdlib.h>

static __sighandler_t handlers[NSIG];

// Shares its member with the next function, so only a program that can set a handler has an abort that looks for one.
__sighandler_t *__gpuroot_handler(int number) {
  return number > 0 && number < NSIG ? &handlers[number] : (errno = EINVAL, NULL);
}

void __gpuroot_before_abort(void) {
  // The handler may call abort.
  __sighandler_t handler = __atomic_exchange_n(&handlers[SIGABRT], SIG_DFL, __ATOMIC_ACQUIRE);
  if (handler != SIG_DFL && handler != SIG_IGN)
    handler(SIGABRT);
}

__sighandler_t signal(int number, __sighandler_t handler) {
  __sighandler_t *slot = __gpuroot_handler(number);
  return slot ? __atomic_exchange_n(slot, handler, __ATOMIC_ACQ_REL) : SIG_ERR;
}

int raise(int number) {
  __sighandler_t *slot = __gpuroot_handler(number);
  if (!slot)
    return number ? -1 : 0;
  __sighandler_t handler = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
  if (handler == SIG_DFL)
    number == SIGABRT ? abort() : _Exit(128 + number);
  if (handler != SIG_IGN)
    handler(number);
  return 0;
}
