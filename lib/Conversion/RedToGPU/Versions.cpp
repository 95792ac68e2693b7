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
  Index parts = grid.parts;
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  launcher.launch(
      getRole(version), grid.strips * parts,
      version.getWarpsPerBlock() * kWarpLanes, [&](Index block, Index thread) {
        Place place;
        place.thread = thread;
        place.lane = thread % kWarpLanes;
        place.warp = version.getWarpsPerBlock() == 1 ? 0 : thread / kWarpLanes;
        place.shareInBlock = place.warp % warps;
        // Blocks that run at about the same time read neighbouring memory.
        place.block = parts.is(1) ? 0
                      : isRows    ? block % parts
                                  : block / grid.strips;
        place.strip =
            isRows || parts.is(1) ? block / parts : block % grid.strips;
        place.slicesOfBlock = {place.strip * grid.stripWidth, grid.stripWidth};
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

static void launchVersion(const GpuReduction &reduction,
                          GpuVersionAttr version) {
  GpuGrid grid(reduction.layout, version);
  if (version.getStrategy() == GpuStrategy::NarrowColumns)
    return launchNarrowColumns(reduction, version, grid, getRole(version));
  PartMerger merger(reduction, grid, version.getWarpsPerBlock() * kWarpLanes);
  launchBlocks(reduction.launcher, version, grid, [&](const Place &place) {
    emitKernel(reduction, version, grid, place);
    merger.mergeIfLast(place.strip, place.block, place.thread);
  });
  merger.launchLevels();
}

static void dispatch(const GpuReduction &reduction, const Core &core,
                     ArrayRef<GpuVersionAttr> versions) {
  GpuVersionAttr version = versions.front();
  reduction.emitter.when(
      versions.size() == 1 ? true : canLaunch(reduction.emitter, core, version),
      [&] { launchVersion(reduction, version); },
      [&] { dispatch(reduction, core, versions.drop_front()); });
}

void red::withReduction(Emitter &emitter, Launcher &launcher, const Core &core,
                        function_ref<void(const GpuReduction &)> use) {
  const Instructions &instructions = launcher.getTarget().instructions;
  Operands operands(emitter, core.op, core.operands, instructions);
  CombinerSet combiners = createCombiners(core.op, instructions);
  use({emitter, launcher, operands, combiners, core.layout, core.workspace});
}

void red::launchReduction(Emitter &emitter, Launcher &launcher,
                          const Core &core, ArrayRef<GpuVersionAttr> versions) {
  withReduction(emitter, launcher, core, [&](const GpuReduction &reduction) {
    dispatch(reduction, core, versions);
  });
}

Index red::countStateBytes(StridedOp op, const Layout &layout) {
  int64_t stateBytes =
      createCombiners(op, GpuTarget::of(op).instructions).getStateBytes();
  Index most = 0;
  for (GpuVersionAttr version : op.getGpuSchedule().getVersions())
    if (GpuGrid grid(layout, version); !grid.parts.is(1))
      most = max(most, select(mayRun(version, layout),
                              countPartBytes(grid, stateBytes), 0));
  return most;
}
