// --defsym gives a function a second name.
// build: -O2 -Wl,--defsym=checksum=checksum_portable
// with: defsym.other.c
// prints: 61
#include <stdio.h>

int checksum(void);
int main(void) { printf("%d\n", checksum()); }
