// clang may emit a constructor or destructor as an alias of another; other files can call it.
// build: -O1 -Xclang -mconstructor-aliases
// with: constructor.other.cpp -Xclang -mconstructor-aliases
// prints: open 5
// prints: open 9
// prints: close 9
// prints: close 5
#include "constructor.h"

int main() {
  Door front(5);
  Hatch roof;
}
