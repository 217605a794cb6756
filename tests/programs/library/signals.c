// raise and abort call a handler, and exit flushes what was printed.
// prints: caught 2
// prints: caught 6

#include <signal.h>
#include <stdlib.h>

#include "check.h"

static void catch(int number) {
  printf("caught %d\n", number);
  if (number == SIGABRT)
    exit(0);
}

int main(void) {
  CHECK(signal(SIGINT, catch) != SIG_ERR && raise(SIGINT) == 0);
  CHECK(signal(SIGTERM, SIG_IGN) == SIG_DFL && raise(SIGTERM) == 0 && signal(-1, catch) == SIG_ERR);
  signal(SIGABRT, catch);
  abort();
}
