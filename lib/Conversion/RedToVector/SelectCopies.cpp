// Slices of a middling length. A *worker* is a task with a buffer. It copies
// the keys of a slice there, and runs quickselect on them. It copies a whole
// strip of columns at once, since their elements share cache lines.

#include "Conversion/Common/WorkspacePlan.h"
#include "CopiedKeys.h"
#include "Parallel.h"
#include "Prefetcher.h"
#include "SelectMethods.h"
#include "Shuffles.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// The keys of a strip of columns should stay in L2.
static constexpr int64_t kStripBytes = 512 << 10;
static constexpr int64_t kWidestStrip = 64;
/// The copy of a strip prefetches so many rows ahead.
static constexpr int64_t kRowsAhead = 8;

namespace {
struct CopyPlan {
  CopyPlan(StridedOp op, const Layout &layout, Index threads,
           Condition areColumns) {
    SelectShape shape(op, layout);
    int64_t lanes =
        op.getCpuSchedule().getVectorBits() / shape.keyType.getWidth();
    Index across = shape.batch.back().extent;
    // An odd number of cache lines keeps the slices in different sets.
    int64_t perLine = countPerLine(shape.keyType.getWidth());
    pitch = roundUp(shape.length + kKeyPadding, 2 * perLine) + perLine;
    Index fitting =
        min(kStripBytes / (pitch * shape.getKeyBytes()), kWidestStrip);
    width = select(areColumns, roundUp(min(max(fitting, 1), across), lanes), 1);
    stripsPerLine = ceilDiv(across, width);
    strips = shape.slices / across * stripsPerLine;
    // Each worker's buffer costs page faults, so large ones are few.
    Index perThread =
        select(width * pitch <= kSmallBuffer * 4, kWorkersPerThread, 1);
    workers = min(strips, select(threads == 1, 1, threads * perThread));
    keysPerWorker = (width + 1) * pitch;
    ranksPerWorker = roundUp(countListedRanks(shape), countPerLine(64));
    keys = workspace.take(workers * keysPerWorker * shape.getKeyBytes());
    ranks = workspace.take(workers * ranksPerWorker * sizeof(int64_t));
  }

  /// The room for the keys of one slice.
  Index pitch;
  /// The slices of a strip.
  Index width;
  Index stripsPerLine;
  Index strips;
  Index workers;
  /// Beside its strip, a worker has room for quickselect to move a slice to.
  Index keysPerWorker;
  Index ranksPerWorker;
  WorkspacePlan workspace;
  Span keys;
  Span ranks;
};
} // namespace

/// Copies the keys of so many `columns`, from `first` on. They lie `pitch`
/// apart in `keys`, and last keys follow each.
static void copyColumns(Selector &selector, const Selector::Slice &first,
                        Index columns, Value keys, Index at, Index pitch) {
  Emitter &emitter = selector.emitter;
  const SelectShape &shape = selector.shape;
  ArrayRef<Index> across = shape.batch.back().strides;
  ArrayRef<Index> along = selector.core.layout.reduced.back().strides;
  int64_t lanes = countKeyLanes(selector);
  Prefetcher prefetcher(emitter, selector.operands, kCacheLineBytes);
  emitter.loop(0, shape.length, lanes, [&](Index top) {
    auto rows = llvm::map_to_vector(llvm::seq(lanes), [&](int64_t row) {
      return selector.locatePlace(first, min(top + row, shape.length - 1))
          .offsets;
    });
    auto copySquare = [&](Index left, std::optional<Index> valid) {
      auto square = llvm::map_to_vector(rows, [&](const Offsets &row) {
        Access access{advance(row, across, left), across, lanes, valid};
        prefetcher.fetch(
            {advance(access.offsets, along, kRowsAhead), across, lanes});
        return selector.readKeys(access);
      });
      Index column = left;
      for (Lanes own : transposeSquare(square))
        emitter.store(own, keys,
                      at + std::exchange(column, column + 1) * pitch + top);
    };
    Index rest = columns % lanes;
    emitter.loop(0, columns - rest, lanes,
                 [&](Index left) { copySquare(left, std::nullopt); });
    emitter.when(rest != 0, [&] { copySquare(columns - rest, rest); });
  });
  emitter.loop(columns, [&](Index column) {
    emitter.store(selector.getLastKey(lanes), keys,
                  at + column * pitch + shape.length);
  });
}

Index red::countCopiedSliceBytes(StridedOp op, const Layout &layout,
                                 Index threads, Condition areColumns) {
  return CopyPlan(op, layout, threads, areColumns).workspace.getBytes();
}

void red::selectInCopies(Selector &selector, Quickselect &quickselect,
                         Condition areColumns) {
  Emitter &emitter = selector.emitter;
  const Core &core = selector.core;
  const SelectShape &shape = selector.shape;
  CopyPlan plan(core.op, core.layout, core.threads, areColumns);
  Value keys = viewPiece(emitter, core, plan.keys, shape.keyType);
  Value ranks = viewPiece(emitter, core, plan.ranks, emitter.getI64Type());
  size_t across = shape.batch.size() - 1;

  auto selectInStrip = [&](Index worker, Index strip) {
    Span own = getPiece(shape.batch.back().extent, plan.width,
                        across == 0 ? strip : strip % plan.stripsPerLine);
    Selector::Slice first =
        selector.move(selector.locateSlice(strip / plan.stripsPerLine, across),
                      across, own.begin);
    Index spare = worker * plan.keysPerWorker;
    Index homes = spare + plan.pitch;
    emitter.when(
        areColumns,
        [&] {
          copyColumns(selector, first, own.size, keys, homes, plan.pitch);
        },
        [&] { copyKeys(selector, first, {0, shape.length}, keys, homes); });
    emitter.loop(own.size, [&](Index i) {
      Selector::Slice slice = selector.move(first, across, i);
      Quickselect::Job job{
          keys,  homes + i * plan.pitch,
          spare, shape.length,
          ranks, {worker * plan.ranksPerWorker, countListedRanks(shape)}};
      Index numbers = countNumbers(selector, keys, {job.home, job.count});
      listRanks(selector, slice, selector.getCounts(numbers, shape.length),
                ranks, job.wanted.begin);
      quickselect.run(job);
      writePlaces(selector, slice, {0, shape.places.extent}, numbers, job);
    });
  };
  runTasks(emitter, core.name + "_copies", plan.workers, core.threads > 1,
           [&](Index worker) {
             Span own = getShare(plan.strips, plan.workers, worker);
             emitter.loop(own.begin, own.begin + own.size, 1,
                          [&](Index strip) { selectInStrip(worker, strip); });
           });
}
