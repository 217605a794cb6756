// Once inlined, memcmp still sees what the program stored as another type.
// prints: equal 1
#include <cstdio>
#include <random>

int main() {
  std::mt19937 unseeded, seeded(std::mt19937::default_seed);
  std::printf("equal %d\n", unseeded == seeded);
}
