// Each family of functions on seeded inputs. The digests are glibc's, as the run on the host checks.
// prints: strings 7c569bb1
// prints: characters 67efb8a3
// prints: formatting e3bf2b36
// prints: parsing bd44e20f
// prints: calendar 9ee5bcc1
// prints: sorting 1abef0e1

#define _GNU_SOURCE
#include <ctype.h>
#include <errno.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <time.h>
#include <wchar.h>

enum { ROUNDS = 300 };
static uint64_t state = 1, digest;
static char text[512];

static uint64_t draw(uint64_t bound) {
  state = state * 6364136223846793005 + 1442695040888963407;
  return bound ? (state >> 33) % bound : state ^ state >> 29;
}

static void note(long value) { digest = (digest ^ value) * 0x100000001b3; }

static void note_text(const char *bytes) {
  for (; *bytes; bytes++)
    note(*bytes);
  note(0);
}

static void note_sign(int order) { note((order > 0) - (order < 0)); }
static void note_place(const void *found, const void *start) { note(found ? (char *)found - (char *)start : -1); }

static char *fill(char *to, int longest, const char *alphabet) {
  int length = draw(longest + 1);
  for (to[length] = 0; length--;)
    to[length] = alphabet[draw(strlen(alphabet))];
  return to;
}

static void strings(void) {
  char a[16] = "", b[16] = "", *rest;
  const char *const LETTERS = "aAb\x80\xff";
  const int c = LETTERS[draw(6)], n = draw(4);
  fill(a, 8, LETTERS), fill(b, 2, LETTERS);
  note_sign(strcmp(a, b)), note_sign(strncmp(a, b, n)), note_sign(memcmp(a, b, n)), note_sign(strcoll(a, b));
  note_sign(strcasecmp(a, b)), note_sign(strncasecmp(a, b, n)), note(strspn(a, b)), note(strcspn(a, b));
  note_place(strchr(a, c), a), note_place(strrchr(a, c), a), note_place(memchr(a, c, 8), a);
  note_place(memrchr(a, c, 8), a), note_place(strchrnul(a, c), a), note_place(strpbrk(a, b), a);
  note_place(strstr(a, b), a), note_place(strcasestr(a, b), a), note_place(memmem(a, 8, b, n), a);
  note_place(memccpy(text, a, c, 8), text), note_text(strncat(strcpy(text, b), a, n)), note(strxfrm(text, a, 16));
  wchar_t wide_a[16], wide_b[16];
  for (int index = 0; index < 16; index++)
    wide_a[index] = (unsigned char)a[index], wide_b[index] = (unsigned char)b[index];
  note_sign(wcscmp(wide_a, wide_b)), note_sign(wcsncmp(wide_a, wide_b, n)), note(wcsspn(wide_a, wide_b));
  note(wcscspn(wide_a, wide_b)), note_place(wcsstr(wide_a, wide_b), wide_a),
      note_place(wcspbrk(wide_a, wide_b), wide_a);
  note_place(wcschr(wide_a, c & 255), wide_a), note_place(wcsrchr(wide_a, c & 255), wide_a);
  for (char *token = strtok_r(a, b, &rest); token; token = strtok_r(NULL, b, &rest))
    note_text(token);
}

static void characters(void) {
  static int c = EOF;
  int (*const CLASSES[])(int) = {isalnum, isalpha, isblank, iscntrl, isdigit, isgraph,
                                 islower, isprint, ispunct, isspace, isupper, isxdigit};
  for (int index = 0; index < 12; index++)
    note(CLASSES[index](c) != 0);
  note(tolower(c)), note(toupper(c));
  c += c < 255;
}

static double any_double(void) {
  uint64_t bits = draw(0);
  double value;
  memcpy(&value, &bits, sizeof value);
  return draw(3) ? ((long)draw(20000) - 10000) / (double)(1 << draw(20)) : value == value ? value : 1.0 / 0;
}

static void formatting(void) {
  static const char *const INTEGERS[] = {"hhd", "hi", "d", "u", "hhx", "o", "X", "ld", "zu", "llx"};
  char flags[8], format[24];
  const int width = draw(24), precision = (int)draw(20) - 2, kind = draw(10);
  const long integer = draw(4) ? draw(0) >> draw(64) : 0;
  sprintf(format, "%%%s*.*%s", fill(flags, 2, "-+ #0"), INTEGERS[kind]);
  note(kind < 7 ? sprintf(text, format, width, precision, (int)integer)
                : sprintf(text, format, width, precision, integer));
  note_text(text);
  const char letter = "fegEG"[draw(5)];
  sprintf(format, "%%%s*.*%c", flags, letter);
  note(sprintf(text, format, width, precision, any_double())), note_text(text);
}

static void parsing(void) {
  char *end;
  fill(text, 6, " -+0011x9fz");
  const int base = (int[]){0, 8, 10, 16, 36}[draw(5)];
  note(strtol(text, &end, base)), note_place(end, text), note(strtoul(text, &end, base)), note(atoi(text));
  if (draw(2))
    fill(text, 9, "-00159..eepx");
  else
    sprintf(text, "%.*e", (int)draw(25), (draw(0) >> 11) * 0x1p-1000 * (1ul << draw(64)));
  double wide = strtod(text, &end);
  float narrow = strtof(text, NULL);
  long bits[2] = {0, 0};
  memcpy(bits, &wide, sizeof wide), memcpy(bits + 1, &narrow, sizeof narrow);
  note(bits[0]), note(bits[1]), note_place(end, text);
  int first = 0, used = 0;
  char word[8] = "";
  note(sscanf(fill(text, 7, " 123ab,"), "%2i %3[a-b1]%n", &first, word, &used)), note(first), note(used),
      note_text(word);
}

static void calendar(void) {
  time_t moment =
      draw(2) ? (long)draw(1 << 30) * 16 - 5000000000 : (long)draw(90) * 31556952 + (long)draw(14 * 86400) - 7 * 86400;
  struct tm parts = *gmtime(&moment);
  strftime(text, sizeof text, "%a%A%b%B%c%C%d%D%e%F%g%G%H%I%j%m%M%p%r%R%S%T%u %U %V %w %W %x%X%y%Y%z%%", &parts);
  note_text(text);
  parts.tm_mon += (int)draw(50) - 25, parts.tm_mday -= draw(400);
  note(timegm(&parts)), note(parts.tm_yday), note(parts.tm_wday);
}

static int ascending(const void *left, const void *right) { return *(const char *)left - *(const char *)right; }

static void sorting(void) {
  fill(text, 40, "abcdefgh");
  qsort(text, strlen(text), 1, ascending);
  note_text(text), note(bsearch("c", text, strlen(text), 1, ascending) != NULL);
}

int main(void) {
#define SWEEP(family)                                                                                                  \
  for (int round = digest = 0; round < ROUNDS; round++)                                                                \
    family();                                                                                                          \
  printf(#family " %08x\n", (unsigned)(digest >> 32))
  SWEEP(strings);
  SWEEP(characters);
  SWEEP(formatting);
  SWEEP(parsing);
  SWEEP(calendar);
  SWEEP(sorting);
}
