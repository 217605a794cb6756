// A file-local variable starts out holding its own address.
// build: -O0
// build: -O2
// prints: empty
#include <stdio.h>

struct queue {
  struct queue *volatile first;
  struct queue *volatile *volatile tail;
};
static struct queue waiting = {&waiting, &waiting.first};

int main(void) { puts(waiting.first == &waiting && *waiting.tail == &waiting ? "empty" : "broken"); }
