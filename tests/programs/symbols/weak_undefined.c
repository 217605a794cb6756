// What is weak and defined nowhere has a null address, in code and in data.
// build: -O0
// build: -O2
// prints: no tracer, level 3, null
#include <stdio.h>

[[gnu::weak]] void trace(void);
[[gnu::weak]] extern int verbosity;
int *volatile remembered = &verbosity;

int main(void) {
  if (trace) trace();
  printf("%s tracer, level %d, %s\n", trace ? "a" : "no", &verbosity ? verbosity : 3, remembered ? "set" : "null");
}
