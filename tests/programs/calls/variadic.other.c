#include <stdarg.h>

double add_up(const char *kinds, ...) {
  va_list values;
  va_start(values, kinds);
  double sum = 0;
  for (; *kinds; kinds++)
    sum += *kinds == 'i' ? va_arg(values, int) : *kinds == 'l' ? va_arg(values, long) : va_arg(values, double);
  va_end(values);
  return sum;
}
