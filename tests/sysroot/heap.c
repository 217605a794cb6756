#include <stdint.h>
#include <stdlib.h>

#include "check.h"

enum { BLOCKS = 32, HANDLERS = 1000 };

static size_t random_size(void) { return 1 + next_random() * (1 << (int)(next_random() * 14)); }

static void blocks_keep_their_contents(void) {
  unsigned char *blocks[BLOCKS] = {0};
  size_t sizes[BLOCKS] = {0};
  for (int round = 0; round < 20000; round++) {
    int which = next_random() * BLOCKS;
    size_t size = random_size(), kept = 0, wrong = 0;
    if (round % 4 < 2) {
      blocks[which] = realloc(blocks[which], size);
      kept = size < sizes[which] ? size : sizes[which];
    } else {
      free(blocks[which]);
      blocks[which] = round % 8 == 2 ? aligned_alloc(256, size) : round % 8 == 3 ? calloc(size, 1) : malloc(size);
      CHECK(round % 8 != 2 || (uintptr_t)blocks[which] % 256 == 0);
      CHECK(round % 8 != 3 || blocks[which][size - 1] == 0);
    }
    for (size_t at = 0; at < size; at++) {
      wrong += at < kept && blocks[which][at] != (unsigned char)(at + which);
      blocks[which][at] = at + which;
    }
    CHECK(wrong == 0);
    sizes[which] = size;
  }
  CHECK(!calloc(SIZE_MAX / 2, 4) && !malloc(SIZE_MAX) && !aligned_alloc(24, 48));
}

int __cxa_atexit(void (*function)(void *), void *argument, void *library);
void __cxa_finalize(void *library);

static uintptr_t expected = HANDLERS;
static int late_ran;

static void late(void) { late_ran = expected == HANDLERS - 1; }

static void handler(void *number) {
  CHECK((uintptr_t)number == --expected);
  if (expected == HANDLERS - 1)
    atexit(late);
}

static void all_exit_handlers_run_in_reverse(void) {
  for (uintptr_t number = 0; number < HANDLERS; number++)
    CHECK(__cxa_atexit(handler, (void *)number, NULL) == 0);
  __cxa_finalize(NULL);
  CHECK(expected == 0 && late_ran);
}

void run(void) {
  blocks_keep_their_contents();
  all_exit_handlers_run_in_reverse();
}
