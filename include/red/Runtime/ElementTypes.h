// The table of element types. It needs none of MLIR's headers, so the runtime,
// the compiler and Python share it.

#ifndef RED_RUNTIME_ELEMENTTYPES_H
#define RED_RUNTIME_ELEMENTTYPES_H

#include "red/Runtime/Types.h"

namespace red_abi {

/// The values of DLPack's `DLDataTypeCode`.
enum class DlpackCode : uint8_t {
  Int = 0,
  Float = 2,
  BFloat = 4,
  Bool = 6,
  Float8E4M3FN = 10,
  Float8E5M2 = 12,
};

struct ElementType {
  const char *mlirName;
  /// Of the signed one, for an integer.
  const char *numpyName;
  int64_t bytes;
  DlpackCode dlpackCode;
};

/// The names are null for a number that is no type.
constexpr ElementType describeType(RedType type) {
  switch (type) {
  case RedF16:
    return {"f16", "float16", 2, DlpackCode::Float};
  case RedBF16:
    return {"bf16", "bfloat16", 2, DlpackCode::BFloat};
  case RedF32:
    return {"f32", "float32", 4, DlpackCode::Float};
  case RedF64:
    return {"f64", "float64", 8, DlpackCode::Float};
  case RedI1:
    return {"i1", "bool", 1, DlpackCode::Bool};
  case RedI8:
    return {"i8", "int8", 1, DlpackCode::Int};
  case RedI16:
    return {"i16", "int16", 2, DlpackCode::Int};
  case RedI32:
    return {"i32", "int32", 4, DlpackCode::Int};
  case RedI64:
    return {"i64", "int64", 8, DlpackCode::Int};
  case RedF8E4M3FN:
    return {"f8E4M3FN", "float8_e4m3fn", 1, DlpackCode::Float8E4M3FN};
  case RedF8E5M2:
    return {"f8E5M2", "float8_e5m2", 1, DlpackCode::Float8E5M2};
  }
  return {nullptr, nullptr, 0, DlpackCode::Int};
}

/// The types have the numbers from 1 to this.
inline constexpr int32_t kLastType = [] {
  int32_t last = 0;
  while (describeType(static_cast<RedType>(last + 1)).mlirName)
    ++last;
  return last;
}();

/// Also takes what a host may have passed by mistake, and then gives no names.
constexpr ElementType describeType(int32_t number) {
  return describeType(
      static_cast<RedType>(number >= 1 && number <= kLastType ? number : 0));
}

} // namespace red_abi

#endif // RED_RUNTIME_ELEMENTTYPES_H
