// The clocks. These stay inlinable, so that code which reads only the monotonic one needs no host.

#include "clock.h"
#include "src/__support/time/clock_gettime.h"

#include <errno.h>
#include <sys/time.h>

static constexpr int64_t SECOND = 1000000000;

[[gnu::always_inline]] static int read_clock(clockid_t clock, timespec *time) {
  int64_t offset = clock == CLOCK_MONOTONIC ? 0 : clock == CLOCK_REALTIME ? __gpuroot_clock_offset() : UNKNOWN_OFFSET;
  if (offset == UNKNOWN_OFFSET)
    return errno = EINVAL, -1;
  const uint64_t now = __gpuroot_clock() + offset;
  *time = {static_cast<time_t>(now / SECOND), static_cast<long>(now % SECOND)};
  return 0;
}

extern "C" {

int64_t __gpuroot_clock() {
  timespec time;
  LIBC_NAMESPACE::internal::clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec * SECOND + time.tv_nsec;
}

int clock_gettime(clockid_t clock, timespec *time) noexcept { return read_clock(clock, time); }

int timespec_get(timespec *time, int base) noexcept {
  return read_clock(base == TIME_UTC ? CLOCK_REALTIME : base == TIME_MONOTONIC ? CLOCK_MONOTONIC : -1, time) ? 0 : base;
}

time_t time(time_t *copy) noexcept {
  timespec now = {-1};
  read_clock(CLOCK_REALTIME, &now);
  return copy ? *copy = now.tv_sec : now.tv_sec;
}

int gettimeofday(timeval *time, void *) noexcept {
  timespec now;
  if (read_clock(CLOCK_REALTIME, &now))
    return -1;
  if (time)
    *time = {now.tv_sec, static_cast<suseconds_t>(now.tv_nsec / 1000)};
  return 0;
}

// Local time is UTC.
time_t timegm(tm *moment) noexcept { return mktime(moment); }
}
