// A program built with -g still runs.
// build: -O0 -g
// build: -O2 -g
// prints: aeinrst
#include <stdio.h>
#include <stdlib.h>

static int by_letter(const void *left, const void *right) { return *(const char *)left - *(const char *)right; }

int main(void) {
  static char word[] = "retinas";
  qsort(word, sizeof word - 1, 1, by_letter);
  puts(word);
}
