// Pointers to data and to functions lie at odd offsets in a packed initialiser.
// prints: k 81
#include <stdio.h>

static int square(int n) { return n * n; }
short primes[] = {2, 3, 5, 7};

volatile struct __attribute__((packed)) {
  char key;
  int (*apply)(int);
  short bias;
  short *operand;
} rule = {'k', square, 2, &primes[3]};

int main(void) { printf("%c %d\n", rule.key, rule.apply(*rule.operand + rule.bias)); }
