// A kernel that is machine code sets nothing up, so errno moves to where it needs no setting up.
// only: nvptx
// with: errno_beside_machine_code.other.c -fno-lto
// run: --threads 64 --blocks 2
// prints: 0 wrong
#include "errno.c"
