// A program's own functions may have names that ptxas knows.
// with: own_malloc.other.c -fno-builtin -DLINKAGE=
// only: nvptx
// build: -O1 -fno-builtin
// build: -O1 -fno-builtin -fno-lto
// prints: 48 own 8
#include "own_malloc.h"
