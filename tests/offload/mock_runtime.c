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
