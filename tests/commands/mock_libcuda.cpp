// A mock of the CUDA driver for the loader's tests. It runs no GPU code.
//
// It looks names and sizes up in the real image. In place of the image's kernels it follows the steps of libc's
// start-up code, and then does what the program's first argument says, as a real client of the RPC server.

#include "shared/rpc.h"
#include "shared/rpc_opcodes.h"

#include <dirent.h>
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

namespace {

enum Status {
  OK = 0,
  INVALID_VALUE = 1,
  OUT_OF_MEMORY = 2,
  NO_DEVICE = 100,
  INVALID_IMAGE = 200,
  NO_BINARY_FOR_GPU = 209,
  NOT_FOUND = 500,
  ILLEGAL_ADDRESS = 700,
  HARDWARE_STACK_ERROR = 714
};

int setting(const char *variable, int usual) {
  const char *text = getenv(variable);
  return text ? atoi(text) : usual;
}

int sm() { return setting("MOCK_SM", 90); }

const char *image;
size_t limits[3];
alignas(rpc::Client) char client[4096];
const char **init_array[2], **fini_array[2];
struct {
  const char *kernel;
  unsigned blocks, threads;
  int argc, *status;
  char **argv, **envp;
} launch;

constexpr size_t MEMORY = 24ul << 30, PROCESSORS = 84, THREADS_EACH = 1536;

// Processes that share the folder MOCK_LEDGER share the GPU. Each reservation is a file, which its owner keeps locked.
size_t free_memory() {
  size_t left = MEMORY;
  DIR *ledger = getenv("MOCK_LEDGER") ? opendir(getenv("MOCK_LEDGER")) : nullptr;
  for (dirent *entry; ledger && (entry = readdir(ledger));) {
    const int file = openat(dirfd(ledger), entry->d_name, O_RDONLY);
    if (flock(file, LOCK_SH | LOCK_NB))
      left -= strtoul(entry->d_name, nullptr, 10);
    close(file);
  }
  if (ledger)
    closedir(ledger);
  return left;
}

bool reserve(size_t bytes) {
  if (bytes > free_memory())
    return false;
  if (const char *ledger = getenv("MOCK_LEDGER")) {
    char path[4096];
    snprintf(path, sizeof path, "%s/%zu.%d", ledger, bytes, getpid());
    flock(creat(path, 0600), LOCK_EX);
    usleep(20000);
  }
  return true;
}

const Elf64_Sym *find_symbol(const char *name) {
  auto *header = reinterpret_cast<const Elf64_Ehdr *>(image);
  auto *sections = reinterpret_cast<const Elf64_Shdr *>(image + header->e_shoff);
  for (auto *table = sections; table < sections + header->e_shnum; ++table) {
    auto *symbols = reinterpret_cast<const Elf64_Sym *>(image + table->sh_offset);
    for (size_t i = 0; table->sh_type == SHT_SYMTAB && i < table->sh_size / sizeof *symbols; ++i)
      if (symbols[i].st_shndx && ELF64_ST_BIND(symbols[i].st_info) != STB_LOCAL &&
          !strcmp(image + sections[table->sh_link].sh_offset + symbols[i].st_name, name))
        return &symbols[i];
  }
  return nullptr;
}

// Opens the next port as lane 0 of a warp of 32; on the host, Client::open takes a warp to be one lane wide.
rpc::Client::Port open_port(uint32_t opcode) {
  static uint32_t index;
  auto &process = *reinterpret_cast<rpc::Process<false> *>(client);
  index = (index + 1001) % process.port_count;
  process.header[index] = {1, opcode};
  return rpc::Client::Port(process, 1, 32, index, process.load_outbox(1, index));
}

uint64_t receive(rpc::Client::Port &port) {
  uint64_t value;
  port.recv([&](rpc::Buffer *buffer, uint32_t) { value = buffer->data[0]; });
  return value;
}

void send(rpc::Client::Port &port, uint64_t first, uint64_t second = 0) {
  port.send([&](rpc::Buffer *buffer, uint32_t) { *buffer = {{first, second}}; });
}

template <size_t count> void print(const char *const (&texts)[count]) {
  for (const char *text : texts) {
    auto port = open_port(LIBC_WRITE_TO_STDOUT);
    port.send_n(text, strlen(text));
    receive(port);
  }
}

void show() {
  char line[128];
  snprintf(line, sizeof line, "grid %u x %u, stack %zu, heap %zu\n", launch.blocks, launch.threads, limits[0], limits[2]);
  print({line});
  for (char **argument = launch.argv; *argument; ++argument)
    print({"[", *argument, "]"});
  print({"\n"});
  for (char **variable = launch.envp; *variable; ++variable)
    if (!strncmp(*variable, "COLOUR=", 7))
      print({*variable, "\n"});
  *launch.status |= launch.argc;
}

constexpr uint64_t STDIN = 1;

void copy() {
  char text[32];
  void *destination;
  uint64_t size;
  auto reading = open_port(LIBC_READ_FROM_STREAM);
  send(reading, sizeof text, STDIN);
  reading.recv_n(&destination, &size, [&](uint64_t) { return text; });
  receive(reading);

  auto opening = open_port(LIBC_OPEN_FILE);
  opening.send_n("copy.txt", sizeof "copy.txt");
  send(opening, 'w');
  const uint64_t file = receive(opening);

  // The file stays open: leaving must flush it.
  auto writing = open_port(LIBC_WRITE_TO_STREAM);
  send(writing, file);
  writing.send_n(text, size);
  const struct {
    int written;
    double seconds;
  } arguments = {static_cast<int>(receive(writing)), 1.5};

  const char format[] = "copied %d bytes in %.3f s\n";
  auto formatting = open_port(LIBC_PRINTF_TO_STDOUT);
  formatting.send_n(format, sizeof format);
  formatting.send_n(&arguments, receive(formatting));
  receive(formatting);
}

Status run_main() {
  const char *action = launch.argv[1];
  // One warp starts to read, and another goes on to the next action.
  if (action && !strcmp(action, "read")) {
    auto reading = open_port(LIBC_READ_FROM_STREAM);
    send(reading, 1, STDIN);
    usleep(100000);
    action = launch.argv[2];
  }
  if (!action) {
    return OK;
  } else if (!strcmp(action, "show")) {
    show();
  } else if (!strcmp(action, "copy")) {
    copy();
  } else if (!strcmp(action, "exit")) {
    print({"leaving"});
    auto port = open_port(LIBC_EXIT);
    send(port, 0);
    receive(port);
    send(port, 42);
  } else if (!strcmp(action, "fault")) {
    auto port = open_port(LIBC_WRITE_TO_STREAM);
    send(port, 0);
    return ILLEGAL_ADDRESS;
  } else if (!strcmp(action, "overflow")) {
    return HARDWARE_STACK_ERROR;
  } else if (!strcmp(action, "wait")) {
    fputs("waiting\n", stderr);
    pause();
  } else if (!strcmp(action, "unknown")) {
    auto port = open_port(0x1234);
    send(port, 0);
    receive(port);
  }
  return OK;
}

// A constructor or destructor "runs" by printing the priority in the name of its global.
const char *priority(const char *name) { return strrchr(name, '_') + 1; }

template <typename Place, typename Value> Status answer(Place *place, Value value) {
  *place = value;
  return OK;
}

void *dirty_memory(size_t size) { return memset(malloc(size), 0xA5, size); }

} // namespace

extern "C" {

Status cuInit(unsigned) {
  const char *visible = getenv("CUDA_VISIBLE_DEVICES");
  return visible && !*visible ? NO_DEVICE : OK;
}

Status cuDeviceGetAttribute(int *value, int attribute, int) {
  const int attributes[][2] = {{16, PROCESSORS}, {39, THREADS_EACH}, {75, sm() / 10}, {76, sm() % 10}};
  for (auto [known, its_value] : attributes)
    if (known == attribute)
      return answer(value, its_value);
  return INVALID_VALUE;
}

Status cuGetErrorString(Status, const char **text) { return answer(text, "mock failure"); }
Status cuDriverGetVersion(int *version) { return answer(version, setting("MOCK_DRIVER", 13000)); }
Status cuDeviceGetName(char *name, int size, int) { return snprintf(name, size, "Mock GPU"), OK; }
Status cuDeviceGet(int *device, int) { return answer(device, 0); }
Status cuDevicePrimaryCtxRetain(void **context, int) { return answer(context, &limits); }
Status cuCtxSetCurrent(void *context) { return context == &limits ? OK : INVALID_VALUE; }
Status cuMemGetInfo_v2(size_t *free, size_t *total) { return *total = MEMORY, answer(free, free_memory()); }
Status cuMemAlloc_v2(void **memory, size_t size) { return size ? answer(memory, dirty_memory(size)) : INVALID_VALUE; }
Status cuMemAllocHost_v2(void **memory, size_t size) { return cuMemAlloc_v2(memory, size); }
Status cuMemcpyHtoD_v2(void *to, const void *from, size_t size) { return memcpy(to, from, size), OK; }
Status cuMemcpyDtoH_v2(void *to, const void *from, size_t size) { return memcpy(to, from, size), OK; }

Status cuCtxSetLimit(int limit, size_t value) {
  if (launch.kernel)
    return INVALID_VALUE;
  return reserve(limit == 0 ? value * PROCESSORS * THREADS_EACH : value) ? answer(&limits[limit], value) : OUT_OF_MEMORY;
}

Status cuModuleLoadData(const char **module, const char *bytes) {
  auto *header = reinterpret_cast<const Elf64_Ehdr *>(bytes);
  if (header->e_ident[EI_ABIVERSION] >= 8 && setting("MOCK_DRIVER", 13000) < 12080)
    return INVALID_IMAGE;
  const int built = header->e_flags >> (header->e_ident[EI_ABIVERSION] < 8 ? 0 : 8) & 0xff;
  return built / 10 == sm() / 10 && built <= sm() ? answer(module, image = bytes) : NO_BINARY_FOR_GPU;
}

Status cuModuleGetFunction(const char **function, void *, const char *name) {
  return find_symbol(name) ? answer(function, strdup(name)) : NOT_FOUND;
}

Status cuModuleGetGlobal_v2(void **address, size_t *size, void *, const char *name) {
  const Elf64_Sym *symbol = find_symbol(name);
  if (!symbol)
    return NOT_FOUND;
  *size = symbol->st_size;
  if (!strcmp(name, "__llvm_rpc_client"))
    return answer(address, client);
  if (strstr(name, "_array_object_"))
    return answer(static_cast<char **>(*address = malloc(sizeof(char *))), strdup(name));
  return answer(address, &(strstr(name, "init") ? init_array : fini_array)[strstr(name, "_end") != nullptr]);
}

Status cuLaunchKernel(const char *kernel, unsigned blocks, unsigned, unsigned, unsigned threads, unsigned, unsigned,
                      unsigned, void *, void **arguments, void **) {
  launch = {kernel, blocks, threads};
  if (!strcmp(kernel, "_start")) {
    launch.argc = *static_cast<int *>(arguments[0]);
    launch.argv = *static_cast<char ***>(arguments[1]);
    launch.envp = *static_cast<char ***>(arguments[2]);
    launch.status = *static_cast<int **>(arguments[3]);
    return OK;
  }
  return blocks * threads == 1 ? OK : INVALID_VALUE;
}

Status cuCtxSynchronize() {
  if (!strcmp(launch.kernel, "_start"))
    return run_main();
  if (!strcmp(launch.kernel, "_begin"))
    for (const char **entry = init_array[0]; entry != init_array[1]; ++entry)
      print({"constructor ", priority(*entry), "\n"});
  else
    for (const char **entry = fini_array[1]; entry != fini_array[0]; --entry)
      print({"destructor ", priority(entry[-1]), "\n"});
  return OK;
}
}
