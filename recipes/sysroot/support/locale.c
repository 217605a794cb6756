// There is one locale. It is called "C", and its encoding is UTF-8. Upstream's functions take neither a null name nor
// LC_ALL_MASK.

#include <errno.h>
#include <locale.h>
#include <stdbool.h>
#include <string.h>

static struct __locale_t only_locale;

static bool names_it(const char *name) {
  return !*name || !strcmp(name, "C") || !strcmp(name, "POSIX") || !strcmp(name, "C.UTF-8") || !strcmp(name, "C.utf8");
}

char *setlocale(int category, const char *name) {
  return category >= 0 && category <= LC_ALL && (!name || names_it(name)) ? "C" : NULL;
}

locale_t newlocale(int categories, const char *name, locale_t base) {
  return name && names_it(name) ? &only_locale : (errno = name ? ENOENT : EINVAL, NULL);
}

locale_t duplocale(locale_t locale) { return &only_locale; }

void freelocale(locale_t locale) {}

locale_t uselocale(locale_t locale) {
  static locale_t current = LC_GLOBAL_LOCALE;
  locale_t before = current;
  if (locale)
    current = locale;
  return before;
}
