// The functions that are one call to the host. Upstream's hand it the device's address of a standard stream, cannot
// redirect one, and leave errno alone.

#include "host_call.h"
#include "src/__support/GPU/utils.h"
#include "stream.h"

#include <errno.h>
#include <fcntl.h>

namespace {

int fail(int error) { return errno = error, EOF; }

[[gnu::always_inline]] uint64_t send_bytes(host::Port &port, const void *data, size_t size) {
  port.send_n(data, size);
  return host::receive(port);
}

// The host answers first, so that it is known to be listening when this thread ends.
template <uint32_t opcode> [[noreturn]] void leave(int status) {
  host::converse<opcode>(
      [=](host::Port &port) { return host::send(port, 0), host::receive(port), host::send(port, status), 0; });
  LIBC_NAMESPACE::gpu::end_program();
}

} // namespace

extern "C" {

struct stream __gpuroot_standard_streams[] = {{HOST_STDIN, O_RDONLY}, {HOST_STDOUT, O_WRONLY}, {HOST_STDERR, O_WRONLY}};
FILE *stdin = FILE_OF(&__gpuroot_standard_streams[0]);
FILE *stdout = FILE_OF(&__gpuroot_standard_streams[1]);
FILE *stderr = FILE_OF(&__gpuroot_standard_streams[2]);

// C++ passes its address to __cxa_atexit.
[[gnu::weak]] char __dso_handle;

FILE *__gpuroot_host_open(const char *path, const char *mode) {
  return reinterpret_cast<FILE *>(host::converse<LIBC_OPEN_FILE>([=](host::Port &port) {
    uint64_t letters = 0;
    for (int index = 0; index < 7 && mode[index]; ++index)
      letters |= uint64_t{static_cast<unsigned char>(mode[index])} << 8 * index;
    return host::send_text(port, path), host::send(port, letters), host::receive(port);
  }));
}

int __gpuroot_host_close(FILE *file) { return host::call<LIBC_CLOSE_FILE>(reinterpret_cast<uintptr_t>(file)); }

int __gpuroot_host_flush(uintptr_t host) { return host::call<LIBC_FFLUSH>(host); }

int __gpuroot_host_remove(const char *path) {
  return host::converse<LIBC_REMOVE>(
      [=](host::Port &port) { return host::send_text(port, path), host::receive(port); });
}

int __gpuroot_host_rename(const char *from, const char *to) {
  return host::converse<LIBC_RENAME>(
      [=](host::Port &port) { return host::send_text(port, from), host::send_text(port, to), host::receive(port); });
}

int system(const char *command) noexcept {
  int status = host::converse<LIBC_SYSTEM>(
      [=](host::Port &port) { return host::send_text(port, command ? command : "exit"), host::receive(port); });
  return command ? status : status == 0;
}

// A program that can set a handler gets the version in signal.c.
[[gnu::weak]] void __gpuroot_before_abort() {}

[[noreturn]] void abort() noexcept {
  __gpuroot_before_abort();
  leave<LIBC_ABORT>(0);
}

[[noreturn]] void _Exit(int status) noexcept { leave<LIBC_EXIT>(status); }

size_t __gpuroot_write(FILE *file, const void *data, size_t size) {
  const uintptr_t handle = host_of(file);
  const auto talk = [=](host::Port &port) { return send_bytes(port, data, size); };
  size_t written = 0;
  if (handle == HOST_STDOUT)
    written = host::converse<LIBC_WRITE_TO_STDOUT>(talk);
  else if (handle == HOST_STDERR)
    written = host::converse<LIBC_WRITE_TO_STDERR>(talk);
  else if (handle > HOST_STDERR)
    written =
        host::converse<LIBC_WRITE_TO_STREAM>([=](host::Port &port) { return host::send(port, handle), talk(port); });
  if (written == size && finish_write(file))
    return size;
  errno = handle <= HOST_STDIN || (is_ours(file) && stream_of(file)->access == O_RDONLY) ? EBADF : EIO;
  return written == size ? 0 : written;
}

size_t __gpuroot_read(FILE *file, void *data, size_t size) {
  const uintptr_t handle = host_of(file);
  if (handle == HOST_NONE)
    return errno = EBADF, 0;
  size_t got = host::converse<LIBC_READ_FROM_STREAM>([=](host::Port &port) {
    return host::send(port, size, handle), host::receive_bytes(port, data), host::receive(port);
  });
  if (got < size && ferror(file))
    errno = is_ours(file) && stream_of(file)->access == O_WRONLY ? EBADF : EIO;
  return got;
}

size_t __gpuroot_host_gets(FILE *file, char *line, int size) {
  return host::converse<LIBC_READ_FGETS>(
      [=](host::Port &port) { return host::send(port, size, host_of(file)), host::receive_bytes(port, line); });
}

[[gnu::always_inline]] static int put_line(const char *text) {
  size_t size = host::length_of(text);
  auto talk = [=](host::Port &port) { return send_bytes(port, text, size); };
  return host::converse<LIBC_WRITE_TO_STDOUT_NEWLINE>(talk) > size ? 0 : EOF;
}

int __gpuroot_host_puts(const char *text) { return put_line(text); }
[[gnu::weak]] int __gpuroot_puts(const char *text) { return put_line(text); }
int puts(const char *text) noexcept { return __gpuroot_puts(text); }

size_t fwrite(const void *data, size_t size, size_t count, FILE *file) noexcept {
  return size && count ? __gpuroot_write(file, data, size * count) / size : 0;
}

int fputs(const char *text, FILE *file) noexcept {
  size_t size = host::length_of(text);
  return __gpuroot_write(file, text, size) == size ? 0 : EOF;
}

int fputc(int character, FILE *file) noexcept {
  unsigned char byte = character;
  return __gpuroot_write(file, &byte, 1) ? byte : EOF;
}

int putc(int character, FILE *file) noexcept { return fputc(character, file); }
int putchar(int character) noexcept { return fputc(character, stdout); }

size_t fread(void *data, size_t size, size_t count, FILE *file) noexcept {
  return size && count ? __gpuroot_read(file, data, size * count) / size : 0;
}

int fgetc(FILE *file) noexcept {
  unsigned char byte;
  return __gpuroot_read(file, &byte, 1) ? byte : EOF;
}

int getc(FILE *file) noexcept { return fgetc(file); }
int getchar() noexcept { return fgetc(stdin); }
int ungetc(int character, FILE *file) noexcept { return host::call<LIBC_UNGETC>(character, host_of(file)); }

void clearerr(FILE *file) noexcept { host::call<LIBC_CLEARERR>(host_of(file)); }
int feof(FILE *file) noexcept { return host::call<LIBC_FEOF>(host_of(file)); }
int ferror(FILE *file) noexcept { return host_of(file) == HOST_NONE || host::call<LIBC_FERROR>(host_of(file)); }
int fflush(FILE *file) noexcept { return __gpuroot_host_flush(host_of(file)) ? fail(EIO) : 0; }

long ftell(FILE *file) noexcept {
  long position = host::call<LIBC_FTELL>(host_of(file));
  return position < 0 ? fail(ESPIPE) : position;
}

int fseek(FILE *file, long offset, int whence) noexcept {
  return host::call<LIBC_FSEEK>(host_of(file), offset, whence) ? fail(ftell(file) < 0 ? ESPIPE : EINVAL) : 0;
}
}
