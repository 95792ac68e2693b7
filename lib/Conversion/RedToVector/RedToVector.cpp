// Obeys the CPU schedules.

#include "PackedConstants.h"
#include "PassDetail.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/CpuTiles.h"
#include "red/Schedule/Cpu/TileCpu.h"
#include "red/Transforms/Common/Queries.h"

namespace mlir::red {
#define GEN_PASS_DEF_CONVERTREDTOVECTOR
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kMostThreads = 4096;

namespace {
class VectorBackend final : public Backend {
public:
  VectorBackend(CpuTarget target, int64_t threads)
      : target(std::move(target)), threads(threads) {}

private:
  Index emitThreadCount(Emitter &emitter, StridedOp op,
                        const Layout &layout) override {
    if (threads == 1)
      return 1;
    // Small work does not even ask.
    Condition isLarge =
        countBytes(op, layout) >= 2 * op.getCpuSchedule().getGrain();
    return emitter.chooseIndex(
        isLarge,
        [&] {
          return emitter.index(
              emitter.callExternal("redGetThreadCount", emitter.getIndexType(),
                                   Index(threads).get(emitter))[0]);
        },
        [] { return Index(1); });
  }

  Index emitWorkspaceBytes(StridedOp op, const Layout &layout,
                           Index available) override {
    CombinerSet combiners = createCombiners(op, target.instructions);
    TaskGrid grid(op, layout, combiners, available);
    Index bytes = grid.workspaceStates * combiners.getStateBytes();
    return op.isStaged() ? countStagedBytes(op, grid, bytes) : bytes;
  }

  void emitReduction(Emitter &emitter, const Core &core) override {
    (core.op.isStaged() ? emitStagedTasks : emitTasks)(emitter, core, target);
  }

  void emitInOrder(Emitter &emitter, const Core &core) override {
    emitInOrderTasks(emitter, core, target);
  }

  Index emitContractionWorkspaceBytes(StridedOp op, const Layout &layout,
                                      Index available) override {
    return countContractionBytes(op, layout, target, available);
  }

  void emitContraction(Emitter &emitter, const Core &core) override {
    emitContractionTasks(emitter, core, target);
  }

  Index emitScanWorkspaceBytes(StridedOp op, const Layout &layout,
                               Index available) override {
    return countScanBytes(op, layout, target, available);
  }

  void emitScan(Emitter &emitter, const Core &core) override {
    emitScanTasks(emitter, core, target);
  }

  Index emitWindowWorkspaceBytes(StridedOp op, const Layout &layout,
                                 Index available) override {
    return countWindowBytes(op, layout, target, available);
  }

  void emitWindows(Emitter &emitter, const Core &core) override {
    emitWindowTasks(emitter, core, target);
  }

  Index emitGroupWorkspaceBytes(StridedOp op, const Layout &layout,
                                Index available) override {
    return countGroupBytes(op, layout, target, available);
  }

  Index emitGroups(Emitter &emitter, const Core &core) override {
    return emitGroupTasks(emitter, core, target);
  }

  void emitMap(Emitter &emitter, const Core &core) override {
    emitMapTasks(emitter, core, target);
  }

  Index emitSortWorkspaceBytes(StridedOp op, const Layout &layout,
                               Index available) override {
    return countSortBytes(op, layout, available);
  }

  void emitSort(Emitter &emitter, const Core &core) override {
    emitSortTasks(emitter, core, target);
  }

  Index emitSelectionWorkspaceBytes(StridedOp op, const Layout &layout,
                                    Index available) override {
    return countSelectionBytes(op, layout, available, *this);
  }

  void emitSelection(Emitter &emitter, const Core &core) override {
    emitSelectionTasks(emitter, core, target, *this);
  }

  Instructions getInstructions() const override { return target.instructions; }

  CpuTarget target;
  int64_t threads;
};

struct ConvertRedToVector final
    : red::impl::ConvertRedToVectorBase<ConvertRedToVector> {
  using ConvertRedToVectorBase::ConvertRedToVectorBase;

  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

  LogicalResult convert(ModuleOp module) {
    if (threads < 0 || threads > kMostThreads)
      return emitError(module.getLoc(), "expected `threads` from 0 to ")
             << kMostThreads << ", found " << threads.getValue();
    if (failed(tileForCpu(module, {})) || failed(verifyPlacement(module)))
      return failure();
    SmallVector<StridedOp> ops = collectOps<StridedOp>(module);
    if (ops.empty())
      return success();

    // The kernels may use instructions of their CPU, so the module records it.
    auto cpu = module->getAttrOfType<StringAttr>(kCpuAttrName);
    if (!cpu)
      cpu = StringAttr::get(&getContext(), ops[0].getCpuSchedule().getCpu());
    for (StridedOp op : ops) {
      if (op.getCpuSchedule().getCpu() != cpu.getValue())
        return op.emitError("expected a schedule for the module's CPU, ")
               << cpu << ", found one for \"" << op.getCpuSchedule().getCpu()
               << '"';
      if (op.getForm() == Form::Contraction &&
          failed(verifyCpuTiles(op, op.getCpuSchedule().getTiles())))
        return failure();
      if (!op->hasAttr(kAssumeFitAttrName) &&
          failed(verifyCpuSchedule(op, op.getCpuSchedule(),
                                   Layout::read(op, {}, nullptr))))
        return failure();
    }
    std::optional<CpuTarget> target = CpuTarget::lookup(cpu, ops[0].getLoc());
    if (!target)
      return failure();
    module->setAttr(kCpuAttrName, cpu);
    packConstants(module);
    VectorBackend backend(*target, threads);
    convertToCalls(module, backend);
    return success();
  }
};
} // namespace
