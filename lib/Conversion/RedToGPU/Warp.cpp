// Moves and merges states within a thread and a warp.

#include "Conversion/Common/Rescue.h"
#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

StateArray GpuReduction::allocateShared(int64_t size) const {
  return StateArray::allocate(emitter, getIdentity(), [&](Type element) {
    return launcher.allocateShared(element, size);
  });
}

State GpuReduction::shuffleIf(Condition condition, function_ref<State()> then,
                              const State &otherwise) const {
  if (hasShuffles() || condition.isFalse())
    return emitter.choose(condition, then, [&] { return otherwise; });
  return selectState(condition, then(), otherwise);
}

void GpuReduction::finish(Index slice, const State &state) const {
  Point point = locate({layout.offsets}, layout.kept, slice);
  operands.write({point.offsets},
                 combiners.finish(state, countPoints(layout.reduced)));
}

void GpuReduction::rescueIfDoubtful(Condition areWhole,
                                    ArrayRef<SliceState> states,
                                    function_ref<void()> otherwise,
                                    function_ref<Index(Index)> getSlice) const {
  if (!combiners.getTraits().mayNeedRescue || areWhole.isFalse())
    return otherwise();
  Condition hasDoubts = false;
  for (const SliceState &each : states)
    hasDoubts = hasDoubts ||
                (each.exists && holdsInAnyLane(combiners.isDoubtful(
                                    each.state, countPoints(layout.reduced))));
  // A loop over the states, so that the kernel has the code only once.
  auto finishOne = [&](Index number) {
    SliceState own = states.front();
    for (auto [i, other] : llvm::enumerate(states.drop_front())) {
      Condition isIt = number == static_cast<int64_t>(i) + 1;
      own = {(isIt && other.exists) || (!isIt && own.exists),
             select(isIt, other.slice, own.slice),
             selectState(isIt, other.state, own.state)};
    }
    if (getSlice)
      own.slice = getSlice(number);
    emitter.when(own.exists, [&] {
      finishWithRescue(emitter, operands, combiners, layout,
                       locate({layout.offsets}, layout.kept, own.slice).offsets,
                       own.state);
    });
  };
  emitter.when(
      areWhole && hasDoubts,
      [&] { emitter.loop(static_cast<int64_t>(states.size()), finishOne); },
      otherwise);
}

LeafPlace red::locateLeaf(const Layout &layout, const GpuGrid &grid,
                          const Point &first, Index number) {
  const LeafCount &leaves = grid.leaves;
  const Group &along = layout.reduced.back();
  if (leaves.total.is(1))
    return {first, along.extent, number == 0};
  LeafPlace leaf{first, along.extent, true};
  auto keepBelow = [&](Index end) {
    leaf.exists = leaf.exists && number < end;
    number = min(number, end - 1);
  };
  if (!(grid.leavesPerWarp * grid.warpsPerSlice * grid.parts == leaves.total)
           .isTrue())
    keepBelow(leaves.total);
  if (layout.reduced.size() > 1) {
    leaf.first =
        locate(first, layout.getSegmentGroups(), number / leaves.pitch);
    number = number % leaves.pitch;
    if (!(leaves.pitch == leaves.perSegment).isTrue())
      keepBelow(leaves.perSegment);
  }
  if (leaves.perSegment.is(1))
    return leaf;
  Span span = getPiece(along.extent, grid.leafLength, number);
  return {locate(leaf.first, along, span.begin), span.size, leaf.exists};
}

Offsets red::getStridesInLoad(ArrayRef<Index> strides) {
  return llvm::map_to_vector<2>(
      strides, [](Index stride) { return Index(stride.is(0) ? 0 : 1); });
}

SmallVector<Fields> red::loadTerms(const GpuReduction &reduction,
                                   const Offsets &offsets, int64_t width,
                                   ArrayRef<Index> strides) {
  Offsets steps = getStridesInLoad(strides);
  SmallVector<Fields> elements(width);
  for (size_t input = 0; input < reduction.operands.getNumInputs(); ++input) {
    // As scalars, positions are plain sums, which later steps can simplify.
    if (reduction.operands.holdsPositions(input)) {
      for (int64_t i = 0; i < width; ++i)
        elements[i].push_back(
            reduction.operands.load(input, {advance(offsets, steps, i)}));
      continue;
    }
    Lanes loaded = reduction.operands.load(
        input, {offsets, steps, width, std::nullopt, /*isAligned=*/true});
    for (int64_t i = 0; i < width; ++i)
      elements[i].push_back(loaded.extract(i));
  }
  for (Fields &element : elements)
    element = reduction.operands.runPrologue(element);
  return elements;
}

void red::forEachSliceBelow(Emitter &emitter, ArrayRef<Index> slices,
                            Index warpEnd, Index end,
                            function_ref<void(size_t)> store) {
  // Under a branch each, LLVM would sink the slices' loads there too, and they
  // would wait for one another.
  emitter.when(
      slices.size() == 1 ? false : warpEnd <= end,
      [&] {
        for (size_t i = 0; i < slices.size(); ++i)
          store(i);
      },
      [&] {
        for (size_t i = 0; i < slices.size(); ++i)
          emitter.when(slices[i] < end, [&] { store(i); });
      });
}

State red::shuffleXor(Emitter &emitter, const State &state, int64_t mask) {
  Type i32 = emitter.getI32Type();
  // A narrower width would name only the first lanes, not groups of them.
  auto shuffleWord = [&](Lanes word) {
    return Lanes(emitter, gpu::ShuffleOp::create(
                              emitter, word.cast<arith::TruncIOp>(i32), mask,
                              kWarpLanes, gpu::ShuffleMode::XOR)
                              .getShuffleResult());
  };
  return mapFields(state, [&](Lanes field) {
    Lanes bits = field.bitcast();
    Type type = bits.getType();
    if (bits.getBits() <= 32)
      return shuffleWord(bits.cast<arith::ExtUIOp>(i32))
          .cast<arith::TruncIOp>(type)
          .bitcast(field.getType());
    Lanes low = shuffleWord(bits).cast<arith::ExtUIOp>(type);
    Lanes high = shuffleWord(bits >> 32).cast<arith::ExtUIOp>(type);
    return (low | (high << 32)).bitcast(field.getType());
  });
}

State red::mergeInWarp(const GpuReduction &reduction, State state, Index lanes,
                       int64_t apart) {
  Emitter &emitter = reduction.emitter;
  for (int64_t mask = apart; mask < kWarpLanes; mask *= 2)
    state = reduction.shuffleIf(
        lanes > mask,
        [&] {
          return reduction.combiners.merge(state,
                                           shuffleXor(emitter, state, mask));
        },
        state);
  return state;
}
