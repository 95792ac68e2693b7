#include "red/Combiner/GroupCombiner.h"

using namespace mlir;
using namespace mlir::red;

GroupCombiner::GroupCombiner(StridedOp op, const Instructions &instructions,
                             RangeMode range)
    : scales(cast<CombineOp>(*op.getCombiners().front()), instructions, range),
      instructions(instructions),
      kind(KindCombiner::create(scales.getAttr(), {instructions})) {}

bool GroupCombiner::isCheap() const { return getStateTypes().size() == 1; }

bool GroupCombiner::needsCount() const {
  CombinerAttr attr = kind->getAttr();
  return !isExact() || attr.getPartial() || attr.ignoresNan() ||
         attr.findsPosition() || attr.getInfo().needsCount();
}

SmallVector<Type> GroupCombiner::getStateTypes() const {
  SmallVector<Type> types;
  for (size_t number = 0; number < scales.size(); ++number)
    types.append(kind->getTraits().stateTypes);
  return types;
}

int64_t GroupCombiner::getStateBytes() const {
  int64_t bits = 0;
  for (Type type : getStateTypes())
    bits += type.getIntOrFloatBitWidth();
  return bits / 8;
}

State GroupCombiner::identity(ImplicitLocOpBuilder &builder,
                              int64_t lanes) const {
  return State(scales.size(), kind->identity(builder, lanes));
}

State GroupCombiner::take(const State &state, Lanes term, Index position,
                          bool runAlongAxis) const {
  if (findsPosition()) {
    Fields own = kind->advance(kind->lift({term}), position);
    if (runAlongAxis)
      own[1] = own[1] + Lanes::iota(term.getBuilder(), own[1].getElementType(),
                                    term.size());
    return merge(state, {own});
  }
  State next;
  for (auto [number, fields] : llvm::enumerate(state))
    next.push_back(kind->extend(fields, scales.scale(term, number)));
  return next;
}

State GroupCombiner::merge(const State &earlier, const State &later) const {
  State merged;
  for (auto [a, b] : llvm::zip_equal(earlier, later))
    merged.push_back(kind->merge(a, b));
  return merged;
}

/// The count in a partial state is the `length`, because `red.merge` adds it to
/// the positions of the next chunk.
Fields GroupCombiner::finishPosition(const Fields &state, Index count,
                                     Index length) const {
  Fields fields = kind->publish(state, count);
  Lanes &position = fields[2];
  if (kind->getAttr().ignoresNan())
    position = select(hasNanBits(fields[1]), position.like(-1), position);
  if (!kind->getAttr().getPartial())
    return {convert(position, kind->getAttr().getResult(), instructions)};
  fields[0] = Lanes::index(position.getBuilder(), position.getElementType(),
                           position.size(), length);
  return fields;
}

Fields GroupCombiner::finish(const State &state, Index count,
                             Index length) const {
  CombinerAttr attr = kind->getAttr();
  if (attr.findsPosition())
    return finishPosition(state[0], count, length);
  auto [fields, exponent] = scales.choose(state, count);
  // An infinite element must give NaN, but as the last of a strand it only
  // makes the squares infinite.
  if (attr.getInfo().merge == Merge::Moments)
    fields.back() = fields.back() + (fields.back() - fields.back());
  if (attr.getPartial()) {
    Fields published = kind->publish(fields, count);
    if (exponent)
      published.back() = exponent;
    return published;
  }
  if (std::optional<size_t> own = kind->findCountField())
    return {kind->finishCounted(fields, fields[*own], exponent)};
  ImplicitLocOpBuilder &builder = fields[0].getBuilder();
  // An empty group's total is -0, and its result +0. Choosing between them
  // would be a branch, which a CPU mispredicts where groups are often empty. So
  // this adds +0 to such a total, and -0 to any other.
  if (Lanes &total = fields[0];
      attr.getInfo().merge == Merge::Add && total.isFloat() &&
      attr.getInfo().finish != Finish::DivideByCount) {
    Lanes sign = Lanes::index(builder, total.getElementType(), total.size(),
                              0 - min(count, 1));
    total = total + sign * total.like(0);
    count = 1;
  }
  return {kind->finishCounted(
      fields,
      Lanes::index(builder, builder.getI64Type(), fields[0].size(), count),
      exponent)};
}
