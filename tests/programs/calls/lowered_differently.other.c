#include "lowered_differently.h"

struct span make_span(void) { return (struct span){3, 4}; }
struct tagged make_tagged(void) { return (struct tagged){2.5, 'x'}; }
union word make_word(void) { return (union word){.whole = 77}; }
struct derived make_derived(void) { return (struct derived){100, 200, 300}; }

long add(struct tagged tagged, int one, union word word, struct derived derived, int other) {
  return 2 * tagged.value + tagged.tag + one + word.whole + derived.y + derived.z + other;
}

_Bool is_positive(int x) { return x > 0; }
unsigned char largest_byte(void) { return 255; }
signed char least_byte(void) { return -128; }
