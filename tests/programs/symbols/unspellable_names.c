// External names with dots, dashes and accents link, and stay apart.
// only: nvptx amdgpu
// with: unspellable_names.other.c
// prints: 10 200 3000 3210
#include "unspellable_names.h"
#include <stdio.h>

int main(void) { printf("%d %d %d %d\n", with_dot, with_dash, année, sum()); }
