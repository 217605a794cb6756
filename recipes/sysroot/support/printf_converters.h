// The converters that upstream's printf core may call. Floats go through one function, which the linker can leave out.

#pragma once

#include "conversions.h"
#include "src/stdio/printf_core/int_converter.h"
#include "src/stdio/printf_core/ptr_converter.h"
#include "src/stdio/printf_core/write_int_converter.h"

#include <errno.h>

namespace LIBC_NAMESPACE_DECL {
namespace printf_core {

using StringWriter = Writer<WriteMode::FILL_BUFF_AND_DROP_OVERFLOW>;

extern "C" int __gpuroot_printf_float(StringWriter *writer, const FormatSection &section);

// These are not templates, so calls prefer them to upstream's functions of the same names.
#define FORWARD(converter)                                                                                             \
  inline int converter(StringWriter *writer, const FormatSection &section) {                                           \
    return __gpuroot_printf_float(writer, section);                                                                    \
  }
FORWARD(convert_float_decimal)
FORWARD(convert_float_dec_exp)
FORWARD(convert_float_dec_auto)
FORWARD(convert_float_hex_exp)
#undef FORWARD

inline int convert_int(StringWriter *writer, const FormatSection &section) {
  FormatSection widened = section;
  widened.conv_val_raw = integer_of(section);
  widened.length_modifier = LengthModifier::j;
  return convert_int<WriteMode::FILL_BUFF_AND_DROP_OVERFLOW>(writer, widened);
}

constexpr int NO_CHARACTER = -EILSEQ;

inline int convert_string(StringWriter *writer, const FormatSection &section) {
  return put_text(section, [=](char byte) { writer->write(byte); }) ? WRITE_OK : NO_CHARACTER;
}

inline int convert_char(StringWriter *writer, const FormatSection &section) { return convert_string(writer, section); }

} // namespace printf_core
} // namespace LIBC_NAMESPACE_DECL
