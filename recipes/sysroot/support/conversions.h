// What both families of printf need. Upstream reads a string past its precision, takes wide characters for narrow
// ones, and finds an integer's sign before it has narrowed it.

#pragma once

#include "src/stdio/printf_core/core_structs.h"

#include <limits.h>
#include <wchar.h>

namespace LIBC_NAMESPACE_DECL {
namespace printf_core {

// The bytes in the integer that a length modifier names.
inline unsigned size_of(LengthModifier modifier) {
  return modifier == LengthModifier::hh     ? 1
         : modifier == LengthModifier::h    ? 2
         : modifier == LengthModifier::none ? 4
                                            : 8;
}

// The argument of an integer conversion, narrowed to its type and widened again.
inline uint64_t integer_of(const FormatSection &section) {
  const LengthModifier modifier = section.length_modifier;
  const bool is_exact = modifier == LengthModifier::w || modifier == LengthModifier::wf;
  const unsigned spare = is_exact && section.bit_width < 64 ? 64 - section.bit_width : 64 - 8 * size_of(modifier);
  const uint64_t top = static_cast<uint64_t>(section.conv_val_raw) << spare;
  return section.conv_name == 'd' || section.conv_name == 'i' ? static_cast<int64_t>(top) >> spare : top >> spare;
}

// Hands `put` the conversion's bytes, without padding. Gives their number, or -1 for what is no character.
template <typename Put> int put_unpadded(const FormatSection &section, Put put) {
  const bool is_string = section.conv_name == 's';
  const bool is_wide = section.length_modifier == LengthModifier::l && (!is_string || section.conv_val_ptr);
  const wchar_t character = static_cast<wchar_t>(section.conv_val_raw);
  const char *next = !is_string             ? reinterpret_cast<const char *>(&character)
                     : section.conv_val_ptr ? static_cast<const char *>(section.conv_val_ptr)
                                            : "(null)";
  const int limit = is_string && section.precision >= 0 ? section.precision : INT_MAX;
  int total = 0;
  while (total < limit) {
    char bytes[MB_LEN_MAX] = {*next};
    int size = is_wide ? static_cast<int>(::wcrtomb(bytes, *reinterpret_cast<const wchar_t *>(next), nullptr)) : 1;
    if (size < 0)
      return -1;
    if ((is_string && !bytes[0]) || size > limit - total)
      break;
    for (int index = 0; index < size; ++index)
      put(bytes[index]);
    total += size;
    if (!is_string)
      break;
    next += is_wide ? sizeof(wchar_t) : 1;
  }
  return total;
}

// The same with padding. Tells whether all were characters.
template <typename Put> bool put_text(const FormatSection &section, Put put) {
  const bool pads_after = section.flags & FormatFlags::LEFT_JUSTIFIED;
  int padding = section.min_width ? section.min_width - put_unpadded(section, [](char) {}) : 0;
  for (; !pads_after && padding > 0; --padding)
    put(' ');
  const bool is_valid = put_unpadded(section, put) >= 0;
  for (; padding > 0; --padding)
    put(' ');
  return is_valid;
}

} // namespace printf_core
} // namespace LIBC_NAMESPACE_DECL
