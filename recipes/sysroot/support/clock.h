#pragma once

#include <stdint.h>
#include <time.h>

__BEGIN_C_DECLS

// What `__gpuroot_clock_offset` gives if the host does not tell the time.
#define UNKNOWN_OFFSET INT64_MIN

// The GPU's own clock, in nanoseconds.
int64_t __gpuroot_clock(void);
// What to add to it for the time since 1970.
int64_t __gpuroot_clock_offset(void);

__END_C_DECLS
