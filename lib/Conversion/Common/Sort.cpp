#include "Sort.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

using namespace mlir;
using namespace mlir::red;

Sorter::Sorter(Emitter &emitter, const Core &core,
               const Instructions &instructions, unsigned maskedLoadBits)
    : emitter(emitter), core(core), shape(core.op, core.layout),
      operands(emitter, core.op, core.operands, instructions, maskedLoadBits),
      rank(*core.op.getBody()->getOps<RankOp>().begin()) {}

Offsets Sorter::locateSlice(Index slice) const {
  return locate({core.layout.offsets}, shape.batch, slice).offsets;
}

Lanes Sorter::readKeys(const Access &access) {
  Lanes element = operands.read(access).values.front();
  unsigned bits = shape.keyType.getWidth();
  Lanes key;
  if (element.isFloat()) {
    key = getOrderedBits(element);
    key = select(hasNanBits(element), key.like(APInt::getSignedMaxValue(bits)),
                 key);
  } else {
    key = element.cast<arith::ExtUIOp>(shape.keyType);
    if (rank.getIsUnsigned())
      key = flipSign(key);
  }
  return rank.getDescending() ? ~key : key;
}

void Sorter::write(const Offsets &slice, Index place, Lanes position) {
  // A key has lost the sign of a zero and the bits of a NaN.
  Lanes element = operands
                      .read({advance(slice, shape.along.strides,
                                     toUnsignedIndex(position))})
                      .values.front();
  operands.write(
      {advance(slice, shape.places.strides, place)},
      {convert(position, rank.getPosition().getType(), {}, /*isUnsigned=*/true),
       element});
}

StateArray Sorter::viewPairs(Value bytes, Index size) {
  State model{
      {Lanes::number(emitter, shape.keyType, 1, 0), getPositions(0, 1)}};
  return StateArray::view(emitter, model, size, bytes);
}

Lanes Sorter::getPositions(Index first, int64_t lanes) {
  return Lanes::index(emitter, shape.positionType, lanes, first) +
         Lanes::iota(emitter, shape.positionType, lanes);
}

Lanes red::flipSign(Lanes integer) {
  return integer ^ integer.like(APInt::getSignMask(integer.getBits()));
}

Index red::toUnsignedIndex(Lanes number) {
  ImplicitLocOpBuilder &builder = number.getBuilder();
  return {&builder,
          Value(number.cast<arith::IndexCastUIOp>(builder.getIndexType()))};
}
