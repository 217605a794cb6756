// Names that differ by a number at their end stay apart when LLVM renames a declaration to make room.
// with: numbered_names.other.c
// prints: 1624
#include "numbered_names.h"

#include <stdio.h>

int main(void) { printf("%d\n", part() + sum()); }
