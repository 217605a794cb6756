// wprintf and wscanf: musl's, over a stream or a wide string in place of its own FILE.

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <wchar.h>

#include "stdio_impl.h"
#include "variadic.h"

struct wide_io {
  // Null for a string.
  FILE *file;
  wchar_t *next, *end;
  unsigned flags;
  // Output waits here, so that a short line is one write.
  char pending[128];
  unsigned count;
};

static void flush_wide(struct wide_io *io) {
  if (fwrite(io->pending, 1, io->count, io->file) != io->count)
    io->flags |= F_ERR;
  io->count = 0;
}

static void put_wide(wchar_t character, struct wide_io *io) {
  int size = -1;
  if (io->file && (size = wctomb(io->pending + io->count, character)) > 0)
    io->count += size;
  else if (!io->file && io->next < io->end)
    *io->next++ = character;
  else
    io->flags |= F_ERR;
  if (io->count + MB_LEN_MAX > sizeof io->pending)
    flush_wide(io);
}

// musl has the narrow functions convert numbers.
static int put_narrow(struct wide_io *io, const char *format, ...) {
  char small[64], *text = small;
  va_list list, again;
  va_start(list, format);
  va_copy(again, list);
  int length = vsnprintf(small, sizeof small, format, list);
  if (length >= (int)sizeof small)
    length = vasprintf(&text, format, again);
  va_end(again);
  va_end(list);
  for (int index = 0; index < length; index++)
    put_wide(text[index], io);
  if (length < 0)
    io->flags |= F_ERR;
  if (text != small)
    free(text);
  return length;
}

static int get_wide(struct wide_io *io) { return io->file ? fgetwc(io->file) : *io->next ? *io->next++ : WEOF; }

static void unget_wide(int character, struct wide_io *io) {
  if (io->file)
    ungetwc(character, io->file);
  else if (character != WEOF)
    io->next--;
}

// The format ends by storing how much it took.
static int get_narrow(struct wide_io *io, const char *format, void *first, off_t *taken) {
  if (io->file)
    return fscanf(io->file, format, first, taken);
  size_t length = 0;
  for (wchar_t c; (c = io->next[length]) && c < 128 && (isalnum(c) || strchr("+-._()", c));)
    length++;
  // One more character tells a bad number from the end of the input.
  char *text = malloc(length + sizeof "?");
  if (!text)
    return EOF;
  for (size_t index = 0; index < length; index++)
    text[index] = io->next[index];
  strcpy(text + length, "?");
  int result = sscanf(text, format, first, taken);
  free(text);
  io->next += *taken;
  return result;
}

#define FILE struct wide_io
#define fwide(io, mode) ((io)->file ? fwide((io)->file, mode) : 0)
#define fputwc put_wide
#define fprintf put_narrow
#define getwc get_wide
#define ungetwc unget_wide
#define fscanf get_narrow
#define vfwprintf __gpuroot_wide_print
#define vfwscanf __gpuroot_wide_scan
#include "musl/src/stdio/vfwprintf.c"
#include "musl/src/stdio/vfwscanf.c"
#undef FILE
#undef fwide
#undef fputwc
#undef fprintf
#undef getwc
#undef ungetwc
#undef fscanf
#undef vfwprintf
#undef vfwscanf

static int print_to_file(FILE *file, const wchar_t *format, va_list list) {
  struct wide_io io = {file};
  int length = __gpuroot_wide_print(&io, format, list);
  flush_wide(&io);
  return io.flags & F_ERR ? -1 : length;
}

static int print_to_text(wchar_t *text, size_t size, const wchar_t *format, va_list list) {
  if (size == 0)
    return -1;
  struct wide_io io = {NULL, text, text + (size < INT_MAX ? size : INT_MAX) - 1};
  int length = __gpuroot_wide_print(&io, format, list);
  *io.next = 0;
  return length;
}

static int scan(FILE *file, const wchar_t *text, const wchar_t *format, va_list list) {
  return __gpuroot_wide_scan(&(struct wide_io){file, (wchar_t *)text}, format, list);
}

DEFINE_PAIR(wprintf, print_to_file(stdout, format, list), const wchar_t *format)
DEFINE_PAIR(fwprintf, print_to_file(file, format, list), FILE *file, const wchar_t *format)
DEFINE_PAIR(swprintf, print_to_text(text, size, format, list), wchar_t *text, size_t size, const wchar_t *format)
DEFINE_PAIR(wscanf, scan(stdin, NULL, format, list), const wchar_t *format)
DEFINE_PAIR(fwscanf, scan(file, NULL, format, list), FILE *file, const wchar_t *format)
DEFINE_PAIR(swscanf, scan(NULL, text, format, list), const wchar_t *text, const wchar_t *format)
