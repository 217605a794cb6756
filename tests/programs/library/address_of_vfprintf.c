// ptxas takes this name for one of the driver's functions, whose addresses it refuses.
// prints: 1 direct
// prints: 1 indirect

#include <stdarg.h>
#include <stdio.h>

static int (*volatile print)(FILE *, const char *, va_list) = vfprintf;

static void both(int unused, ...) {
  va_list first, second;
  va_start(first, unused);
  va_copy(second, first);
  vfprintf(stdout, "%d direct\n", first);
  print(stdout, "%d indirect\n", second);
}

int main(void) { both(0, 1); }
