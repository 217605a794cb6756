// Once inlined, memcmp still sees what the program stored as another type.
// prints: 3499211612
#include <cassert>
#include <cstdio>
#include <random>

int main() {
  std::mt19937 unseeded, seeded(std::mt19937::default_seed);
  assert(unseeded == seeded);
  std::printf("%lu\n", (unsigned long)unseeded());
}
