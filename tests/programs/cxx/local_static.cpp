// An inline function's static is built once for the whole program, and destroyed at exit.
// with: local_static.other.cpp
// prints: opened
// prints: closed with 14
#include "local_static.h"

void spend_elsewhere();

int main() {
  ledger().total += 1;
  spend_elsewhere();
  ledger().total += 3;
}
