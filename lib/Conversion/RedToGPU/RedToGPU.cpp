// Obeys the GPU schedules.

#include "Constants.h"
#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/CallingConvention.h"
#include "DeviceMemory.h"
#include "Kernels.h"
#include "PassDetail.h"
#include "red/Runtime/OpenCl.h"
#include "red/Transforms/Common/Queries.h"

namespace mlir::red {
#define GEN_PASS_DEF_CONVERTREDTOGPU
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

namespace {
class GpuBackend final : public Backend {
public:
  explicit GpuBackend(const GpuTarget &target) : target(target) {}

private:
  Index emitWorkspaceBytes(StridedOp op, const Layout &layout, Index) override {
    return op.isStaged() ? countStagedBytes(op, layout)
                         : countStateBytes(op, layout);
  }

  void emitReduction(Emitter &emitter, const Core &core) override {
    if (core.op.isStaged())
      return launchStages(emitter, core);
    GpuScheduleAttr schedule = core.op.getGpuSchedule();
    Launcher launcher(emitter, core.op, core.name, schedule);
    launchReduction(emitter, launcher, core, schedule.getVersions());
  }

  /// For an op that has no schedule.
  static Launcher createLauncher(Emitter &emitter, const Core &core) {
    return {emitter, core.op, core.name,
            GpuScheduleAttr::get(emitter.getContext(),
                                 fitsNarrowIndices(core.op) ? 32 : 64,
                                 kMaxGridBlocks, {})};
  }

  Index emitContractionWorkspaceBytes(StridedOp op, const Layout &layout,
                                      Index) override {
    return countContractionBytes(op, layout);
  }

  void emitContraction(Emitter &emitter, const Core &core) override {
    Launcher launcher = createLauncher(emitter, core);
    launchContraction(emitter, launcher, core);
  }

  Index emitScanWorkspaceBytes(StridedOp op, const Layout &layout,
                               Index) override {
    return countGpuScanBytes(op, layout);
  }

  void emitScan(Emitter &emitter, const Core &core) override {
    Launcher launcher = createLauncher(emitter, core);
    launchScan(emitter, launcher, core);
  }

  Index emitWindowWorkspaceBytes(StridedOp op, const Layout &layout,
                                 Index) override {
    return countGpuWindowBytes(op, layout);
  }

  void emitWindows(Emitter &emitter, const Core &core) override {
    Launcher launcher = createLauncher(emitter, core);
    launchWindows(emitter, launcher, core);
  }

  Index emitGroupWorkspaceBytes(StridedOp op, const Layout &layout,
                                Index) override {
    return countGpuGroupBytes(op, layout);
  }

  Index emitGroups(Emitter &emitter, const Core &core) override {
    return launchGroups(emitter, core);
  }

  void emitMap(Emitter &emitter, const Core &core) override {
    Launcher launcher = createLauncher(emitter, core);
    launchMap(emitter, launcher, core);
  }

  Index emitSortWorkspaceBytes(StridedOp op, const Layout &layout,
                               Index) override {
    return countSortBytes(op, layout);
  }

  void emitSort(Emitter &emitter, const Core &core) override {
    Launcher launcher = createLauncher(emitter, core);
    launchSort(emitter, launcher, core, *this);
  }

  Index emitSelectionWorkspaceBytes(StridedOp op, const Layout &layout,
                                    Index) override {
    return countGpuSelectionBytes(op, layout, *this);
  }

  void emitSelection(Emitter &emitter, const Core &core) override {
    Launcher launcher = createLauncher(emitter, core);
    launchSelection(emitter, launcher, core,
                    [&] { Backend::emitSelection(emitter, core); });
  }

  void emitForEach(Emitter &emitter, const Core &core, StringRef role,
                   Index count, function_ref<void(Index)> body) override {
    Launcher(emitter, core.op, core.name).launchForEach(role, count, body);
  }

  Instructions getInstructions() const override { return target.instructions; }

  Index emitWorkStatus(Emitter &emitter) override {
    return emitGpuStatus(emitter);
  }

  void withWorkspace(Emitter &emitter, Index bytes,
                     function_ref<void(Value)> use) override {
    Value workspace =
        allocateOnDevice(emitter, getBytesType(emitter), bytes.get(emitter));
    use(workspace);
    freeOnDevice(emitter, workspace);
  }

  /// A kernel may still be passed a view of it, which it does not use.
  Value emitNoWorkspace(Emitter &emitter) override {
    Value address = LLVM::IntToPtrOp::create(
        emitter, LLVM::LLVMPointerType::get(emitter.getContext()),
        arith::ConstantIntOp::create(emitter, RED_OPENCL_NO_MEMORY, 64)
            .getResult());
    return createDenseBuffer(emitter, getBytesType(emitter), address, Index(0));
  }

  GpuTarget target;
};

struct ConvertRedToGpu final : red::impl::ConvertRedToGpuBase<ConvertRedToGpu> {
  using ConvertRedToGpuBase::ConvertRedToGpuBase;

  void runOnOperation() override {
    if (failed(convert(getOperation())))
      signalPassFailure();
  }

  LogicalResult convert(ModuleOp module) {
    if (memory != "host" && memory != "device")
      return emitError(module.getLoc(),
                       "expected host or device for `memory`, found '")
             << memory << "'";
    if (auto earlier = module->getAttrOfType<StringAttr>(kMemoryAttrName)) {
      if (earlier.getValue() != memory)
        return emitError(module.getLoc(), "expected memory=")
               << earlier.getValue()
               << ", which the module was converted for; found memory="
               << memory;
      if (memory == "device")
        return success();
    }
    if (failed(tileForGpu(module, {})) || failed(verifyPlacement(module)))
      return failure();
    for (StridedOp op : collectOps<StridedOp>(module))
      if (op.getFormInfo().hasVersions &&
          failed(verifyGpuSchedule(op, op.getGpuSchedule(),
                                   Layout::read(op, {}, nullptr),
                                   !op->hasAttr(kAssumeFitAttrName))))
        return failure();
    if (memory == "host") {
      stageThroughDevice(module);
    } else {
      if (failed(moveToDevice(module)))
        return failure();
      writeConstantsByKernels(module);
    }
    module->setAttr(kMemoryAttrName, StringAttr::get(&getContext(), memory));
    GpuBackend backend(GpuTarget::of(module));
    convertToCalls(module, backend);
    return success();
  }
};
} // namespace
