// The host's side of the programs here.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "check.h"

static int failures;

void report(const char *check, int line) {
  fprintf(stderr, "line %d: %s\n", line, check);
  failures++;
}

double next_random(void) { return drand48(); }

double error_in_ulp(const char *name, double x, double y, double result, int is_float) {
  char symbol[32];
  snprintf(symbol, sizeof symbol, "%sl", name);
  long double (*function)(long double, long double) = dlsym(RTLD_DEFAULT, symbol);
  long double exact = function(x, y);
  double rounded = is_float ? (float)exact : (double)exact;
  if (!isfinite(rounded) || !isfinite(result) || exact == 0)
    return (isnan(rounded) && isnan(result)) || (rounded == result && !signbit(rounded) == !signbit(result)) ? 0 : INFINITY;
  int exponent = (int)fmaxl(ilogbl(exact) + 1, is_float ? FLT_MIN_EXP : DBL_MIN_EXP);
  return (double)ldexpl(fabsl(result - exact), (is_float ? FLT_MANT_DIG : DBL_MANT_DIG) - exponent);
}

void report_error(const char *name, double x, double y, double ulp, double limit) {
  fprintf(ulp > limit ? stderr : stdout, "%s: %.2f ulp at %a, %a\n", name, ulp, x, y);
  failures += ulp > limit;
}

// Stands in for the CUDA driver. As there, freed memory keeps its contents and is soon used again.
void *__cuda_syscall_aligned_malloc(size_t size, size_t alignment) { return aligned_alloc(alignment, size); }

void run(void);

int main(void) {
  srand48(22);
  run();
  return failures != 0;
}
