// Picks a version of a GPU schedule on the host, and launches it.

#include "Conversion/Common/Buffers.h"
#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

Condition red::canLaunch(Emitter &emitter, const Core &core,
                         GpuVersionAttr version) {
  const Layout &layout = core.layout;
  // That of each input's first element, counted in elements.
  Offsets addresses;
  for (size_t input = 0; input < layout.getNumInputs(); ++input) {
    Value buffer = core.operands[input];
    addresses.push_back(getAddress(emitter, buffer) / getElementBytes(buffer) +
                        layout.offsets[input]);
  }
  return isInFamily(layout, getFamily(version.getStrategy())) &&
         fits(version, layout, addresses);
}

static std::string getRole(GpuVersionAttr version) {
  return (stringifyGpuStrategy(version.getStrategy()) + "_x" +
          Twine(version.getLoadWidth()))
      .str();
}

void red::launchBlocks(Launcher &launcher, GpuVersionAttr version,
                       const GpuGrid &grid,
                       function_ref<void(const Place &)> body) {
  Index warps = grid.warpsPerSlice;
  Index slicesPerWarp = version.getRowsPerWarp() / grid.leavesPerWarp;
  Index slicesPerBlock = version.getWarpsPerBlock() / warps * slicesPerWarp;
  Index sliceBlocks = ceilDiv(grid.slices, slicesPerBlock);
  Index parts = grid.parts;
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  launcher.launch(
      getRole(version), sliceBlocks * parts,
      version.getWarpsPerBlock() * kWarpLanes, [&](Index block, Index thread) {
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
        place.slicesOfBlock = {sliceBlock * slicesPerBlock, slicesPerBlock};
        place.firstSlice =
            place.slicesOfBlock.begin + place.warp / warps * slicesPerWarp;
        place.share = place.block * warps + place.shareInBlock;
        body(place);
      });
}

void red::emitKernel(const GpuReduction &reduction, GpuVersionAttr version,
                     const GpuGrid &grid, const Place &place) {
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  (isRows ? emitRowKernel : emitColumnKernel)(reduction, version, grid, place);
}

/// Returns the parts of each slice.
static Index launchVersion(const GpuReduction &reduction,
                           GpuVersionAttr version) {
  GpuGrid grid(reduction.layout, version);
  if (version.getStrategy() == GpuStrategy::NarrowColumns)
    launchNarrowColumns(reduction, version, grid, getRole(version));
  else
    launchBlocks(reduction.launcher, version, grid, [&](const Place &place) {
      emitKernel(reduction, version, grid, place);
    });
  return grid.parts;
}

/// Launches the first of `versions` that fits, and returns its parts.
static Index dispatch(const GpuReduction &reduction, const Core &core,
                      ArrayRef<GpuVersionAttr> versions) {
  GpuVersionAttr version = versions.front();
  return reduction.emitter.chooseIndex(
      versions.size() == 1 ? true : canLaunch(reduction.emitter, core, version),
      [&] { return launchVersion(reduction, version); },
      [&] { return dispatch(reduction, core, versions.drop_front()); });
}

void red::withReduction(Emitter &emitter, Launcher &launcher, const Core &core,
                        function_ref<void(const GpuReduction &)> use) {
  Operands operands(emitter, core.op, core.operands, kGpuInstructions);
  CombinerSet combiners = createCombiners(core.op, kGpuInstructions);
  use({emitter, launcher, operands, combiners, core.layout, core.workspace,
       countMostParts(core.op.getGpuSchedule(), core.layout)});
}

void red::launchReduction(Emitter &emitter, Launcher &launcher,
                          const Core &core, ArrayRef<GpuVersionAttr> versions) {
  withReduction(emitter, launcher, core, [&](const GpuReduction &reduction) {
    launchPartMerges(reduction, dispatch(reduction, core, versions));
  });
}

Index red::countStateBytes(StridedOp op, const Layout &layout) {
  return countWorkspaceStates(layout,
                              countMostParts(op.getGpuSchedule(), layout)) *
         createCombiners(op, kGpuInstructions).getStateBytes();
}
