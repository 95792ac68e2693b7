// Maps, vectorized along the fastest group. A task writes about one grain.

#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/Operands.h"
#include "Parallel.h"
#include "Tasks.h"
#include "red/Schedule/CpuSchedule.h"
#include "red/Schedule/CpuThresholds.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kRowsAhead = 4;

namespace {
class MapEmitter {
public:
  MapEmitter(Emitter &emitter, const Core &core, const CpuTarget &target)
      : emitter(emitter), core(core), schedule(core.op.getCpuSchedule()),
        operands(emitter, core.op, core.operands, target.instructions,
                 target.maskedLoadBits),
        firstOutput(core.op.getLateInputs().size()),
        lanes(schedule.getVectorBits() / operands.getBits(firstOutput)),
        across(core.layout.kept.back()),
        slabs(ArrayRef(core.layout.kept).drop_back()) {
    if (!slabs.empty())
      down = slabs.consume_back();
    // Wider vectors than a row would only compute more spare lanes.
    while (lanes > 2 && (across.extent <= lanes / 2).isTrue())
      lanes /= 2;
  }

  void emit() {
    Index grain = std::max<int64_t>(
        schedule.getGrain() * 8 / operands.getBits(firstOutput), 1);
    Index width = min(across.extent, grain);
    Index height = min(ceilDiv(grain, across.extent), down.extent);
    Index depth = ceilDiv(grain, across.extent * down.extent);
    Index perRow = ceilDiv(across.extent, width);
    Index perSlab = ceilDiv(down.extent, height);
    Index tasks = perRow * perSlab * ceilDiv(countPoints(slabs), depth);
    runTasks(
        emitter, core.name + "_task", tasks, core.threads > 1, [&](Index task) {
          Span columns = getPiece(across.extent, width, task % perRow);
          Span rows = getPiece(down.extent, height, task / perRow % perSlab);
          Span own =
              getPiece(countPoints(slabs), depth, task / perRow / perSlab);
          Point corner =
              locate(locate({core.layout.offsets}, across, columns.begin), down,
                     rows.begin);
          emitter.loop(own.size, [&](Index slab) {
            Offsets first = locate(corner, slabs, own.begin + slab).offsets;
            emitter.when(
                columns.size >= lanes,
                [&] { writeLongRows(first, rows.size, columns.size); },
                [&] { writeShortRows(first, rows.size, columns.size); });
          });
        });
  }

private:
  Access getAccess(const Offsets &offsets) {
    Access access{offsets, across.strides, lanes};
    access.testsStrides = true;
    return access;
  }

  /// Whether the lines that lie wholly in a row bypass the caches.
  Condition isStreamed(Index width) {
    if (core.op.getOutputs().size() != 1)
      return false;
    int64_t bytes = operands.getBits(firstOutput) / 8;
    // A line that rows share is written the usual way, so there must be few.
    constexpr int64_t kFewestLines = 32;
    return countPoints(core.layout.kept) >= kStreamedBytes / bytes &&
           across.strides[firstOutput] == 1 &&
           width >= kFewestLines * kCacheLineBytes / bytes;
  }

  /// The last vector overlaps the one before it.
  void writeRow(const Offsets &row, Index width) {
    emitter.loop(0, width, lanes, [&](Index column) {
      operands.write(
          getAccess(advance(row, across.strides, min(column, width - lanes))),
          {});
    });
  }

  /// Touches no streamed line, which would have to come back from memory.
  void writeExactly(const Offsets &row, Index begin, Index end) {
    emitter.loop(begin, end, lanes, [&](Index column) {
      Access access = getAccess(advance(row, across.strides, column));
      access.valid = min(end - column, lanes);
      operands.write(access, {});
    });
  }

  void streamRow(const Offsets &row, Index width) {
    int64_t bytes = operands.getBits(firstOutput) / 8;
    int64_t perLine = kCacheLineBytes / bytes;
    Index address = getAddress(emitter, core.operands[firstOutput]) / bytes +
                    row[firstOutput];
    Index begin = (0 - address) % perLine;
    Index end = width - (width - begin) % perLine;
    // A miss on a shared line would hold up all the stores behind it.
    if (!down.strides.empty())
      operands.prefetch(firstOutput,
                        row[firstOutput] +
                            down.strides[firstOutput] * kRowsAhead);
    writeExactly(row, 0, begin);
    emitter.loop(begin, end, lanes, [&](Index column) {
      Access access = getAccess(advance(row, across.strides, column));
      access.isStreamed = true;
      operands.write(access, {});
    });
    writeExactly(row, end, width);
  }

  void writeLongRows(const Offsets &first, Index rows, Index width) {
    emitter.when(
        isStreamed(width),
        [&] {
          emitter.loop(rows, [&](Index row) {
            streamRow(advance(first, down.strides, row), width);
          });
          // Streamed stores are not ordered with the end of the task.
          LLVM::FenceOp::create(emitter, LLVM::AtomicOrdering::seq_cst,
                                StringRef());
        },
        [&] {
          emitter.loop(rows, [&](Index row) {
            writeRow(advance(first, down.strides, row), width);
          });
        });
  }

  /// Where each row repeats one value, as in the gradient of a sum: computes a
  /// vector of rows, and spreads it. Returns how many rows it wrote.
  Index spreadRows(const Offsets &first, Index rows, Condition adjoin) {
    Condition repeats = adjoin;
    for (Index stride : ArrayRef(across.strides).take_front(firstOutput))
      repeats = repeats && stride == 0;
    for (Index stride : ArrayRef(across.strides).drop_front(firstOutput))
      repeats = repeats && stride == 1;
    int64_t count = schedule.getVectorBits() / operands.getBits(firstOutput);
    Index whole = rows - rows % count;
    Offsets unit(first.size(), 1);
    Condition isSpread = false;
    for (int64_t width = 2; width <= kWidestSpreadRow; ++width) {
      Condition fits = repeats && across.extent == width;
      isSpread = isSpread || fits;
      emitter.when(fits, [&] {
        emitter.loop(0, whole, count, [&](Index row) {
          Access access{advance(first, down.strides, row), down.strides, count};
          access.testsStrides = true;
          for (auto [i, values] :
               llvm::enumerate(operands.runEpilogue(access, {})))
            for (int64_t begin = 0; begin < width * count; begin += count)
              operands.store(
                  firstOutput + i,
                  {advance(access.offsets, unit, begin), unit, count},
                  values.shuffle(values, count, [&](int64_t lane) {
                    return (begin + lane) / width;
                  }));
        });
      });
    }
    return select(isSpread, whole, 0);
  }

  /// Where rows adjoin, each overwrites what spilled from those before it.
  void writeShortRows(const Offsets &first, Index rows, Index width) {
    Condition adjoin = !down.strides.empty();
    for (Index stride : ArrayRef(down.strides)
                            .drop_front(down.strides.empty() ? 0 : firstOutput))
      adjoin = adjoin && stride == width;
    Index spread = spreadRows(first, rows, adjoin && width == across.extent);
    Index spilling = select(adjoin, max(rows - (lanes - 1) / width, spread), 0);
    auto writeRows = [&](Index begin, Index end, bool maySpill) {
      emitter.loop(begin, end, 1, [&](Index row) {
        Access access = getAccess(advance(first, down.strides, row));

        access.valid = width;
        access.maySpill = maySpill;
        operands.write(access, {});
      });
    };
    writeRows(spread, spilling, /*maySpill=*/true);
    writeRows(spilling, rows, /*maySpill=*/false);
  }

  Emitter &emitter;
  const Core &core;
  CpuScheduleAttr schedule;
  Operands operands;
  size_t firstOutput;
  int64_t lanes;
  /// The fastest group, the next, and the rest.
  const Group &across;
  Group down;
  ArrayRef<Group> slabs;
};
} // namespace

void red::emitMapTasks(Emitter &emitter, const Core &core,
                       const CpuTarget &target) {
  MapEmitter(emitter, core, target).emit();
}
