// The printf functions that write to a stream. The host does the formatting, but knows neither %n nor numbered
// arguments and takes long double for its own, so a format that has these is sent one conversion at a time.

#include "src/stdio/gpu/vfprintf_utils.h"
#include "src/stdio/printf_core/parser.h"
#include "variadic.h"

namespace LIBC_NAMESPACE_DECL {

extern "C" int __gpuroot_printf_on_host(::FILE *stream, const char *format, size_t size, va_list list) {
  return vfprintf_internal(stream, format, size, list);
}

namespace {

int send_piece(::FILE *stream, const char *format, ...) {
  va_list list;
  va_start(list, format);
  int length = __gpuroot_printf_on_host(stream, format, cpp::string_view(format).size() + 1, list);
  va_end(list);
  return length;
}

int send_conversion(::FILE *stream, const printf_core::FormatSection &section) {
  char format[16] = {'%'};
  size_t end = 1;
  // In the order of FormatFlags' bits.
  for (int bit = 0; bit < 5; ++bit)
    if (section.flags >> bit & 1)
      format[end++] = "-+ #0"[bit];
  for (char c : cpp::string_view("*.*"))
    format[end++] = c;
  // The length modifier and the conversion are the last letters.
  const cpp::string_view text = section.raw_string;
  size_t letters = 1;
  while (letters < 3 && internal::isalpha(text[text.size() - letters - 1]))
    ++letters;
  for (char c : text.substr(text.size() - letters))
    if (c != 'L')
      format[end++] = c;
  // Eight bytes serve for every type, as the value comes last and GPUs are little-endian.
  bool is_pointer = section.conv_name == 's' || section.conv_name == 'p';
  uint64_t value = is_pointer ? reinterpret_cast<uintptr_t>(section.conv_val_ptr) : section.conv_val_raw;
  return send_piece(stream, format, section.min_width, section.precision, value);
}

void store_count(const printf_core::FormatSection &section, int count) {
  using printf_core::LengthModifier;
  if (section.length_modifier == LengthModifier::hh)
    *static_cast<signed char *>(section.conv_val_ptr) = static_cast<signed char>(count);
  else if (section.length_modifier == LengthModifier::h)
    *static_cast<short *>(section.conv_val_ptr) = static_cast<short>(count);
  else if (section.length_modifier == LengthModifier::none)
    *static_cast<int *>(section.conv_val_ptr) = count;
  else
    *static_cast<long *>(section.conv_val_ptr) = count;
}

} // namespace

// The linker can leave this out.
extern "C" int __gpuroot_printf_in_pieces(::FILE *stream, const char *format, va_list list) {
  internal::ArgList arguments(list);
  printf_core::Parser<internal::ArgList> parser(format, arguments);
  for (int total = 0;;) {
    printf_core::FormatSection section = parser.get_next_section();
    if (section.raw_string.empty())
      return total;
    int length = 0;
    if (!section.has_conv)
      length = send_piece(stream, "%.*s", static_cast<int>(section.raw_string.size()), section.raw_string.data());
    else if (section.conv_name == '%')
      length = send_piece(stream, "%%");
    else if (section.conv_name == 'n')
      store_count(section, total);
    else
      length = send_conversion(stream, section);
    if (length < 0)
      return length;
    total += length;
  }
}

extern "C" int __gpuroot_printf(::FILE *stream, const char *format, va_list list) {
  size_t size = 0;
  for (bool in_conversion = false; char c = format[size++];) {
    if (in_conversion && (c == '$' || c == 'n' || c == 'L'))
      return __gpuroot_printf_in_pieces(stream, format, list);
    if (c == '%')
      in_conversion = !in_conversion;
    else if (c > '9' && c != 'h' && c != 'l' && c != 'j' && c != 'z' && c != 't')
      in_conversion = false;
  }
  return __gpuroot_printf_on_host(stream, format, size, list);
}

} // namespace LIBC_NAMESPACE_DECL

DEFINE_PAIR(printf, LIBC_NAMESPACE::__gpuroot_printf(stdout, format, list), const char *format)
DEFINE_PAIR(fprintf, LIBC_NAMESPACE::__gpuroot_printf(stream, format, list), FILE *stream, const char *format)
