#include "constructor.h"
#include <cstdio>

Door::Door(int number) : number(number) { std::printf("open %d\n", number); }
Door::~Door() { std::printf("close %d\n", number); }
Hatch::Hatch() : Door(9) {}
Hatch::~Hatch() {}
