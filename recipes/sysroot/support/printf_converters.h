// The converters that upstream's printf core may call. Floats go through one function, which the linker can leave out.

#pragma once

#include "src/stdio/printf_core/char_converter.h"
#include "src/stdio/printf_core/int_converter.h"
#include "src/stdio/printf_core/ptr_converter.h"
#include "src/stdio/printf_core/string_converter.h"
#include "src/stdio/printf_core/write_int_converter.h"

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

} // namespace printf_core
} // namespace LIBC_NAMESPACE_DECL
