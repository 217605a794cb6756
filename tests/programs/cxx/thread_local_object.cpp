// A thread_local object is made on first use, and destroyed when its thread ends, before the static ones.
// build: -O2
// build: -O0
// prints: made once
// prints: the thread's is gone
// prints: the program's is gone
#include <cstdio>
#include <string>

struct Noisy {
  std::string text;
  ~Noisy() { std::puts(text.c_str()); }
};

static Noisy shared{"the program's is gone"};

static std::string &name() {
  thread_local Noisy own{"made"};
  return own.text;
}

int main() {
  name() += " once";
  std::puts(name().c_str());
  name() = "the thread's is gone";
}
