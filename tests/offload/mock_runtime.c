// Stands in for libomptarget, cudart and the HIP runtime, and prints what is registered. It runs no device code.
#include <stdio.h>
#include <string.h>

struct entry {
  char header[24];
  const char *name;
  char rest[24];
};

struct image {
  const char *begin, *end;
  const struct entry *first, *last;
};

struct library {
  int count;
  const struct image *images;
  const struct entry *first, *last;
};

struct wrapper {
  unsigned magic, version;
  const unsigned char *bundle;
};

void __tgt_register_lib(const struct library *library) {
  int elf = 0;
  for (int index = 0; index < library->count; index++) elf += !memcmp(library->images[index].begin, "\177ELF", 4);
  printf("%d images, %d entries\n", elf, (int)(library->last - library->first));
}
void __tgt_unregister_lib(void) { puts("unregistered"); }
int __tgt_target_kernel(void) { return 1; }

// As the driver, it has two GPUs, of which the second is in use, and prints the limits that are set.
int cuDeviceGetCount(int *count) { return *count = 2, 0; }
int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *is_active) { return *is_active = device, 0; }
int cuDevicePrimaryCtxRetain(void **context, int device) { return printf("GPU %d\n", device), 0; }
int cuDevicePrimaryCtxRelease_v2(void) { return 0; }
int cuCtxPushCurrent_v2(void) { return 0; }
int cuCtxPopCurrent_v2(void) { return 0; }
int cuCtxGetLimit(size_t *bytes, int limit) { return *bytes = limit ? 8 << 20 : 1024, 0; }
int cuCtxSetLimit(int limit, size_t bytes) { return printf("%s %zuK\n", limit ? "heap" : "stack", bytes >> 10), 0; }

#define RUNTIME(prefix) \
  void *prefix##RegisterFatBinary(const struct wrapper *wrapper) { \
    printf("bundle %x %x\n", wrapper->magic, *(const unsigned *)wrapper->bundle); \
    return (void *)wrapper; \
  } \
  void prefix##RegisterFunction(void *handle, void *stub, const char *name) { printf("kernel %s\n", name); } \
  void prefix##RegisterVar(void *handle, void *shadow, void *device, const char *name, int external, size_t size, \
                           int constant) { \
    printf("%s %s %zu\n", constant ? "constant" : "variable", name, size); \
  } \
  void prefix##RegisterFatBinaryEnd(void) { puts("end"); } \
  void prefix##UnregisterFatBinary(void) { puts("unregistered"); } \
  void prefix##RegisterManagedVar(void) {} \
  void prefix##RegisterSurface(void) {} \
  void prefix##RegisterTexture(void) {} \
  void prefix##PopCallConfiguration(void) {}

RUNTIME(__cuda)
RUNTIME(__hip)
void cudaLaunchKernel(void) {}
void hipLaunchKernel(void) {}
