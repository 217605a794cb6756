#include <stdio.h>
#include <stdlib.h>

int triple(int number);

int main(int argc, char **argv) {
  printf("tripled: %d\n", triple(argc > 1 ? atoi(argv[1]) : 0));
  return 0;
}
