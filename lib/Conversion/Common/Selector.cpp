#include "Selector.h"

#include "Sort.h"

using namespace mlir;
using namespace mlir::red;

Selector::Selector(Emitter &emitter, const Core &core,
                   const Instructions &instructions, unsigned maskedLoadBits)
    : emitter(emitter), core(core), shape(core.op, core.layout),
      operands(emitter, core.op, core.operands, instructions, maskedLoadBits),
      termType(shape.order.getTerm().getType()) {}

Selector::Slice Selector::locateSlice(Index number,
                                      ArrayRef<size_t> skipped) const {
  Slice slice{core.layout.offsets, SmallVector<Index>(shape.batch.size())};
  size_t left = shape.batch.size() - skipped.size();
  for (size_t group = shape.batch.size(); group-- > 0;) {
    if (llvm::is_contained(skipped, group))
      continue;
    Index extent = shape.batch[group].extent;
    slice = move(slice, group, --left == 0 ? number : number % extent);
    number = number / extent;
  }
  return slice;
}

Selector::Slice Selector::move(Slice slice, size_t group, Index steps) const {
  slice.offsets = advance(slice.offsets, shape.batch[group].strides, steps);
  slice.numbers[group] = slice.numbers[group] + steps;
  return slice;
}

Selector::Place Selector::locatePlace(const Slice &slice, Index number) const {
  if (!shape.window)
    return {locate({slice.offsets}, core.layout.reduced, number).offsets, true};
  Place place{slice.offsets, true};
  SmallVector<WindowAxis> axes = shape.window.getAxes();
  for (size_t axis = axes.size(); axis-- > 0;) {
    const Group &along = core.layout.reduced[axis];
    Index own = axis == 0 ? number : number % axes[axis].size;
    Index position =
        axes[axis].getStart(slice.numbers[getGroupOfWindows(axis)]);
    position = position + own * axes[axis].dilation;
    place.offsets = advance(place.offsets, along.strides, position);
    place.holdsElement =
        place.holdsElement && position >= 0 && position < along.extent;
    number = number / axes[axis].size;
  }
  return place;
}

Index Selector::countElements(const Slice &slice) const {
  if (!shape.window)
    return shape.length;
  Index elements = 1;
  for (auto [axis, window] : llvm::enumerate(shape.window.getAxes())) {
    Index start = window.getStart(slice.numbers[getGroupOfWindows(axis)]);
    auto countBefore = [&, &window = window](Index position) {
      return min(ceilDiv(max(position - start, 0), window.dilation),
                 window.size);
    };
    Index inPadding = countBefore(0);
    elements =
        elements * (countBefore(core.layout.reduced[axis].extent) - inPadding);
  }
  return elements;
}

Lanes Selector::getLastKey(int64_t lanes) const {
  return Lanes::constant(
      emitter,
      IntegerAttr::get(shape.keyType,
                       APInt::getSignedMaxValue(shape.keyType.getWidth())),
      lanes);
}

/// Turns the bits of a float into a signed integer that rises with it, and
/// back. Both have been extended from so many `bits`.
static Lanes flipNegatives(Lanes wide, unsigned bits) {
  Lanes sign = shiftRightSigned(wide, wide.getBits() - 1);
  return wide ^
         (sign & wide.like(APInt::getLowBitsSet(wide.getBits(), bits - 1)));
}

Lanes Selector::readKeys(const Access &access) {
  Lanes term = operands.read(access).values.front();
  if (term.isFloat()) {
    Lanes keys = flipNegatives(
        term.bitcast().cast<arith::ExtSIOp>(shape.keyType), term.getBits());
    Lanes last = getLastKey(keys.size());
    return isNarrowFloat(termType) ? select(hasNanBits(term), last, keys)
                                   : select(isNumber(term), keys, last);
  }
  if (termType.isInteger(1))
    return term.cast<arith::ExtUIOp>(shape.keyType);
  return (shape.order.getIsUnsigned() ? flipSign(term) : term)
      .cast<arith::ExtSIOp>(shape.keyType);
}

Lanes Selector::restore(Lanes keys) {
  unsigned bits = termType.getIntOrFloatBitWidth();
  Type narrow = emitter.getIntegerType(bits);
  if (auto type = dyn_cast<FloatType>(termType)) {
    Lanes nan = keys.like(APFloat::getQNaN(type.getFloatSemantics())
                              .bitcastToAPInt()
                              .zext(keys.getBits()));
    Lanes number = flipNegatives(keys, bits);
    return select(keys == getLastKey(keys.size()), nan, number)
        .cast<arith::TruncIOp>(narrow)
        .bitcast(termType);
  }
  Lanes integer = keys.cast<arith::TruncIOp>(narrow);
  return shape.order.getIsUnsigned() && bits > 1 ? flipSign(integer) : integer;
}

Lanes Selector::readKey(const Place &place) {
  return emitter.choose(
      place.holdsElement, [&] { return State{{readKeys({place.offsets})}}; },
      [&] { return State{{getLastKey()}}; })[0][0];
}

Selector::Counts Selector::getCounts(Index numbers, Index elements,
                                     int64_t lanes) const {
  Type type = emitter.getI64Type();
  return {Lanes::index(emitter, type, lanes, hasNans() ? numbers : elements),
          Lanes::index(emitter, type, lanes, elements)};
}

Fields Selector::widen(const Counts &counts) const {
  return {counts.numbers.cast<arith::ExtUIOp>(emitter.getI64Type()),
          counts.elements.cast<arith::ExtUIOp>(emitter.getI64Type())};
}

Fields Selector::findRanks(const Access &access, const Counts &counts) {
  auto wanted = llvm::map_to_vector(
      shape.picks, [](PickOp pick) -> Value { return pick.getRank(); });
  Lanes last = Lanes::index(emitter, emitter.getI64Type(), access.lanes,
                            shape.length - 1);
  return llvm::map_to_vector<4>(
      operands.evaluateInEpilogue(wanted, access, widen(counts)),
      [&](Lanes rank) { return plainMin(plainMax(rank, rank.like(0)), last); });
}

Index Selector::findSortedRank(Index place) const {
  PickOp pick = shape.picks.front();
  return pick.getDescending() ? shape.length - 1 - place : place;
}

void Selector::write(const Access &access, const Counts &counts,
                     const Fields &keys) {
  Fields results = widen(counts);
  for (Lanes each : keys)
    results.push_back(restore(each));
  operands.write(access, results);
}

void Selector::writeOne(const Slice &slice, Index place, const Counts &counts,
                        function_ref<Lanes(Index)> findKey) {
  Access access{advance(slice.offsets, shape.places.strides, place)};
  Fields keys;
  if (shape.isSort)
    keys.push_back(findKey(findSortedRank(place)));
  else
    for (Lanes rank : findRanks(access, counts))
      keys.push_back(findKey(emitter.toIndex(rank)));
  write(access, counts, keys);
}
