// Variables that upstream defines in files which cannot share a unit, or leaves to the linker.

#include "hdr/types/FILE.h"

// A standard stream is known by its address alone. The RPC client keeps a tag in the low bits.
alignas(8) static char input, output, errors;

extern "C" {
FILE *stdin = reinterpret_cast<FILE *>(&input);
FILE *stdout = reinterpret_cast<FILE *>(&output);
FILE *stderr = reinterpret_cast<FILE *>(&errors);

// C++ passes its address to __cxa_atexit.
[[gnu::weak]] void *__dso_handle;
}
