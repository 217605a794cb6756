// A store through either name of a variable is seen through the other.
// with: variable.other.c
// prints: 46
#include <stdio.h>

extern volatile int credit;
void deposit(int);

int main(void) {
  deposit(8);
  credit *= 4;
  deposit(2);
  printf("%d\n", credit);
}
