#include "RowTables.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// It takes so many states to be worth a task.
static constexpr int64_t kStatesPerTask = 16384;
/// States come from a cache, so their prefetches need not run further ahead.
static constexpr int64_t kMostRowsAhead = 16;

RowTables::RowTables(const GroupShape &shape, const GroupCombiner &combiner,
                     WorkspacePlan &workspace)
    : combiner(combiner), strips(shape, combiner, /*usesVectors=*/true),
      blocks(shape.countBlocks()), blockLength(ceilDiv(shape.length, blocks)),
      tables(blocks * strips.count), records(tables * shape.size),
      stacks(workspace, records, tables, combiner.isExact() ? 0 : blockLength),
      states(workspace.take((records + stacks.nodes) * strips.rowLength *
                            combiner.getStateBytes())),
      counts(workspace.take(records * sizeof(int32_t))) {}

StateArray RowTables::getRow(const GroupWork &work, Index number) const {
  return StateArray::view(work.emitter, combiner.identity(work.emitter, 1),
                          (records + stacks.nodes) * strips.rowLength,
                          work.view(states, work.emitter.getI8Type()))
      .from(number * strips.rowLength);
}

void RowTables::prefetchRow(const GroupWork &work, Index number) const {
  int64_t widest = 0;
  for (Type type : combiner.getStateTypes())
    widest = std::max<int64_t>(widest, type.getIntOrFloatBitWidth());
  StateArray row = getRow(work, number);
  work.emitter.loop(0, strips.rowLength, countPerLine(widest),
                    [&](Index at) { row.prefetch(at); });
}

void RowTables::fillTable(GroupWork &work, Index table) const {
  Emitter &emitter = work.emitter;
  const GroupShape &shape = work.shape;
  ColumnStrip strip(work, strips, table % strips.count);
  StrandStacks stack(work, stacks, table);
  Value countArray = work.view(counts, emitter.getI32Type());
  Index first = table * shape.size;
  emitter.loop(first, first + shape.size, 1, [&](Index record) {
    strip.clear(getRow(work, record));
    stack.clear(record);
    emitter.storeIndex(0, countArray, record);
  });

  auto prepend = [&](Index node, const StateArray &own) {
    strip.merge(getRow(work, records + node), own, own);
  };
  Index begin = table / strips.count * blockLength;
  Index ahead = strip.countRowsAhead();
  auto take = [&](Index place, Index record) {
    StateArray own = getRow(work, record);
    Index count = emitter.loadIndex(countArray, record) + 1;
    emitter.storeIndex(count, countArray, record);
    // If the later label is wrong, nothing but the prefetch is.
    Index later = min(place + min(ahead, kMostRowsAhead), shape.length - 1);
    prefetchRow(work, first + work.readLabel(later));
    strip.takeRows(own, {{place, min(place + ahead, shape.length - 1)}});
    emitter.when(!combiner.isExact() && count % kStrandLength == 0, [&] {
      stack.push(
          record, [&](Index node) { prepend(node, own); },
          [&](Index node) { strip.copy(own, getRow(work, records + node)); });
      strip.clear(own);
    });
  };
  emitter.loop(begin, min(begin + blockLength, shape.length), 1,
               [&](Index place) {
                 Index label = work.readLabel(place);
                 emitter.when(
                     label >= 0 && label < shape.size,
                     [&] { take(place, first + label); },
                     [&] { work.noteWrongKey(label >= 0); });
               });
  if (!combiner.isExact())
    emitter.loop(first, first + shape.size, 1, [&](Index record) {
      stack.drain(record,
                  [&](Index node) { prepend(node, getRow(work, record)); });
    });
}

void RowTables::fill(GroupWork &work) const {
  work.workers.forEach("tables", tables, 1,
                       [&](Index table) { fillTable(work, table); });
}

void RowTables::store(GroupWork &work, const BlockOfGroup &of,
                      const StateArray &row, Index count) const {
  Index record =
      (of.block * strips.count + of.strip) * work.shape.size + of.group;
  ColumnStrip(work, strips, of.strip).copy(row, getRow(work, record));
  work.emitter.storeIndex(count, work.view(counts, work.emitter.getI32Type()),
                          record);
}

void RowTables::finish(GroupWork &work) const {
  Emitter &emitter = work.emitter;
  Index perBlock = strips.count * work.shape.size;
  work.workers.forEach(
      "blocks", perBlock, ceilDiv(kStatesPerTask, blocks * strips.rowLength),
      [&](Index first) {
        ColumnStrip strip(work, strips, first / work.shape.size);
        Value countArray = work.view(counts, emitter.getI32Type());
        Index count =
            emitter.loopIndex(0, blocks, 1, 0, [&](Index block, Index sum) {
              return sum +
                     emitter.loadIndex(countArray, first + block * perBlock);
            });
        mergeInPlace(emitter, blocks, [&](Index earlier, Index later) {
          StateArray own = getRow(work, first + earlier * perBlock);
          strip.merge(own, getRow(work, first + later * perBlock), own);
        });
        strip.finish(getRow(work, first), first % work.shape.size, count);
      });
}
