#include "Scan.h"

using namespace mlir;
using namespace mlir::red;

Scanner::Scanner(Emitter &emitter, const Core &core,
                 const Instructions &instructions, RangeMode range,
                 unsigned maskedLoadBits)
    : emitter(emitter), combiner(core.op, instructions, range),
      operands(emitter, core.op, core.operands, instructions, maskedLoadBits),
      layout(core.layout),
      isReverse(core.op.getCombiners().front()->hasAttr(kReverseAttrName)),
      isExclusive(core.op.getCombiners().front()->hasAttr(kExclusiveAttrName)) {
  const Group &slice = layout.reduced.back();
  length = slice.extent - (isExclusive ? 1 : 0);
  for (Index stride :
       llvm::concat<const Index>(slice.strides, slice.outputStrides))
    along.push_back(isReverse ? 0 - stride : stride);
}

Offsets Scanner::locateSlice(Index number) const {
  Offsets first = locate({layout.offsets}, layout.kept, number).offsets;
  return isReverse ? advance(first, along, 1 - layout.reduced.back().extent)
                   : first;
}

State Scanner::read(const Access &access) {
  return combiner.lift(operands.read(access).values);
}

static State widenLike(const State &state, const State &model) {
  int64_t lanes = model[0][0].size();
  return mapFields(state, [&](Lanes field) {
    return field.size() == lanes ? field : field.splat(lanes);
  });
}

State Scanner::follow(Condition exists, const State &prefix,
                      const State &state) const {
  return emitter.choose(
      exists, [&] { return combiner.merge(widenLike(prefix, state), state); },
      [&] { return state; });
}

State Scanner::followCarry(Condition exists, function_ref<State()> getCarry,
                           const State &state) const {
  return emitter.choose(
      exists,
      [&] { return combiner.extendCarry(widenLike(getCarry(), state), state); },
      [&] { return combiner.startCarry(state); });
}

Access Scanner::locateResults(Access access) const {
  if (isExclusive)
    access.offsets = advance(access.offsets, along, 1);
  return access;
}

void Scanner::write(const Access &access, const State &carry) {
  operands.write(locateResults(access), combiner.finish(carry));
}

void Scanner::writeStart(const Access &access) {
  if (isExclusive)
    operands.write(access, combiner.finishEmpty(emitter, access.lanes));
}

PrefixStacks::PrefixStacks(Scanner &scanner, int64_t slices)
    : prefixes(StateArray::allocate(scanner.emitter, scanner.getEmptyState(),
                                    kDepth * slices)),
      carries(StateArray::allocate(scanner.emitter, scanner.getEmptyCarry(),
                                   slices)),
      scanner(scanner), slices(slices) {}

PrefixStacks::Move PrefixStacks::plan(Index position) const {
  auto countPrefixes = [&](Index at) {
    // The order changes no bit of an exact kind, so one prefix will do.
    if (scanner.combiner.isExact())
      return min(at % kScanLeaf, 1);
    return popCount(at % kScanPacket) + min(at % kScanRun / kScanPacket, 1) +
           min(at % kScanLeaf / kScanRun, 1);
  };
  Index next = countPrefixes(position + 1);
  return {countPrefixes(position), max(next - 1, 0), position >= kScanLeaf,
          next == 0};
}

State PrefixStacks::takeIn(Index begin, Index end, Index slot,
                           const State &state) const {
  return scanner.emitter.loop(
      0, end - begin, 1, state, [&](Index done, const State &later) {
        return scanner.combiner.merge(
            prefixes.load((end - 1 - done) * slices + slot, later[0][0].size()),
            later);
      });
}

State PrefixStacks::push(const Move &move, Index slot,
                         const State &state) const {
  State top = takeIn(move.kept, move.depth, slot, state);
  prefixes.store(top, move.kept * slices + slot);
  return top;
}

State PrefixStacks::scan(const Move &move, Index slot,
                         const State &state) const {
  State carry = scanner.followCarry(
      move.hasCarry, [&] { return carries.load(slot, state[0][0].size()); },
      takeIn(0, move.kept, slot, push(move, slot, state)));
  scanner.emitter.when(move.endsLeaf, [&] { carries.store(carry, slot); });
  return carry;
}

void red::scanSlice(Scanner &scanner, Index number) {
  PrefixStacks stacks(scanner, 1);
  Offsets first = scanner.locateSlice(number);
  scanner.writeStart({first});
  scanner.emitter.loop(scanner.length, [&](Index position) {
    Access element{advance(first, scanner.along, position)};
    scanner.write(element,
                  stacks.scan(stacks.plan(position), 0, scanner.read(element)));
  });
}
