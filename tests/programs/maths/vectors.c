// Maths on vectors is served lane by lane.
// build: -O0
// build: -O2
// prints: 1.531 2.799 5.479 10.266 2.315414 124.935280
#include <stdio.h>

typedef float quad __attribute__((vector_size(16)));
typedef double pair __attribute__((vector_size(16)));
volatile quad angles = {0.25f, 0.75f, 1.5f, 2.25f};
volatile pair bases = {2.5, 9};

int main(void) {
  quad waves = __builtin_elementwise_sin(angles) + __builtin_elementwise_exp(angles);
  pair powers = __builtin_elementwise_pow(bases, __builtin_elementwise_log(bases));
  printf("%.3f %.3f %.3f %.3f %.6f %.6f\n", waves[0], waves[1], waves[2], waves[3], powers[0], powers[1]);
}
