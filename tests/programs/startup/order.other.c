#include <stdio.h>

#define QUOTE(text) #text
#define TEXT(macro) QUOTE(macro)
#define PASTE(a, b) a##b
#define NAMED(start, name) PASTE(start, name)

[[gnu::constructor]] static void NAMED(start_, NAME)(void) { puts("up " TEXT(NAME)); }
[[gnu::destructor]] static void NAMED(stop_, NAME)(void) { puts("down " TEXT(NAME)); }
[[gnu::constructor(PRIORITY)]] static void start_ranked(void) { puts("up " TEXT(PRIORITY)); }
[[gnu::destructor(PRIORITY)]] static void stop_ranked(void) { puts("down " TEXT(PRIORITY)); }
