// A reduction whose merge is not commutative, in vectors. It fills them as a
// scan does. Along a row, neighbouring lanes merge by shuffles. Across columns,
// each lane has a slice of its own.

#include "Conversion/Common/InOrder.h"
#include "Parallel.h"
#include "Shuffles.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// The vectors of a row that merge in registers. Their last merges fill few
/// lanes, so fewer would spend most of their time on those.
static constexpr int64_t kVectorsAtOnce = 16;
/// A strip of columns has so many vectors. Its states, one for each level of
/// the tree, then stay in the L1 cache.
static constexpr int64_t kVectorsInStrip = 32;

/// Reduces `elements` of one slice. Only whole leaves of a contiguous row use
/// vectors; a tail, or a slice of any other layout, uses scalars.
static State reduceRow(InOrderReducer &reducer, int64_t lanes,
                       const Point &first, Span elements) {
  const Layout &layout = reducer.core.layout;
  const CombinerSet &combiners = reducer.combiners;
  ArrayRef<Index> along = layout.reduced.back().strides;
  int64_t length = kVectorsAtOnce * lanes;
  auto reduceVectors = [&](Index begin) {
    SmallVector<State> vectors;
    for (int64_t at = 0; at < length; at += lanes) {
      Access access{advance(first.offsets, along, begin + at), along, lanes};
      access.testsStrides = true;
      vectors.push_back(combiners.lift(reducer.operands.read(access).values));
    }
    auto merge = [&](const State &a, const State &b) {
      return combiners.merge(a, b);
    };
    return mergeLanesOfEach({mergeLanesOfEach(vectors, merge)}, merge);
  };
  Condition isPlain =
      countPoints(layout.getSegmentGroups()) == 1 && along.front() == 1;
  return mergeLeaves(reducer.emitter, combiners, ceilDiv(elements.size, length),
                     [&](Index leaf) {
                       Span own = getPiece(elements.size, length, leaf);
                       own.begin = elements.begin + own.begin;
                       return reducer.emitter.choose(
                           isPlain && own.size == length,
                           [&] { return reduceVectors(own.begin); },
                           [&] { return reducer.reduceScalars(first, own); });
                     });
}

/// Reduces one part of `width` columns, which fill at least one vector. The
/// last vector overlaps the one before it.
static void reduceColumns(InOrderReducer &reducer, int64_t lanes,
                          Index firstSlice, Index width, Index part) {
  constexpr int64_t kLeafLength = InOrderReducer::kLeafLength;
  Emitter &emitter = reducer.emitter;
  const Layout &layout = reducer.core.layout;
  const CombinerSet &combiners = reducer.combiners;
  Span rows = reducer.parts.getElements(part);
  Index leaves = ceilDiv(rows.size, kLeafLength);
  Index pitch = roundUp(width, lanes);
  StateArray stack =
      StateArray::allocate(emitter, combiners.identity(emitter, 1),
                           countPairwiseSlots(1, leaves) * pitch);
  Point first = reducer.locateSlice(firstSlice);
  ArrayRef<Index> across = layout.kept.back().strides;
  auto readRow = [&](Index row, Index place) {
    Offsets start = locate(first, layout.reduced, rows.begin + row).offsets;
    Access access{advance(start, across, min(place, width - lanes)), across,
                  lanes};
    access.testsStrides = true;
    return combiners.lift(reducer.operands.read(access).values);
  };
  emitPairwise(
      emitter, 1, leaves,
      [&](Index, Index leaf, Index slot) {
        emitter.loop(0, width, lanes, [&](Index place) {
          stack.store(
              reducer.mergeLeaf(leaf * kLeafLength, rows.size, lanes,
                                [&](Index row) { return readRow(row, place); }),
              slot * pitch + place);
        });
      },
      [&](Index slot) {
        emitter.loop(0, width, lanes, [&](Index place) {
          StateArray own = stack.from(slot * pitch + place);
          State earlier = own.load(0, lanes);
          own.store(combiners.merge(earlier, own.load(pitch, lanes)), 0);
        });
      });
  emitter.loop(0, width, lanes, [&](Index place) {
    reducer.deliver(firstSlice + min(place, width - lanes), part,
                    stack.load(place, lanes));
  });
}

void red::emitInOrderTasks(Emitter &emitter, const Core &core,
                           const CpuTarget &target) {
  auto forEach = [&](StringRef role, Index count,
                     function_ref<void(Index)> body) {
    Index perTask = ceilDiv(count, core.threads * kTasksPerThread);
    runTasks(emitter, core.name + "_" + role, ceilDiv(count, perTask),
             core.threads > 1, [&](Index task) {
               Span own = getPiece(count, perTask, task);
               emitter.loop(own.size, [&](Index i) { body(own.begin + i); });
             });
  };
  InOrderReducer reducer(emitter, core, target.instructions);
  int64_t lanes = core.op.getCpuSchedule().getVectorBits() /
                  reducer.combiners.getTraits().laneBits;
  const Group &across = core.layout.kept.back();
  auto reduceStrips = [&] {
    // The last strip takes the columns that would not fill another.
    int64_t usual = kVectorsInStrip * lanes;
    Index strips = max(across.extent / usual, 1);
    Index parts = reducer.parts.perSlice;
    forEach("columns", reducer.parts.slices / across.extent * parts * strips,
            [&](Index number) {
              Index strip = number % strips;
              Index slab = number / strips / parts;
              emitter.outline((core.name + "_strip").str(), [&] {
                reduceColumns(reducer, lanes,
                              slab * across.extent + strip * usual,
                              select(strip + 1 < strips, usual,
                                     across.extent - strip * usual),
                              number / strips % parts);
              });
            });
  };
  // An output may be the buffer of a late input, and must then be written once.
  Condition mayOverlap =
      core.op.getLateInputs().empty() || across.extent % lanes == 0;
  emitter.when(
      across.strides.front() == 1 && across.extent >= lanes && mayOverlap &&
          core.layout.reduced.back().strides.front() != 1,
      reduceStrips, [&] {
        reducer.reduceParts(forEach, [&](const Point &first, Span elements) {
          return reduceRow(reducer, lanes, first, elements);
        });
      });
  reducer.mergeParts(forEach);
}
