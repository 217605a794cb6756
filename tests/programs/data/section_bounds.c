// __start_ and __stop_ enclose what all files put in a section, in link order.
// with: section_bounds.second.c
// with: section_bounds.third.c
// prints: 7
// prints: 80
// prints: 900
#include <stdio.h>

[[gnu::used, gnu::retain, gnu::section("registry")]] static const long entry = 7;
extern const long __start_registry[], __stop_registry[];

int main(void) {
  for (const long *at = __start_registry; at < __stop_registry; at++) printf("%ld\n", *at);
}
