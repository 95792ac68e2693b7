// MLIR's element types as a host names them.

#ifndef RED_LIB_CONVERSION_COMMON_ENTRYTYPES_H
#define RED_LIB_CONVERSION_COMMON_ENTRYTYPES_H

#include "mlir/IR/Builders.h"
#include "red/Runtime/Entry.h"

namespace mlir::red {

inline std::optional<RedType> toRedType(Type type) {
  Builder builder(type.getContext());
  const std::pair<Type, RedType> types[] = {
      {builder.getF16Type(), RedF16}, {builder.getBF16Type(), RedBF16},
      {builder.getF32Type(), RedF32}, {builder.getF64Type(), RedF64},
      {builder.getI1Type(), RedI1},   {builder.getI8Type(), RedI8},
      {builder.getI16Type(), RedI16}, {builder.getI32Type(), RedI32},
      {builder.getI64Type(), RedI64}, {builder.getIndexType(), RedI64}};
  for (auto [candidate, name] : types)
    if (candidate == type)
      return name;
  return std::nullopt;
}

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_ENTRYTYPES_H
