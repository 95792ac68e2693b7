#include "HeldElements.h"

using namespace mlir;
using namespace mlir::red;

/// A load cannot pass a store that may overwrite it. So the last step makes the
/// loads for so many elements before it stores any, which keeps them in flight
/// together.
static constexpr int64_t kElementsInBatch = 16;

/// Picks the entries for the operands of `step` out of `numbers`, which has an
/// entry for each slot.
static Offsets pick(const StageStep &step, ArrayRef<Index> numbers) {
  return llvm::map_to_vector<2>(step.getSlots(),
                                [&](size_t slot) { return numbers[slot]; });
}

HeldElements::HeldElements(Emitter &emitter, Layout layout,
                           size_t firstTemporary, GpuVersionAttr version,
                           const GpuGrid &grid, const Place &place)
    : emitter(emitter), slots(std::move(layout)),
      firstTemporary(firstTemporary),
      isRows(version.getStrategy() == GpuStrategy::Rows),
      width(version.getLoadWidth()),
      loadStrides(getStridesInLoad(
          (isRows ? slots.reduced : slots.kept).back().strides)) {
  // With these weights, a point's position is its number in the slice.
  Index weight = 1;
  for (Group &group : llvm::reverse(slots.reduced)) {
    group.weight = weight;
    weight = weight * group.extent;
  }
  turns =
      (isRows ? listRowTurns : listColumnTurns)(slots, version, grid, place);
}

void HeldElements::keepOnlyInputs(Launcher &launcher, Index thread) {
  Lanes zero = Lanes::number(emitter, emitter.getI64Type(), 1, 0);
  hiddenZero = launcher.allocateShared(zero.getType(), 1);
  emitter.when(thread == 0, [&] { emitter.store(zero, hiddenZero, 0); });
}

/// After an exclusive or with the hidden 0, LLVM and ptxas take the elements
/// for new ones, and so keep nothing that was computed from the old.
void HeldElements::startStep() {
  if (!hiddenZero)
    return;
  Lanes zero = emitter.load(hiddenZero, 0);
  for (auto &[key, pieces] : held) {
    if (isSharedBySlices(slots, std::get<0>(key)))
      pieces.clear();
    for (Lanes &piece : pieces) {
      Lanes bits = piece.bitcast();
      bits =
          bits ^
          zero.cast<arith::TruncIOp>(bits.getElementType()).splat(bits.size());
      piece = bits.bitcast(piece.getElementType());
    }
  }
}

HeldElements::Source HeldElements::locateLoad(const StageStep &step,
                                              size_t turn, int64_t load) const {
  const auto &[first, exists] = turns[turn].loads[load];
  if (!step.isMap())
    return {turn, load, pick(step, first.offsets), pick(step, loadStrides),
            exists};
  bool hasOwnGroups = !slots.points.empty();
  Point point = hasOwnGroups
                    ? locate({turns[turn].slice}, slots.points, first.position)
                    : first;
  const Group &inSlice =
      hasOwnGroups ? slots.points.back() : slots.reduced.back();
  return {turn, load, pick(step, point.offsets),
          pick(step, (isRows ? inSlice : slots.kept.back()).strides), exists};
}

Access HeldElements::Source::createAccess(int64_t first, int64_t points) const {
  return createWideAccess(advance(offsets, strides, first), strides, points);
}

bool HeldElements::isOfSlice(size_t slot) const {
  return llvm::all_of(
      llvm::concat<const Group>(slots.reduced, slots.points),
      [&](const Group &group) { return group.strides[slot].is(0); });
}

Fields HeldElements::loadPieces(Operands &operands, size_t input,
                                const Source &source, int64_t points) {
  auto load = [&] {
    Fields pieces;
    for (int64_t first = 0; first < width; first += points)
      pieces.push_back(
          operands.load(input, source.createAccess(first, points)));
    return State{pieces};
  };
  return emitter.choose(source.exists, load, [&] {
    return State{Fields(
        width / points,
        Lanes::number(emitter, operands.getLoadedType(input), points, 0))};
  })[0];
}

Fields HeldElements::take(const StageStep &step, Operands &operands,
                          size_t input, Source source, int64_t points) {
  // As scalars, positions are plain sums, which later steps can simplify.
  if (operands.holdsPositions(input)) {
    source.exists = true;
    return loadPieces(operands, input, source, 1);
  }
  size_t slot = step.getSlots()[input];
  if (isOfSlice(slot))
    source = {source.turn, 0, pick(step, turns[source.turn].slice),
              source.strides, true};
  Fields &pieces = held[{slot, source.turn, source.load}];
  // A temporary in shared memory is not aligned for wide loads.
  if (pieces.empty())
    pieces = loadPieces(operands, input, source,
                        slot >= firstTemporary ? 1 : points);
  Fields elements;
  for (Lanes piece : pieces)
    for (int64_t i = 0; i < piece.size(); ++i)
      elements.push_back(piece.extract(i));
  return elements;
}

SmallVector<Fields> HeldElements::takeInputs(const StageStep &step,
                                             Operands &operands,
                                             const Source &source,
                                             int64_t points) {
  SmallVector<Fields> elements(width);
  size_t count = (step.isMap() ? step.lateInputs : step.inputs).size();
  for (size_t input = 0; input < count; ++input)
    for (auto [element, value] :
         llvm::zip_equal(elements, take(step, operands, input, source, points)))
      element.push_back(value);
  return elements;
}

void HeldElements::load(const StageStep &step, Operands &operands) {
  SmallVector<std::pair<size_t, Source>> wanted;
  Condition hasAny = false;
  for (auto [turn, own] : llvm::enumerate(turns)) {
    hasAny = hasAny || own.loads.front().exists;
    for (int64_t load = 0; load < static_cast<int64_t>(own.loads.size());
         ++load)
      for (auto [input, slot] : llvm::enumerate(step.inputs))
        if (!operands.holdsPositions(input) && !isOfSlice(slot) &&
            !isSharedBySlices(slots, slot) && !held.count({slot, turn, load}))
          wanted.emplace_back(input, locateLoad(step, turn, load));
  }
  if (wanted.empty())
    return;
  // ptxas would put each load just before its first use, and so have only a few
  // in flight. A branch around all of them keeps them together.
  auto loadAll = [&](bool isSpare) {
    return llvm::map_to_vector<1>(wanted, [&](auto each) {
      each.second.exists = !isSpare && each.second.exists;
      return loadPieces(operands, each.first, each.second, width);
    });
  };
  State loaded = emitter.choose(
      hasAny, [&] { return loadAll(false); }, [&] { return loadAll(true); });
  for (auto [each, pieces] : llvm::zip_equal(wanted, loaded))
    held[{step.inputs[each.first], each.second.turn, each.second.load}] =
        pieces;
}

SmallVector<Fields> HeldElements::getTerms(const StageStep &step,
                                           Operands &operands, size_t turn,
                                           int64_t load) {
  return llvm::map_to_vector(
      takeInputs(step, operands, locateLoad(step, turn, load), width),
      [&](const Fields &inputs) { return operands.runPrologue(inputs); });
}

void HeldElements::store(const StageStep &step, Operands &operands,
                         const Source &source, ArrayRef<Fields> inputs,
                         int64_t points) {
  // The terms were scalars too, or else LLVM could not share work with them.
  auto results = llvm::map_to_vector(
      inputs, [&](const Fields &own) { return operands.runMap(own); });
  for (int64_t first = 0; first < width; first += points)
    for (size_t output = 0; output < step.outputs.size(); ++output) {
      size_t operand = step.lateInputs.size() + output;
      SmallVector<Value> lanes;
      for (const Fields &own : ArrayRef(results).slice(first, points))
        lanes.push_back(operands.toStored(operand, own[output]));
      operands.store(operand, source.createAccess(first, points),
                     fromScalars(emitter, lanes));
    }
}

void HeldElements::write(const StageStep &step, Operands &operands,
                         int64_t points) {
  std::vector<std::pair<Source, SmallVector<Fields>>> batch;
  auto storeBatch = [&] {
    for (const auto &each : std::exchange(batch, {}))
      emitter.when(each.first.exists, [&] {
        store(step, operands, each.first, each.second, points);
      });
  };
  for (auto [number, turn] : llvm::enumerate(turns))
    for (auto load :
         llvm::seq<int64_t>(static_cast<int64_t>(turn.loads.size()))) {
      Source source = locateLoad(step, number, load);
      batch.emplace_back(source, takeInputs(step, operands, source, points));
      if (static_cast<int64_t>(batch.size()) * width >= kElementsInBatch)
        storeBatch();
    }
  storeBatch();
}
