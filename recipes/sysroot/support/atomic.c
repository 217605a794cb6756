// The atomic operations that the hardware lacks, under locks. Upstream's hang where the lanes of a warp are in lockstep.

#include "lanes.h"

#include <stddef.h>
#include <stdint.h>

enum { LOCKS = 1024 };
static unsigned locks[LOCKS];

static void copy(size_t size, void *to, const void *from) {
  for (size_t index = 0; index < size; index++)
    ((char *)to)[index] = ((const char *)from)[index];
}

static bool is_equal(size_t size, const void *one, const void *other) {
  size_t index = 0;
  while (index < size && ((const char *)one)[index] == ((const char *)other)[index])
    index++;
  return index == size;
}

// Inline code takes no lock for such an object, so these functions must not rely on one.
static bool is_lock_free(size_t size, const void *object) {
  return (size == 1 || size == 2 || size == 4 || size == 8) && (uintptr_t)object % size == 0;
}

// Every operation is this one. It reads the object into `old`, and then writes `next` if there is one, unless
// `expected` is there and differs. Any two of those three may be the same. Tells whether it found what was expected.
static bool update_locked(size_t size, void *object, void *old, const void *next, const void *expected) {
  unsigned *lock = &locks[(uintptr_t)object / 16 % LOCKS];
  while (__atomic_exchange_n(lock, 1, __ATOMIC_SEQ_CST))
    ;
  const bool is_expected = !expected || is_equal(size, object, expected);
  for (size_t index = 0; index < size; index++) {
    const char before = ((char *)object)[index];
    if (next && is_expected)
      ((char *)object)[index] = ((const char *)next)[index];
    if (old)
      ((char *)old)[index] = before;
  }
  __atomic_store_n(lock, 0, __ATOMIC_SEQ_CST);
  return is_expected;
}

#define UPDATE_AS(type)                                                                                                \
  if (size == sizeof(type)) {                                                                                          \
    type seen = 0, wanted = 0;                                                                                         \
    bool is_expected = true;                                                                                           \
    copy(next ? size : 0, &wanted, next);                                                                              \
    copy(expected ? size : 0, &seen, expected);                                                                        \
    if (expected)                                                                                                      \
      is_expected = __atomic_compare_exchange_n((type *)object, &seen, wanted, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST); \
    else if (next)                                                                                                     \
      seen = __atomic_exchange_n((type *)object, wanted, __ATOMIC_SEQ_CST);                                            \
    else                                                                                                               \
      seen = __atomic_load_n((type *)object, __ATOMIC_SEQ_CST);                                                        \
    return copy(old ? size : 0, old, &seen), is_expected;                                                              \
  }

// Lanes in lockstep take turns, so that none waits for a lock that another of them holds.
static bool update(size_t size, void *object, void *old, const void *next, const void *expected) {
  if (is_lock_free(size, object)) {
    UPDATE_AS(uint8_t) UPDATE_AS(uint16_t) UPDATE_AS(uint32_t) UPDATE_AS(uint64_t)
  }
  if (!lanes_are_in_lockstep())
    return update_locked(size, object, old, next, expected);
  const uint64_t lanes = __gpu_lane_mask();
  bool is_expected = false;
  for (uint64_t waiting = lanes; waiting; waiting &= waiting - 1) {
    if (__gpu_lane_id() == (uint32_t)__builtin_ctzll(waiting))
      is_expected = update_locked(size, object, old, next, expected);
    __gpu_sync_lane(lanes);
  }
  return is_expected;
}

// clang keeps the real names for its builtins.
#define DEFINE(result, name, ...) result name(__VA_ARGS__) __asm__("__atomic_" #name); result name(__VA_ARGS__)

bool ask_is_lock_free(size_t size, void *object) __asm__("__atomic_is_lock_free");
bool ask_is_lock_free(size_t size, void *object) { return is_lock_free(size, object); }

DEFINE(void, load, size_t size, void *object, void *old, int order) { update(size, object, old, NULL, NULL); }
DEFINE(void, store, size_t size, void *object, void *next, int order) { update(size, object, NULL, next, NULL); }
DEFINE(void, exchange, size_t size, void *object, void *next, void *old, int order) { update(size, object, old, next, NULL); }

DEFINE(bool, compare_exchange, size_t size, void *object, void *expected, void *next, int order, int failed) {
  return update(size, object, expected, next, expected);
}

#define DEFINE_FETCH(name, size, type, combined)                                                                       \
  DEFINE(type, fetch_##name##_##size, type *object, type value, int order) {                                           \
    type old = 0, next;                                                                                                \
    do                                                                                                                 \
      next = combined;                                                                                                 \
    while (!update(size, object, &old, &next, &old));                                                                  \
    return old;                                                                                                        \
  }

#define DEFINE_SIZED(size, type)                                                                                       \
  DEFINE(type, load_##size, type *object, int order) {                                                                 \
    type old;                                                                                                          \
    return update(size, object, &old, NULL, NULL), old;                                                                \
  }                                                                                                                    \
  DEFINE(void, store_##size, type *object, type next, int order) { update(size, object, NULL, &next, NULL); }          \
  DEFINE(type, exchange_##size, type *object, type next, int order) {                                                  \
    return update(size, object, &next, &next, NULL), next;                                                             \
  }                                                                                                                    \
  DEFINE(bool, compare_exchange_##size, type *object, type *expected, type next, int order, int failed) {              \
    return update(size, object, expected, &next, expected);                                                            \
  }                                                                                                                    \
  DEFINE_FETCH(add, size, type, old + value)                                                                           \
  DEFINE_FETCH(sub, size, type, old - value)                                                                           \
  DEFINE_FETCH(and, size, type, old & value)                                                                           \
  DEFINE_FETCH(nand, size, type, ~(old & value))                                                                       \
  DEFINE_FETCH(or, size, type, old | value)                                                                            \
  DEFINE_FETCH(xor, size, type, old ^ value)

DEFINE_SIZED(1, uint8_t)
DEFINE_SIZED(2, uint16_t)
DEFINE_SIZED(4, uint32_t)
DEFINE_SIZED(8, uint64_t)
DEFINE_SIZED(16, unsigned __int128)
