// A constant holds the distance from itself to another symbol.
// with: address_difference.other.ll
// prints: nearby
#include <stdint.h>
#include <stdio.h>

extern const int64_t offset_to_text;
const int64_t *volatile slot = &offset_to_text;

int main(void) { puts((const char *)((uintptr_t)slot + (uintptr_t)*slot)); }
