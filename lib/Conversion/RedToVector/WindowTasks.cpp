// Windows on the threads of a CPU. Small windows are a task for each tile. For
// others, each thread has scratch arrays, and works through a range of tiles.
//
// Plain arithmetic is faster than unbounded, and right unless it leaves the
// range. So it runs first, and the CPU's flags tell whether a tile must be run
// again.

#include "Conversion/Common/Buffers.h"
#include "Parallel.h"
#include "RangeFlags.h"
#include "Streaming.h"
#include "Tasks.h"
#include "WindowLines.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// More lanes than this would be mostly empty in the rows of an image.
static constexpr int64_t kMostLanes = 32;
/// The scratch arrays of a tile grow to this size to overlap less. Beyond L2
/// they are slower, but not by as much as twice the work would be.
static constexpr int64_t kLargestScratchBytes = 3 << 19;
/// The cache lines in a line of a tile. With fewer than the first number, most
/// of a tile's time is spent waiting for memory. More than the second gain
/// nothing.
static constexpr int64_t kFewestCacheLines = 2;
static constexpr int64_t kMostCacheLines = 8;
/// A tile of small windows is a task, and has no scratch arrays to limit it.
static constexpr int64_t kGrainsInSmallTile = 4;

/// A state of a few fields takes two vectors at a time. Their chains of
/// arithmetic overlap, and a field of half the width still fills one.
static int64_t chooseLanes(StridedOp op, const WindowCombiner &combiner) {
  constexpr size_t kMostDoubledFields = 4;
  SmallVector<Type> fields = combiner.getStateTypes();
  int64_t widest = 0;
  for (Type type : fields)
    widest = std::max<int64_t>(widest, type.getIntOrFloatBitWidth());
  int64_t vectors = fields.size() <= kMostDoubledFields ? 2 : 1;
  return std::min(vectors * op.getCpuSchedule().getVectorBits() / widest,
                  kMostLanes);
}

namespace {
/// The tiles of an op, and the workspace of its tasks.
struct WindowSchedule {
  WindowSchedule(StridedOp op, const Layout &layout, const CpuTarget &target,
                 Index threads)
      : isSmall(hasSmallWindows(op)), axes(listWindowedAxes(op, layout)),
        plain(op, axes, target.instructions, RangeMode::Plain,
              /*runInOrder=*/true),
        unbounded(op, axes, target.instructions, RangeMode::Unbounded,
                  /*runInOrder=*/true),
        grid(axes, chooseLimits(op, target), threads),
        tasks(isSmall ? grid.countTiles() : min(threads, grid.countTiles())),
        capacity(roundUp(grid.countPlaces() + kSpareVectors * kMostLanes,
                         kCacheLineBytes)),
        taskBytes(isSmall ? 0 : capacity * unbounded.countBytesPerPlace()) {}

  TileLimits chooseLimits(StridedOp op, const CpuTarget &target) const {
    int64_t elementBytes = getElementBytes(op.getInputs()[0]);
    int64_t perLine = kCacheLineBytes / elementBytes;
    int64_t bytes = plain.countBytesPerPlace();
    int64_t usual = isSmall ? kGrainsInSmallTile *
                                  op.getCpuSchedule().getGrain() / elementBytes
                            : target.l1Bytes * 3 / 4 / bytes;
    return {usual, kLargestScratchBytes / bytes, kFewestCacheLines * perLine,
            kMostCacheLines * perLine, kMostLanes};
  }

  bool isSmall;
  WindowedAxes axes;
  WindowPlan plain;
  WindowPlan unbounded;
  WindowGrid grid;
  Index tasks;
  /// The states in each scratch array, and the bytes of one task's arrays.
  Index capacity;
  Index taskBytes;
};

class WindowEmitter {
public:
  WindowEmitter(Emitter &emitter, const Core &core, const CpuTarget &target)
      : emitter(emitter), core(core),
        schedule(core.op, core.layout, target, core.threads),
        geometry(emitter, core),
        operands(emitter, core.op, core.operands, target.instructions),
        triesPlain(schedule.plain.combiner.minds({}).isTrue() &&
                   target.instructions.rangeFlags),
        first(triesPlain ? schedule.plain : schedule.unbounded),
        flags(emitter, target, triesPlain, /*mindsInvalid=*/false),
        isStreamed(canStream()) {}

  void emit() {
    Index tiles = schedule.grid.countTiles();
    runTasks(emitter, core.name + "_task", schedule.tasks, core.threads > 1,
             [&](Index task) {
               if (schedule.isSmall)
                 runSmallTile(task);
               else
                 emitter.loop(tiles * task / schedule.tasks,
                              tiles * (task + 1) / schedule.tasks, 1,
                              [&](Index number) { runTile(task, number); });
               finishStreaming(emitter, isStreamed);
             });
  }

private:
  /// Whether the results are large, and lie in long lines that start aligned.
  Condition canStream() {
    size_t output = operands.getFirstOutput();
    int64_t bytes = operands.getBits(output) / 8;
    if (core.op.getOutputs().size() != 1 ||
        chooseLanes(core.op, first.combiner) * bytes < kStreamedPieceBytes)
      return false;
    const Layout &layout = core.layout;
    auto isAligned = [&](Index offset) {
      return offset * bytes % kStreamedPieceBytes == 0;
    };
    Condition holds =
        countPoints(layout.kept) >= kStreamedBytes / bytes &&
        layout.kept.back().strides[output] == 1 &&
        schedule.grid.locateTile(0).back().size * bytes >=
            kFewestCacheLines * kCacheLineBytes &&
        isAligned(getAddress(emitter, core.operands[output]) / bytes +
                  layout.offsets[output]);
    for (const Group &group : ArrayRef(layout.kept).drop_back())
      holds = holds && (group.extent == 1 || isAligned(group.strides[output]));
    return holds;
  }

  WindowLines createLines(const WindowPlan &plan) {
    return {geometry, plan.combiner, operands,
            chooseLanes(core.op, plan.combiner),
            &plan == &first ? isStreamed : false};
  }

  /// Whether the tile that has just run must run again, unbounded.
  Condition hasLeftRange() {
    Condition minds = triesPlain ? first.combiner.minds(flags.read()) : false;
    // The second results must not be overtaken by the first.
    finishStreaming(emitter, minds && isStreamed);
    return minds;
  }

  /// A second try is rare, so it has scalars, which are quick to compile.
  void runSmallTile(Index number) {
    SmallVector<Span> tile = schedule.grid.locateTile(number);
    flags.clear();
    emitSmallWindows(tile, createLines(first));
    emitter.when(hasLeftRange(), [&] {
      emitter.loop(countInBox(tile), [&](Index result) {
        geometry.computeAlone(schedule.unbounded.combiner, operands,
                              locateInBox(tile, result));
      });
    });
  }

  void runTile(Index task, Index number) {
    SmallVector<Span> tile = schedule.grid.locateTile(number);
    Offsets toNextTile(operands.getNumInputs(), 0);
    for (auto [axis, own, next] : llvm::zip_equal(
             schedule.axes, tile, schedule.grid.locateTile(number + 1)))
      toNextTile = advance(toNextTile, axis.elements.strides,
                           (next.begin - own.begin) * axis.window.stride);
    Value offset = (task * schedule.taskBytes).get(emitter);
    Value bytes =
        memref::ViewOp::create(emitter, getBytesType(emitter), core.workspace,
                               offset, schedule.taskBytes.get(emitter));
    auto run = [&](const WindowPlan &plan) {
      StateArray scratch =
          StateArray::view(emitter, plan.combiner.identity(emitter, 1),
                           schedule.capacity * plan.numArrays, bytes);
      emitPasses({geometry, plan, tile, scratch, schedule.capacity},
                 createLines(plan), toNextTile);
    };
    flags.clear();
    run(first);
    emitter.when(hasLeftRange(), [&] { run(schedule.unbounded); });
  }

  Emitter &emitter;
  const Core &core;
  WindowSchedule schedule;
  WindowPlaces geometry;
  Operands operands;
  bool triesPlain;
  const WindowPlan &first;
  RangeFlags flags;
  Condition isStreamed;
};
} // namespace

Index red::countWindowBytes(StridedOp op, const Layout &layout,
                            const CpuTarget &target, Index threads) {
  WindowSchedule schedule(op, layout, target, threads);
  return schedule.tasks * schedule.taskBytes;
}

void red::emitWindowTasks(Emitter &emitter, const Core &core,
                          const CpuTarget &target) {
  WindowEmitter(emitter, core, target).emit();
}
