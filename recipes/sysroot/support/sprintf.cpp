// The printf functions that write to memory, over one copy of upstream's core.

#include "src/stdio/printf_core/float_dec_converter.h"
#include "src/stdio/printf_core/float_hex_converter.h"
#include "src/stdio/printf_core/printf_main.h"
#include "variadic.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>

namespace LIBC_NAMESPACE_DECL {
namespace printf_core {

extern "C" int __gpuroot_printf_float(StringWriter *writer, const FormatSection &section) {
  constexpr WriteMode MODE = WriteMode::FILL_BUFF_AND_DROP_OVERFLOW;
  switch (internal::tolower(section.conv_name)) {
  case 'f':
    return convert_float_decimal<MODE>(writer, section);
  case 'e':
    return convert_float_dec_exp<MODE>(writer, section);
  case 'g':
    return convert_float_dec_auto<MODE>(writer, section);
  default:
    return convert_float_hex_exp<MODE>(writer, section);
  }
}

extern "C" int __gpuroot_format(char *buffer, size_t size, const char *format, va_list list) {
  internal::ArgList arguments(list);
  DropOverflowBuffer output(buffer, size ? size - 1 : 0);
  StringWriter writer(output);
  ErrorOr<size_t> length = printf_main(&writer, format, arguments);
  if (size)
    buffer[output.buff_cur] = '\0';
  if (length.has_value() && length.value() <= INT_MAX)
    return static_cast<int>(length.value());
  errno = length.has_value() ? EOVERFLOW : length.error() == -NO_CHARACTER ? EILSEQ : EINVAL;
  return -1;
}

} // namespace printf_core
} // namespace LIBC_NAMESPACE_DECL

using LIBC_NAMESPACE::printf_core::__gpuroot_format;

static int format_on_heap(char **result, const char *format, va_list list) {
  // The core reads a copy of the list, so it can be read twice.
  int length = __gpuroot_format(nullptr, 0, format, list);
  *result = length < 0 ? nullptr : static_cast<char *>(malloc(size_t(length) + 1));
  return *result ? __gpuroot_format(*result, size_t(length) + 1, format, list) : -1;
}

DEFINE_PAIR(snprintf, __gpuroot_format(buffer, size, format, list), char *buffer, size_t size, const char *format)
DEFINE_PAIR(sprintf, __gpuroot_format(buffer, SIZE_MAX, format, list), char *buffer, const char *format)
DEFINE_PAIR(asprintf, format_on_heap(result, format, list), char **result, const char *format)
