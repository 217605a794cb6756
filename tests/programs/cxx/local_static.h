#include <cstdio>

struct Ledger {
  int total = 0;
  Ledger() { std::puts("opened"); }
  ~Ledger() { std::printf("closed with %d\n", total); }
};

inline Ledger &ledger() {
  static Ledger only;
  return only;
}
