#include "Strips.h"

#include "Conversion/Common/Rescue.h"
#include "Streaming.h"

#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

StripReducer::StripReducer(Emitter &emitter, const Core &core,
                           const CpuTarget &target, const TaskGrid &grid,
                           const RangeFlags &flags)
    : emitter(emitter), core(core), layout(core.layout), grid(grid),
      schedule(core.op.getCpuSchedule()), target(target), flags(flags),
      combiners(createCombiners(core.op, target.instructions)),
      operands(emitter, core.op, core.operands, target.instructions,
               target.maskedLoadBits),
      sizes(combiners.getTraits(), schedule.getVectorBits()),
      lanes((grid.width * grid.slabs).is(1) ? 1 : sizes.state),
      pitch(roundUp(grid.width * grid.slabs, sizes.state) + kStatePadding) {}

void StripReducer::shareDecisions() {
  if (stopsEarly() && !grid.getParts().is(1))
    decidedParts.emplace(emitter, grid.getParts());
}

bool StripReducer::stopsEarly() const {
  return combiners.getTraits().canBeDecided && layout.reduced.size() == 1 &&
         !grid.tiles.count.is(1);
}

Condition StripReducer::isDecided(const Strip &strip,
                                  const StateArray &states) {
  return areDecided(emitter, combiners, states, strip.getSize(), lanes);
}

Strip red::locateStrip(const Layout &layout, const TaskGrid &grid,
                       Index number) {
  ArrayRef<Group> kept = layout.kept;
  Index perRow = ceilDiv(kept.back().extent, grid.width);
  Span columns = getPiece(kept.back().extent, grid.width, number % perRow);
  Point first = locate({layout.offsets}, kept.back(), columns.begin);
  if (kept.size() == 1)
    return {first, columns.size, 1};

  const Group &outer = kept[kept.size() - 2];
  number = number / perRow;
  Index perOuter = ceilDiv(outer.extent, grid.slabs);
  Span slabs = getPiece(outer.extent, grid.slabs,
                        kept.size() == 2 ? number : number % perOuter);
  first = locate(first, outer, slabs.begin);
  if (kept.size() > 2)
    first = locate(first, kept.drop_back(2), number / perOuter);
  return {first, columns.size, slabs.size};
}

StateArray StripReducer::allocateStack(Index outer, Index inner) {
  return StateArray::allocate(
      emitter, combiners.identity(emitter, 1),
      (combiners.getTraits().isExact ? 2 : countPairwiseSlots(outer, inner)) *
          pitch);
}

StateArray StripReducer::getWorkspace(Index strip, Index part) {
  return StateArray::view(emitter, combiners.identity(emitter, 1),
                          grid.workspaceStates, core.workspace)
      .from((strip * grid.getParts() + part) * grid.workspacePitch);
}

void StripReducer::copy(const Strip &strip, const StateArray &from,
                        const StateArray &to) {
  emitter.loop(0, strip.getSize(), lanes,
               [&](Index i) { to.store(from.load(i, lanes), i); });
}

void StripReducer::mergePairwise(
    const Strip &strip, const StateArray &stack, Index outer, Index inner,
    function_ref<void(Index, Index, const StateArray &)> produce) {
  auto merge = [&](Index slot) {
    StateArray left = stack.from(slot * pitch);
    emitter.loop(0, strip.getSize(), lanes, [&](Index i) {
      State state = left.load(i, lanes);
      left.store(combiners.merge(state, left.load(pitch + i, lanes)), i);
    });
  };
  if (!combiners.getTraits().isExact)
    return emitPairwise(
        emitter, outer, inner,
        [&](Index group, Index node, Index slot) {
          produce(group, node, stack.from(slot * pitch));
        },
        merge);
  // Any order will do, and this one needs only two slots.
  auto isDone = [&](const State &) { return isDecided(strip, stack); };
  emitter.loop(outer, [&](Index group) {
    emitter.loopUntil(
        0, inner, 1, {}, stopsEarly() ? Emitter::IsDone(isDone) : nullptr,
        [&](Index node, const State &) {
          Condition isFirst = group + node == 0;
          produce(group, node, stack.from(select(isFirst, 0, pitch)));
          emitter.when(!isFirst, [&] { merge(0); });
          return State();
        });
  });
}

/// Whether an output may be the very buffer of a late input.
static bool mayUpdateInPlace(StridedOp op) {
  return !op.isStaged() && llvm::any_of(op.getLateInputs(), [&](Value late) {
    return llvm::any_of(op.getOutputs(), [&](Value output) {
      return getElementTypeOrSelf(output) == getElementTypeOrSelf(late);
    });
  });
}

bool StripReducer::finishesAtOnce(CpuVersionAttr version) const {
  // Results that are written at once may have to be written a second time.
  const CombinerTraits &traits = combiners.getTraits();
  if ((traits.mayNeedRescue || traits.multipliesFloats) &&
      mayUpdateInPlace(core.op))
    return false;
  return layout.reduced.size() == 1 &&
         describe(version).finishesAtOnce(
             {version, layout, sizes.rowLeaf,
              getColumnSteps(combiners.getTraits()), /*perTask=*/0});
}

void StripReducer::reducePart(const Strip &strip, Index stripNumber, Index part,
                              ArrayRef<int64_t> versions) {
  flags.clear();
  SmallVector<int64_t> atOnce;
  SmallVector<int64_t> throughStates;
  Condition isAtOnce = false;
  for (int64_t number : versions) {
    bool isOwnAtOnce = finishesAtOnce(schedule.getVersions()[number]);
    (isOwnAtOnce ? atOnce : throughStates).push_back(number);
    if (isOwnAtOnce)
      isAtOnce = isAtOnce || grid.version == number;
  }
  emitter.when(
      throughStates.empty() ? true : isAtOnce,
      [&] { reduceAtOnce(strip, atOnce); },
      [&] {
        emitter.when(
            decidedParts ? decidedParts->hasEarlier(stripNumber, part) : false,
            [&] { skip(strip, getWorkspace(stripNumber, part)); },
            [&] {
              reduceThroughStates(strip, stripNumber, part, throughStates);
            });
      });
}

void StripReducer::reduceAtOnce(const Strip &strip,
                                ArrayRef<int64_t> versions) {
  // A late input may be an output too.
  Index room = core.op.getLateInputs().empty() ? strip.getSize() : 0;
  Tile tile{strip.first,  strip.width, layout.reduced.back().extent,
            std::nullopt, AtOnce(),    room};
  const CombinerTraits &traits = combiners.getTraits();
  if (!traits.mayNeedRescue)
    return dispatch(tile, strip.slabs, versions);

  int64_t most = 0;
  for (int64_t number : versions)
    most = std::max(most, schedule.getVersions()[number].getStrip());
  tile.results = StateArray::allocate(
      emitter, combiners.identity(emitter, 1),
      strip.getSize().getConstant().value_or(most) + kStatePadding);
  Lanes zero = Lanes::number(emitter, emitter.getI8Type(), 1, 0);
  Value needsStates = emitter.allocateOnStack(zero.getType(), 1);
  emitter.store(zero, needsStates, 0);
  auto areStatesNeeded = [&] {
    RaisedFlags raised = flags.read();
    return Condition(emitter, emitter.load(needsStates, 0) != zero) ||
           raised.overflow ||
           (Condition(traits.addsSquares) && raised.underflow);
  };
  // If the first trip shows that the states are needed, a second keeps them.
  emitter.loop(2, [&](Index trip) {
    Index isDue = emitter.chooseIndex(
        trip == 0, [] { return Index(1); },
        [&] { return select(areStatesNeeded(), 1, 0); });
    emitter.when(isDue == 1, [&] {
      tile.atOnce = {trip == 1, needsStates};
      dispatch(tile, strip.slabs, versions);
      emitter.when(trip == 1, [&] {
        rescueIfDoubtful(strip, *tile.results, /*isMerged=*/false, nullptr);
      });
    });
  });
}

void StripReducer::reduceAndStream(Strip strip, Index stripNumber, Index part,
                                   ArrayRef<int64_t> versions) {
  size_t output = layout.offsets.size() - 1;
  OutputStream(emitter, operands, output, sizes.bits)
      .spoolRun(grid.streamsResults, strip.first.offsets[output],
                strip.getSize(), [&](Index offset) {
                  strip.first.offsets[output] = offset;
                  reducePart(strip, stripNumber, part, versions);
                });
}

void StripReducer::skip(const Strip &strip, const StateArray &states) {
  emitter.loop(0, strip.getSize(), lanes, [&](Index i) {
    states.store(combiners.identity(emitter, lanes), i);
  });
}

void StripReducer::reduceThroughStates(const Strip &strip, Index stripNumber,
                                       Index part, ArrayRef<int64_t> versions) {
  const Group &along = layout.reduced.back();
  Span segments = getPiece(grid.segments.count, grid.segments.perPart,
                           part / grid.tiles.parts);
  Span tiles =
      getPiece(grid.tiles.count, grid.tiles.perPart, part % grid.tiles.parts);
  StateArray stack = allocateStack(grid.segments.perPart, grid.tiles.perPart);
  mergePairwise(
      strip, stack, ceilDiv(segments.size, grid.tileSegments), tiles.size,
      [&](Index group, Index tile, const StateArray &results) {
        Span span = getPiece(along.extent, grid.tileLength, tiles.begin + tile);
        Index segment = group * grid.tileSegments;
        Point first = locate(strip.first, layout.getSegmentGroups(),
                             segments.begin + segment);
        dispatch({locate(first, along, span.begin), strip.width, span.size,
                  results, /*atOnce=*/std::nullopt, /*room=*/0,
                  min(segments.size - segment, grid.tileSegments)},
                 strip.slabs, versions);
      });
  emitter.when(
      grid.getParts() == 1, [&] { finish(strip, stack, /*isMerged=*/false); },
      [&] {
        copy(strip, stack, getWorkspace(stripNumber, part));
        flags.share();
        if (decidedParts)
          emitter.when(isDecided(strip, stack),
                       [&] { decidedParts->announce(stripNumber, part); });
      });
}

void StripReducer::mergeParts(const Strip &strip, Index stripNumber) {
  flags.clear();
  StateArray stack = allocateStack(grid.segments.parts, grid.tiles.parts);
  mergePairwise(strip, stack, grid.segments.parts, grid.tiles.parts,
                [&](Index group, Index node, const StateArray &results) {
                  Index part = group * grid.tiles.parts + node;
                  copy(strip, getWorkspace(stripNumber, part), results);
                });
  finish(strip, stack, /*isMerged=*/true);
}

void StripReducer::dispatch(const Tile &tile, Index slabs,
                            ArrayRef<int64_t> numbers) {
  CpuVersionAttr version = schedule.getVersions()[numbers.front()];
  emitter.when(
      numbers.size() == 1 ? true : grid.version == numbers.front(),
      [&] { runVersion(version, tile, slabs); },
      [&] { dispatch(tile, slabs, numbers.drop_front()); });
}

void StripReducer::runVersion(CpuVersionAttr version, const Tile &tile,
                              Index slabs) {
  auto run = [&](const CombinerSet &own) {
    return emitter.outline(
        (core.name + "_" + stringifyCpuStrategy(version.getStrategy())).str(),
        [&] {
          Prefetcher prefetcher(emitter, operands, version.getPrefetch(),
                                toNextStrip);
          emitTiles({emitter, operands, own, specialize(layout, version),
                     version, sizes, prefetcher},
                    tile, slabs);
        });
  };
  if (!combiners.getTraits().multipliesFloats ||
      !target.instructions.rangeFlags) {
    run(combiners);
    return;
  }
  // Plain products are several times as fast. Once one has left the range, this
  // tile and the rest of the strip take the unbounded ones.
  auto hasLeftRange = [&] {
    RaisedFlags raised = flags.read();
    return raised.overflow || raised.underflow;
  };
  emitter.when(!hasLeftRange(), [&] {
    // Once inlined, arithmetic could move past the next look at the flags.
    run(createCombiners(core.op, target.instructions, Products::Checked))
        .setNoInline(true);
  });
  emitter.when(hasLeftRange(), [&] { run(combiners); });
}

void StripReducer::finish(const Strip &strip, const StateArray &states,
                          bool isMerged) {
  ArrayRef<Index> strides = layout.kept.back().strides;
  Index elements = countPoints(layout.reduced);
  Index size = strip.getSize();
  rescueIfDoubtful(strip, states, isMerged, [&] {
    emitter.loop(0, size, lanes, [&](Index i) {
      Index valid = (size % lanes).is(0) ? lanes : min(size - i, lanes);
      operands.write(
          {advance(strip.first.offsets, strides, i), strides, lanes, valid},
          combiners.finish(states.load(i, lanes), elements));
    });
  });
}

void StripReducer::rescueIfDoubtful(const Strip &strip,
                                    const StateArray &states, bool isMerged,
                                    function_ref<void()> otherwise) {
  if (!combiners.getTraits().mayNeedRescue)
    return otherwise();
  Index size = strip.getSize();
  auto hasDoubts = [&](RaisedFlags raised) {
    auto doubt = [&](Index i) {
      return combiners.isDoubtful(states.load(i, lanes),
                                  countPoints(layout.reduced), raised);
    };
    Index last = (size - 1) / lanes * lanes;
    Lanes exists =
        Lanes::tailMask(emitter, emitter.getI32Type(), lanes, size - last);
    return holdsInAnyLane(emitter.loop(0, last, lanes, {{doubt(last) & exists}},
                                       [&](Index i, const State &seen) {
                                         return State{{seen[0][0] | doubt(i)}};
                                       })[0][0]);
  };
  auto readFlags = [&] { return isMerged ? flags.readShared() : flags.read(); };
  // The flags are read only after a branch on the states, which makes sure that
  // these have been computed by then.
  Index needsRescue = emitter.chooseIndex(
      hasDoubts({}), [&] { return select(hasDoubts(readFlags()), 1, 0); },
      [] { return Index(0); });
  auto finishOneByOne = [&] {
    RaisedFlags raised = readFlags();
    emitter.loop(size, [&](Index i) {
      Point slab =
          layout.kept.size() == 1
              ? strip.first
              : locate(strip.first, layout.kept[layout.kept.size() - 2],
                       i / strip.width);
      finishWithRescue(
          emitter, operands, combiners, layout,
          locate(slab, layout.kept.back(), i % strip.width).offsets,
          states.load(i), raised);
    });
  };
  emitter.when(
      needsRescue != 0,
      [&] {
        emitter.outline((core.name + "_rescue").str(), finishOneByOne)
            .setNoInline(true);
      },
      otherwise);
}
