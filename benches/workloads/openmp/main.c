// Target regions that call libm and format numbers.
#include <math.h>
#include <stdio.h>

int main(int count, char **words) {
  double energy = 0;
#pragma omp target teams distribute parallel for reduction(+ : energy)
  for (int sample = 0; sample < 4096; sample++) energy += sin(sample * 0.01 * count) * /*EDIT*/100;
  char label[48];
#pragma omp target map(from : label)
  snprintf(label, sizeof label, "%d samples, energy %.4f", 4096, energy);
  puts(label);
}
