// Names that differ by a number at their end stay apart when LLVM renames a declaration to make room.
// with: numbered_names.other.c -O0
// prints: 624
#include <stdio.h>

int part(void);

int main(void) { printf("%d\n", part()); }
