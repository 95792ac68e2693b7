// MLIR's types as rows of the table in red/Runtime/ElementTypes.h.

#ifndef RED_DIALECT_ELEMENTTYPES_H
#define RED_DIALECT_ELEMENTTYPES_H

#include "mlir/IR/Value.h"
#include "red/Runtime/ElementTypes.h"

namespace mlir::red {

/// How a host names `type`, if it can. To a host, `index` is RedI64.
std::optional<RedType> toRedType(Type type);

/// Whether the elements of an input can be of `type`. Not so for `index`.
bool isSupportedElementType(Type type);
/// Those types, for a message.
std::string spellElementTypes(function_ref<bool(Type)> test,
                              MLIRContext *context);

/// A supported float that is narrower than `f32`. Arithmetic on it is done in
/// `f32`, and vectors of it are moved as integers.
bool isNarrowFloat(Type type);

/// The type in which a combiner takes or gives values of `type`. That is `f32`
/// for an 8-bit float, `i64` for `index`, and otherwise `type` itself.
Type getCombinerType(Type type);

/// Whether `to` holds every value of `from`. Both are supported element types.
bool holdsEveryValue(Type to, Type from);

/// The bytes that an element of a tensor or memref takes. Its type is
/// supported, or is `index`.
int64_t getElementBytes(Value shaped);

} // namespace mlir::red

#endif // RED_DIALECT_ELEMENTTYPES_H
