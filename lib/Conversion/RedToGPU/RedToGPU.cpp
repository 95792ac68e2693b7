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
  GpuGrid grid(reduction.layout, version);
  std::string role = (stringifyGpuStrategy(version.getStrategy()) + "_x" +
                      Twine(version.getLoadWidth()))
                         .str();
  if (version.getStrategy() == GpuStrategy::NarrowColumns) {
    launchNarrowColumns(reduction, version, grid, role);
    return grid.parts;
  }
  Index warps = grid.warpsPerSlice;
  Index slicesPerWarp = version.getRowsPerWarp() / grid.leavesPerWarp;
  Index slicesPerBlock = version.getWarpsPerBlock() / warps * slicesPerWarp;
  Index sliceBlocks = ceilDiv(grid.slices, slicesPerBlock);
  Index parts = grid.parts;
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  reduction.launcher.launch(
      role, sliceBlocks * parts, version.getWarpsPerBlock() * kWarpLanes,
      [&](Index block, Index thread) {
        Place place;
        place.lane = thread % kWarpLanes;
        place.warp = version.getWarpsPerBlock() == 1 ? 0 : thread / kWarpLanes;
        place.shareInBlock = place.warp % warps;
        // Blocks that run at about the same time read neighbouring memory.
        place.block = parts.is(1) ? 0
                      : isRows    ? block % parts
                                  : block / sliceBlocks;
        Index sliceBlock =
            isRows || parts.is(1) ? block / parts : block % sliceBlocks;
        place.firstSlice =
            sliceBlock * slicesPerBlock + place.warp / warps * slicesPerWarp;
        place.share = place.block * warps + place.shareInBlock;
        (isRows ? emitRowKernel : emitColumnKernel)(reduction, version, grid,
                                                    place);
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
          : isInFamily(layout, getFamily(version.getStrategy())) &&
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
