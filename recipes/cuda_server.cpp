// An RPC server that is linked into a CUDA program, and starts when the program's device code is registered.
// A program may get several copies. All its state is in inline variables, so they act as one.

#define EXPORT static
#include "rpc_server.cpp"

#include <pthread.h>
#include <unistd.h>

// The CUDA runtime's functions return 0 on success.
extern "C" {
void __cudaRegisterVar(void **, char *, const char *, const char *, int, size_t, int, int);
void __cudaRegisterFatBinaryEnd(void **);
int cudaGetDeviceCount(int *);
int cudaGetDevice(int *);
int cudaSetDevice(int);
int cudaHostRegister(void *, size_t, unsigned);
int cudaHostGetDevicePointer(void **, void *, unsigned);
int cudaMemcpyToSymbol(const void *, const void *, size_t, size_t, int);
int cudaGetLastError();
const char *cudaGetErrorString(int);
}

namespace gpuroot {

constexpr uint32_t LANES = 32;
constexpr size_t PAGE = 4096;
constexpr unsigned MAPPED = 2;
constexpr int HOST_TO_DEVICE = 1;
constexpr unsigned BUSY_ROUNDS = 1000;
constexpr useconds_t IDLE_SLEEP = 500;

// One linked image on one device.
struct Channel {
  void *buffer;
  Channel *next;
};

// One linked image. Its address stands for the image's `__llvm_rpc_client`.
struct Image {
  Image *next;
};

inline Channel *channels;
inline Image *waiting;
inline bool runtime_is_ready, stopping;
inline pthread_t thread;
inline pid_t owner;

template <typename T> T *allocate(size_t size = sizeof(T), size_t alignment = alignof(T)) {
  void *memory = aligned_alloc(alignment, size);
  if (!memory) {
    fputs("error: no memory for the GPU's RPC server\n", stderr);
    abort();
  }
  return static_cast<T *>(__builtin_memset(memory, 0, size));
}

inline void *serve(void *) {
  for (unsigned idle = 0; !__atomic_load_n(&stopping, __ATOMIC_RELAXED);) {
    for (Channel *each = __atomic_load_n(&channels, __ATOMIC_ACQUIRE); each; each = each->next) {
      uint32_t unknown = 0;
      const int served = gpuroot_rpc_serve(each->buffer, LANES, &unknown);
      if (served < 0) {
        fprintf(stderr, "error: the GPU made a call with the unknown opcode %#x\n", unknown);
        abort();
      }
      if (served)
        idle = 0;
    }
    if (idle < BUSY_ROUNDS)
      ++idle;
    else
      usleep(IDLE_SLEEP);
  }
  return nullptr;
}

// The thread must be gone before a shared library's code is. A forked child never had it.
inline void stop() {
  __atomic_store_n(&stopping, true, __ATOMIC_RELAXED);
  if (owner == getpid() && !pthread_equal(thread, pthread_self()))
    pthread_join(thread, nullptr);
}

// The buffer is our own memory, so that it outlives `cudaDeviceReset` and the runtime's exit handlers.
inline int connect(Image *image, int device) {
  if (int error = cudaSetDevice(device))
    return error;
  const size_t size = (gpuroot_rpc_buffer_size(LANES) + PAGE - 1) / PAGE * PAGE;
  void *buffer = allocate<char>(size, PAGE), *on_device = nullptr;
  if (int error = cudaHostRegister(buffer, size, MAPPED))
    return error;
  if (int error = cudaHostGetDevicePointer(&on_device, buffer, 0))
    return error;
  char client[sizeof(rpc::Client)];
  gpuroot_rpc_client_init(client, on_device);
  if (int error = cudaMemcpyToSymbol(image, client, gpuroot_rpc_client_size(), 0, HOST_TO_DEVICE))
    return error;
  Channel *channel = allocate<Channel>();
  *channel = {buffer, channels};
  __atomic_store_n(&channels, channel, __ATOMIC_RELEASE);
  return 0;
}

// Without a driver or a device there is nothing to serve, and the program's own calls will say so.
inline void connect_waiting() {
  int count = 0, current = 0;
  if (!waiting || cudaGetDeviceCount(&count) || !count || cudaGetDevice(&current))
    return;
  for (; waiting; waiting = waiting->next)
    for (int device = 0; device < count; ++device)
      if (int error = connect(waiting, device))
        fprintf(stderr, "warning: GPU %d cannot call the host: %s\n", device, cudaGetErrorString(error));
  cudaSetDevice(current);
  cudaGetLastError();
  if (channels && !owner) {
    owner = getpid();
    if (pthread_create(&thread, nullptr, serve, nullptr)) {
      fputs("error: cannot start the GPU's RPC server\n", stderr);
      abort();
    }
    atexit(stop);
  }
}

// Clang registers at priority 101, but the static CUDA runtime sets itself up at 150.
[[gnu::constructor(151)]] static void after_the_runtime() {
  runtime_is_ready = true;
  connect_waiting();
}

} // namespace gpuroot

// Called in place of `__cudaRegisterFatBinaryEnd`.
extern "C" [[gnu::weak]] void __gpuroot_serve_fat_binary(void **handle) {
  using namespace gpuroot;
  Image *image = allocate<Image>();
  image->next = waiting;
  waiting = image;
  const char *name = "__llvm_rpc_client";
  __cudaRegisterVar(handle, reinterpret_cast<char *>(image), name, name, 0, gpuroot_rpc_client_size(), 0, 0);
  __cudaRegisterFatBinaryEnd(handle);
  if (runtime_is_ready)
    connect_waiting();
}
