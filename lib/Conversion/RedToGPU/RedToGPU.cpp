// Obeys the GPU schedules: picks a version on the host and launches it.

#include "Constants.h"
#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/CallingConvention.h"
#include "DeviceMemory.h"
#include "Kernels.h"
#include "PassDetail.h"
#include "red/Transforms/Common/Queries.h"

namespace mlir::red {
#define GEN_PASS_DEF_CONVERTREDTOGPU
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// The address of each input's first element, counted in elements.
static Offsets getAddresses(Emitter &emitter, const Core &core) {
  Offsets addresses;
  for (size_t input = 0; input < core.layout.getNumInputs(); ++input) {
    Value buffer = core.operands[input];
    addresses.push_back(getAddress(emitter, buffer) / getElementBytes(buffer) +
                        core.layout.offsets[input]);
  }
  return addresses;
}

/// Returns the parts of each slice.
static Index launchVersion(const GpuReduction &reduction,
                           GpuVersionAttr version) {
  GpuShape shape(reduction.layout, version.getStrategy());
  int64_t warpsPerRow = version.getWarpsPerRow();
  int64_t slicesPerBlock =
      version.getWarpsPerBlock() / warpsPerRow * version.getRowsPerWarp();
  Index blocksPerRow = countBlocksPerRow(version, shape);
  Index sliceBlocks = ceilDiv(shape.slices, slicesPerBlock);
  Index parts = blocksPerRow * shape.lanes;
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  reduction.launcher.launch(
      (stringifyGpuStrategy(version.getStrategy()) + "_x" +
       Twine(version.getLoadWidth()))
          .str(),
      sliceBlocks * blocksPerRow, version.getWarpsPerBlock() * kWarpLanes,
      [&](Index block, Index thread) {
        Place place;
        place.lane = thread % kWarpLanes;
        place.warp = version.getWarpsPerBlock() == 1 ? 0 : thread / kWarpLanes;
        place.shareInBlock = place.warp % warpsPerRow;
        // Blocks that run at about the same time read neighbouring memory.
        place.block = blocksPerRow.is(1) ? 0
                      : isRows           ? block % blocksPerRow
                                         : block / sliceBlocks;
        Index sliceBlock = isRows || blocksPerRow.is(1) ? block / blocksPerRow
                                                        : block % sliceBlocks;
        place.firstSlice = sliceBlock * slicesPerBlock +
                           place.warp / warpsPerRow * version.getRowsPerWarp();
        place.share = place.block * warpsPerRow + place.shareInBlock;
        (isRows ? emitRowKernel : emitColumnKernel)(reduction, version, shape,
                                                    place, parts);
      });
  return parts;
}

/// Launches the first of `versions` that fits, and returns its parts.
static Index dispatch(const GpuReduction &reduction,
                      ArrayRef<GpuVersionAttr> versions,
                      const Offsets &addresses) {
  GpuVersionAttr version = versions.front();
  const Layout &layout = reduction.layout;
  Condition isChosen =
      versions.size() == 1
          ? true
          : isInGpuFamily(layout, getFamily(version.getStrategy())) &&
                fits(version, layout, addresses);
  return reduction.emitter.chooseIndex(
      isChosen, [&] { return launchVersion(reduction, version); },
      [&] { return dispatch(reduction, versions.drop_front(), addresses); });
}

namespace {
class GpuBackend final : public Backend {
  Index emitWorkspaceBytes(StridedOp op, const Layout &layout, Index) override {
    return countWorkspaceStates(layout,
                                countMostParts(op.getGpuSchedule(), layout)) *
           createCombiners(op, kGpuInstructions).getStateBytes();
  }

  void emitReduction(Emitter &emitter, const Core &core) override {
    GpuScheduleAttr schedule = core.op.getGpuSchedule();
    Launcher launcher(emitter, core.name, schedule);
    Operands operands(emitter, core.op, core.operands, kGpuInstructions);
    CombinerSet combiners = createCombiners(core.op, kGpuInstructions);
    GpuReduction reduction{emitter,
                           launcher,
                           operands,
                           combiners,
                           core.layout,
                           core.workspace,
                           countMostParts(schedule, core.layout)};
    launchPartMerges(reduction, dispatch(reduction, schedule.getVersions(),
                                         getAddresses(emitter, core)));
  }

  void emitMap(Emitter &emitter, const Core &core) override {
    launchMap(emitter, core);
  }

  void emitForEach(Emitter &emitter, const Core &core, StringRef role,
                   Index count, function_ref<void(Index)> body) override {
    Launcher(emitter, core.name).launchForEach(role, count, body);
  }

  Instructions getInstructions() const override { return kGpuInstructions; }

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
      if (op.getRole() == Role::Reduce &&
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
    GpuBackend backend;
    convertToCalls(module, backend);
    return success();
  }
};
} // namespace
