// A program gets the stack that it is known to need, with recursion or without.
// only: nvptx host
// build: -O2
// build: -O2 -DRECURSIVE
// prints: 17984
#include <stdio.h>

__attribute__((noinline)) static int count_primes(int start) {
  volatile char is_prime[200000];
  int primes = 0;
  for (int number = 0; number < 200000; number++) is_prime[number] = start;
  for (int number = 2; number < 200000; number++)
    for (int multiple = (primes += is_prime[number], 2 * number); is_prime[number] && multiple < 200000; multiple += number)
      is_prime[multiple] = 0;
  return primes;
}

#ifdef RECURSIVE
volatile int depth = 3;
__attribute__((noinline)) static int descend(int start) {
  volatile int result = depth-- ? descend(start) : count_primes(start);
  return result;
}
#define count_primes descend
#endif

int main(int count, char **arguments) { printf("%d\n", count_primes(count)); }
