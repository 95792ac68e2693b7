#include "Buffers.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::red;

Index red::getAddress(Emitter &emitter, Value buffer) {
  Type element = cast<MemRefType>(buffer.getType()).getElementType();
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(emitter, buffer);
  Index offset =
      emitter.index(memref::ExtractStridedMetadataOp::create(emitter, buffer)
                        .getConstifiedMixedOffset());
  return emitter.index(base) +
         offset * static_cast<int64_t>(DataLayout().getTypeSize(element));
}

Condition red::isTooLarge(Emitter &emitter, ArrayRef<OpFoldResult> sizes) {
  constexpr double kTooManyElements = 0x1p56;
  // A product of floats cannot wrap around to a small size.
  Type f64 = emitter.getF64Type();
  Lanes elements = Lanes::number(emitter, f64, 1, 1);
  for (OpFoldResult size : sizes)
    elements = elements * Lanes::index(emitter, f64, 1, emitter.index(size));
  return {emitter, elements > elements.like(kTooManyElements)};
}

Value red::castUnrealized(Emitter &emitter, Type type, Value value) {
  if (value.getType() == type)
    return value;
  return UnrealizedConversionCastOp::create(emitter, type, value).getResult(0);
}
