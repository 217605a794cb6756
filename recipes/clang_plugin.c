// Turns on two flags of clang's description of NVPTX, `TLSSupported` and `VLASupported`. The back end has
// variable-length arrays, and gpuroot's linker supplies `thread_local`.
//
// No option sets the flags, and clang's headers cannot be had for every release. So this plugin puts itself in the place
// of the virtual `TargetInfo::adjust`, which clang calls on a new target, and finds the flags behind the target's triple.
// Where anything looks other than expected it changes nothing, and clang refuses such code as it would anyway.

#include <stdint.h>

typedef void Adjust(void *target, void *diagnostics, void *language, const void *host);
[[gnu::weak]] Adjust adjust __asm__("_ZN5clang10TargetInfo6adjustERNS_17DiagnosticsEngineERNS_11LangOptionsEPKS0_");

// An `llvm::Triple`, and the members of `TargetInfo` that follow it.
struct flags {
  const char *triple;
  uint64_t length, capacity, unused;
  uint32_t parts[6];
  uint8_t has_tail_calls, is_big_endian, has_thread_locals, has_variable_arrays, lacks_assembly_variants;
};

struct segment {
  uint32_t type, flags;
  uint64_t offset, address, physical, file_size, size, alignment;
};

struct library {
  uintptr_t base;
  const char *name;
  const struct segment *segments;
  uint16_t count;
};

enum { READ_ONLY_AFTER_LOADING = 0x6474e552, READ = 1, WRITE = 2, FURTHEST_WORD = 64 };

int dl_iterate_phdr(int (*)(const struct library *, uint64_t, void *), void *);
int getpagesize(void);
int mprotect(void *, uint64_t, int);
int strcmp(const char *, const char *);

static void adjust_and_allow(void *target, void *diagnostics, void *language, const void *host) {
  static const char TRIPLE[] = "nvptx64-nvidia-cuda";
  adjust(target, diagnostics, language, host);
  for (int word = 0; word < FURTHEST_WORD; word++) {
    struct flags *flags = (struct flags *)((uint64_t *)target + word);
    if (flags->length != sizeof TRIPLE - 1 || flags->capacity < flags->length || strcmp(flags->triple, TRIPLE))
      continue;
    if (!flags->is_big_endian && !flags->has_thread_locals && flags->lacks_assembly_variants == 1)
      flags->has_thread_locals = flags->has_variable_arrays = true;
    return;
  }
}

// The tables of virtual functions are in the part of a library that is read-only once it is loaded.
static void replace_in(uintptr_t start, uintptr_t end) {
  const uintptr_t page = getpagesize(), first = start & -page, size = (end & -page) - first;
  if (mprotect((void *)first, size, READ | WRITE))
    return;
  for (Adjust **slot = (Adjust **)((start + 7) & -8ul); (uintptr_t)(slot + 1) <= end; slot++)
    if (*slot == adjust)
      *slot = adjust_and_allow;
  mprotect((void *)first, size, READ);
}

static int visit(const struct library *library, uint64_t, void *) {
  const uintptr_t wanted = (uintptr_t)adjust - library->base;
  const struct segment *tables = nullptr;
  bool is_clang = false;
  for (const struct segment *each = library->segments; each < library->segments + library->count; each++) {
    is_clang |= wanted - each->address < each->size;
    tables = each->type == READ_ONLY_AFTER_LOADING ? each : tables;
  }
  if (is_clang && tables)
    replace_in(library->base + tables->address, library->base + tables->address + tables->size);
  return is_clang;
}

[[gnu::constructor]] static void start(void) {
  if (adjust)
    dl_iterate_phdr(visit, nullptr);
}
