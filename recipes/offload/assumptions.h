// The constants that carry -fopenmp-target-debug and -fopenmp-assume-* to the device runtime.
// clang leaves them out when it is told to do without the vendors' libraries.

#pragma clang system_header
#ifdef __cplusplus
extern "C" {
#endif
#pragma omp begin declare target device_type(nohost)

#define __GPUROOT_FLAG(name) \
  __attribute__((weak, visibility("hidden"))) extern const unsigned __omp_rtl_##name = __gpuroot_##name;
#ifdef __gpuroot_debug_kind
__GPUROOT_FLAG(debug_kind)
#endif
#ifdef __gpuroot_assume_teams_oversubscription
__GPUROOT_FLAG(assume_teams_oversubscription)
#endif
#ifdef __gpuroot_assume_threads_oversubscription
__GPUROOT_FLAG(assume_threads_oversubscription)
#endif
#ifdef __gpuroot_assume_no_thread_state
__GPUROOT_FLAG(assume_no_thread_state)
#endif
#ifdef __gpuroot_assume_no_nested_parallelism
__GPUROOT_FLAG(assume_no_nested_parallelism)
#endif

#pragma omp end declare target
#ifdef __cplusplus
}
#endif
