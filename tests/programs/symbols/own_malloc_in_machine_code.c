// They may be machine code, and weak.
// with: own_malloc.other.c -fno-builtin -fno-lto -DLINKAGE=__attribute__((weak))
// only: nvptx
// build: -O1 -fno-builtin
// build: -O1 -fno-builtin -fno-lto
// prints: 48 own 8
#include "own_malloc.h"
