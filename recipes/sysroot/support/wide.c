// Wide characters on streams, where they are UTF-8, and the wide functions that upstream lacks.

#include "stream.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <time.h>
#include <wchar.h>

// Wide and narrow calls may be mixed, so this only keeps what the program or a wide function chose.
int fwide(FILE *file, int mode) {
  if (is_ours(file) && !stream_of(file)->orientation)
    stream_of(file)->orientation = (mode > 0) - (mode < 0);
  return is_ours(file) ? stream_of(file)->orientation : 0;
}

wint_t fgetwc(FILE *file) {
  fwide(file, 1);
  mbstate_t state = {0};
  for (int byte; (byte = fgetc(file)) != EOF;) {
    wchar_t character;
    size_t status = mbrtowc(&character, &(char){byte}, 1, &state);
    if (status != (size_t)-2)
      return status == (size_t)-1 ? WEOF : character;
  }
  if (!mbsinit(&state))
    errno = EILSEQ;
  return WEOF;
}

wint_t ungetwc(wint_t character, FILE *file) {
  fwide(file, 1);
  char bytes[MB_LEN_MAX];
  int size = character == WEOF ? -1 : wctomb(bytes, character);
  while (size > 0 && ungetc((unsigned char)bytes[size - 1], file) != EOF)
    size--;
  return size ? WEOF : character;
}

wchar_t *fgetws(wchar_t *line, int size, FILE *file) {
  int length = 0;
  for (wint_t character; length < size - 1 && (character = fgetwc(file)) != WEOF;)
    if ((line[length++] = character) == '\n')
      break;
  if (length == 0 && size != 1)
    return NULL;
  line[length] = 0;
  return line;
}

wint_t fputwc(wchar_t character, FILE *file) {
  fwide(file, 1);
  char bytes[MB_LEN_MAX];
  int size = wctomb(bytes, character);
  return size > 0 && fwrite(bytes, size, 1, file) ? character : WEOF;
}

int fputws(const wchar_t *text, FILE *file) {
  fwide(file, 1);
  while (text) {
    char bytes[128];
    size_t size = wcsrtombs(bytes, &text, sizeof bytes, &(mbstate_t){0});
    if (size == (size_t)-1 || fwrite(bytes, 1, size, file) != size)
      return EOF;
  }
  return 0;
}

wint_t getwc(FILE *file) { return fgetwc(file); }
wint_t getwchar(void) { return fgetwc(stdin); }
wint_t putwc(wchar_t character, FILE *file) { return fputwc(character, file); }
wint_t putwchar(wchar_t character) { return fputwc(character, stdout); }

intmax_t wcstoimax(const wchar_t *text, wchar_t **end, int base) { return wcstoll(text, end, base); }
uintmax_t wcstoumax(const wchar_t *text, wchar_t **end, int base) { return wcstoull(text, end, base); }

size_t wcsftime(wchar_t *text, size_t size, const wchar_t *format, const struct tm *moment) {
  // No conversion gives more than this for each byte of the format, unless it has a width.
  enum { GROWTH = 1024 };
  const size_t format_size = wcstombs(NULL, format, 0) + 1;
  const size_t room = MB_LEN_MAX * (size < GROWTH * format_size ? size : GROWTH * format_size);
  char *narrow_format = format_size && size ? malloc(format_size + room) : NULL;
  if (!narrow_format)
    return 0;
  char *narrow = narrow_format + format_size;
  wcstombs(narrow_format, format, format_size);
  size_t length = mbstowcs(text, strftime(narrow, room, narrow_format, moment) ? narrow : "", size);
  free(narrow_format);
  return length < size ? length : 0;
}
