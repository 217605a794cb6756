// One thread initialises a local static, and the others see all of it.
// only: nvptx amdgpu
// run: --threads 40 --blocks 2
// prints: made 1, seen 560
#include <atomic>
#include <cstdio>

static std::atomic<int> made, seen;

int main() {
  static int value = 6 + ++made;
  seen += value;
}

[[gnu::destructor]] static void report() { std::printf("made %d, seen %d\n", made.load(), seen.load()); }
