// What musl's sources expect of their own headers. They are compiled against the sysroot's.

#pragma once

#include <complex.h>
#include <errno.h>
#include <math.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#define hidden __attribute__((visibility("hidden")))
#define NL_ARGMAX 9

// The functions that musl defines as `__name_l` get their public names at once, so no alias is needed.
#define weak_alias(original, alias)
#define PUBLIC(name) __typeof(name##_l) __##name##_l __asm__(#name "_l");
PUBLIC(iswalnum) PUBLIC(iswalpha) PUBLIC(iswblank) PUBLIC(iswcntrl) PUBLIC(iswctype) PUBLIC(iswdigit) PUBLIC(iswgraph)
PUBLIC(iswlower) PUBLIC(iswprint) PUBLIC(iswpunct) PUBLIC(iswspace) PUBLIC(iswupper) PUBLIC(iswxdigit)
PUBLIC(towctrans) PUBLIC(towlower) PUBLIC(towupper) PUBLIC(wctrans) PUBLIC(wctype)
PUBLIC(strcoll) PUBLIC(strerror) PUBLIC(wcscoll) PUBLIC(wcsxfrm)
#undef PUBLIC

// With a label, a call stays a call. Clang would otherwise make it an intrinsic that no back end can select.
#define PLAIN(name) __typeof(name) name __asm__(#name); __typeof(name##f) name##f __asm__(#name "f");
PLAIN(acos) PLAIN(asin) PLAIN(atan) PLAIN(atan2) PLAIN(cos) PLAIN(cosh) PLAIN(exp) PLAIN(log) PLAIN(sin) PLAIN(sinh)
PLAIN(tan) PLAIN(tanh)
#undef PLAIN
