// The bytes of a structure, a union or a narrow integer arrive whole when the two sides disagree on its type.
// build: -O2 -w
// build: -O0 -w
// with: lowered_differently.other.c
// only: nvptx amdgpu
// prints: 4 2.5 x 77 300
// prints: 3702
// prints: 1 255 -128
#include "lowered_differently.h"

#include <cstdio>

extern "C" int is_positive(int), largest_byte(), least_byte();

int main(int count, char **) {
  const tagged both = make_tagged();
  std::printf("%d %g %c %ld %ld\n", make_span().last, both.value, both.tag, make_word().whole, make_derived().z);
  std::printf("%ld\n", add(both, 1000, make_word(), make_derived(), 2000));
  std::printf("%d %d %d\n", is_positive(count), largest_byte(), least_byte());
}
