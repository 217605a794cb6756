#pragma once

#include <gpuintrin.h>
#include <stdbool.h>

// From sm_70, NVIDIA's lanes advance independently. Before that, and on AMD, a lane that waits in a loop can keep the
// rest of its warp from running, so it must never wait for one of them.
static inline bool lanes_are_in_lockstep(void) {
#ifdef __NVPTX__
  return __nvvm_reflect("__CUDA_ARCH") < 700;
#else
  return true;
#endif
}
