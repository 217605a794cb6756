// All lanes of a warp reach a local static together, and one initialises it.
// only: nvptx amdgpu
// run: --threads 40 --blocks 2
// prints: made 1, passed 80
#include <atomic>
#include <cstdio>

static std::atomic<int> made, passed;

int main() {
  [[maybe_unused]] static int first = ++made;
  ++passed;
}

[[gnu::destructor]] static void report() { std::printf("made %d, passed %d\n", made.load(), passed.load()); }
