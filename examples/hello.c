// gpuroot cc -march=sm_90 -O2 examples/hello.c -o hello && gpuroot run hello
#include <math.h>
#include <stdio.h>

int main(int argc, char **argv) {
  printf("Hello from %s on a GPU, where e is %.5f\n", argv[0], exp(argc));
  return 0;
}
