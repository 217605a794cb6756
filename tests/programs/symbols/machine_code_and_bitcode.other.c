#include <stdio.h>

extern int offset;
int cube(int);

int assembled(int n) {
  puts("in machine code");
  return offset + cube(n);
}
