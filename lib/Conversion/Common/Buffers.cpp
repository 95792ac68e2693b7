#include "Buffers.h"

#include "mlir/Conversion/LLVMCommon/MemRefBuilder.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::red;

static int64_t getElementSize(MemRefType type) {
  return static_cast<int64_t>(DataLayout().getTypeSize(type.getElementType()));
}

Index red::getAddress(Emitter &emitter, Value buffer) {
  Value base = memref::ExtractAlignedPointerAsIndexOp::create(emitter, buffer);
  Index offset =
      emitter.index(memref::ExtractStridedMetadataOp::create(emitter, buffer)
                        .getConstifiedMixedOffset());
  return emitter.index(base) +
         offset * getElementSize(cast<MemRefType>(buffer.getType()));
}

Value red::createBuffer(Emitter &emitter, MemRefType type, Value pointer,
                        ArrayRef<Index> sizes, ArrayRef<Index> strides) {
  auto toWord = [&](Index index) -> Value {
    return Lanes::index(emitter, emitter.getI64Type(), 1, index);
  };
  int64_t offset = type.getStridesAndOffset().second;
  if (ShapedType::isDynamic(offset))
    offset = 0;
  if (offset != 0)
    pointer =
        LLVM::GEPOp::create(emitter, pointer.getType(), emitter.getI8Type(),
                            pointer, toWord(-offset * getElementSize(type)));
  Location loc = emitter.getLoc();
  auto descriptor = MemRefDescriptor::poison(
      emitter, loc, LLVMTypeConverter(emitter.getContext()).convertType(type));
  descriptor.setAllocatedPtr(emitter, loc, pointer);
  descriptor.setAlignedPtr(emitter, loc, pointer);
  descriptor.setConstantOffset(emitter, loc, offset);
  for (auto [dim, size, stride] : llvm::enumerate(sizes, strides)) {
    descriptor.setSize(emitter, loc, dim, toWord(size));
    descriptor.setStride(emitter, loc, dim, toWord(stride));
  }
  return castUnrealized(emitter, type, descriptor);
}

Value red::createDenseBuffer(Emitter &emitter, MemRefType type, Value pointer,
                             ArrayRef<Index> sizes) {
  SmallVector<Index> strides(sizes.size(), 1);
  for (size_t dim = sizes.size(); dim-- > 1;)
    strides[dim - 1] = strides[dim] * sizes[dim];
  return createBuffer(emitter, type, pointer, sizes, strides);
}

Index red::countDenseBytes(Emitter &emitter, MemRefType type,
                           ArrayRef<OpFoldResult> sizes) {
  Index bytes = getElementSize(type);
  for (OpFoldResult size : sizes)
    bytes = bytes * emitter.index(size);
  return bytes;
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

LLVM::GlobalOp red::addBytes(SymbolTable &symbols, Location loc,
                             const Twine &name, StringRef bytes) {
  // A cubin is an ELF file, which must be aligned.
  constexpr uint64_t kAlignment = 8;
  OpBuilder builder(loc.getContext());
  auto global = LLVM::GlobalOp::create(
      builder, loc, LLVM::LLVMArrayType::get(builder.getI8Type(), bytes.size()),
      /*isConstant=*/true, LLVM::Linkage::Private, name.str(),
      builder.getStringAttr(bytes), kAlignment);
  symbols.insert(global);
  return global;
}
