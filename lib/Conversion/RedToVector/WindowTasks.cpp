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
#include "WindowSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class WindowEmitter {
public:
  WindowEmitter(Emitter &emitter, const Core &core, const CpuTarget &target,
                WindowMethod method)
      : emitter(emitter), core(core),
        schedule(core.op, core.layout, target, core.threads, method),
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
               if (schedule.method == WindowMethod::Small)
                 runSmallTile(task);
               else
                 emitter.loop(tiles * task / schedule.tasks,
                              tiles * (task + 1) / schedule.tasks, 1,
                              [&](Index number) { runTile(task, number); });
               finishStreaming(emitter, isStreamed);
             });
  }

private:
  /// Whether the operands are too large for the results to stay in a cache, and
  /// the results lie in long lines that start aligned.
  Condition canStream() {
    size_t output = operands.getFirstOutput();
    int64_t bytes = operands.getBits(output) / 8;
    if (core.op.getOutputs().size() != 1 ||
        schedule.chooseLanes(first.combiner) * bytes < kStreamedPieceBytes)
      return false;
    const Layout &layout = core.layout;
    auto isAligned = [&](Index offset) {
      return offset * bytes % kStreamedPieceBytes == 0;
    };
    Index line = schedule.grid.locateTile(0).back().size;
    Condition holds =
        countBytes(core.op, layout) >= kStreamedBytes &&
        layout.kept.back().strides[output] == 1 &&
        line * bytes >= kShortestLineBytes &&
        (line == layout.kept.back().extent || isAligned(line)) &&
        isAligned(getAddress(emitter, core.operands[output]) / bytes +
                  layout.offsets[output]);
    for (const Group &group : ArrayRef(layout.kept).drop_back())
      holds = holds && (group.extent == 1 || isAligned(group.strides[output]));
    return holds;
  }

  WindowLines createLines(const WindowPlan &plan) {
    return {geometry, plan.combiner, operands,
            schedule.chooseLanes(plan.combiner),
            &plan == &first ? isStreamed : false};
  }

  /// Whether the tile that has just run must run again, unbounded.
  Condition hasLeftRange() {
    Condition minds = triesPlain ? first.combiner.minds(flags.read()) : false;
    // The second results must not be overtaken by the first.
    finishStreaming(emitter, minds && isStreamed);
    return minds;
  }

  /// A tile rarely leaves the range of floats. So its second, unbounded run
  /// uses scalars, which are quick to compile.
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
      StateArray scratch = StateArray::view(
          emitter, plan.combiner.identity(emitter, 1),
          schedule.capacity * schedule.countArrays(plan), bytes);
      if (schedule.method == WindowMethod::Rolling)
        return emitRollingColumns(tile, createLines(plan), scratch);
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
  auto count = [&](WindowMethod method) {
    WindowSchedule schedule(op, layout, target, threads, method);
    return schedule.tasks * schedule.taskBytes;
  };
  Condition rolls = rollsDownColumns(op, layout);
  Index other = count(chooseOtherMethod(op));
  return rolls.isFalse() ? other
                         : select(rolls, count(WindowMethod::Rolling), other);
}

void red::emitWindowTasks(Emitter &emitter, const Core &core,
                          const CpuTarget &target) {
  auto emit = [&](WindowMethod method) {
    WindowEmitter(emitter, core, target, method).emit();
  };
  emitter.when(
      rollsDownColumns(core.op, core.layout),
      [&] { emit(WindowMethod::Rolling); },
      [&] { emit(chooseOtherMethod(core.op)); });
}
