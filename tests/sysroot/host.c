// The host's side of the programs here.

#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

static int failures;

void report(const char *check, int line) {
  fprintf(stderr, "line %d: %s\n", line, check);
  failures++;
}

double next_random(void) { return drand48(); }

// Stands in for the CUDA driver. As there, freed memory keeps its contents and is soon used again.
void *__cuda_syscall_aligned_malloc(size_t size, size_t alignment) { return aligned_alloc(alignment, size); }

void run(void);

int main(void) {
  srand48(22);
  run();
  return failures != 0;
}
