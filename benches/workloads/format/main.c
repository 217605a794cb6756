// Number formatting, number parsing and sorting: the heavy parts of libc.
#include <stdio.h>
#include <stdlib.h>

static int ascending(const void *left, const void *right) { return *(const long *)left - *(const long *)right; }

int main(int count, char **words) {
  int length = count * /*EDIT*/100;
  long *prices = malloc(length * sizeof(long));
  for (int item = 0; item < length; item++) {
    char label[48];
    snprintf(label, sizeof label, "%d.%02d", item * 6007 % 500, item);
    prices[item] = 100 * strtod(label, NULL);
  }
  qsort(prices, length, sizeof(long), ascending);
  printf("from %ld to %ld\n", prices[0], prices[length - 1]);
}
