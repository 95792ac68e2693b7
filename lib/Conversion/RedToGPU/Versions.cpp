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

std::string red::getRole(GpuVersionAttr version) {
  return (stringifyGpuStrategy(version.getStrategy()) + "_x" +
          Twine(version.getLoadWidth()))
      .str();
}

Place red::placeThread(GpuVersionAttr version, const GpuGrid &grid, Index strip,
                       Index part, Index thread) {
  Index warps = grid.warpsPerSlice;
  Index slicesPerWarp = version.getRowsPerWarp() / grid.leavesPerWarp;
  Place place;
  place.thread = thread;
  place.lane = thread % kWarpLanes;
  place.warp = version.getWarpsPerBlock() == 1 ? 0 : thread / kWarpLanes;
  place.shareInBlock = place.warp % warps;
  place.block = part;
  place.strip = strip;
  place.slicesOfBlock = {strip * grid.stripWidth, grid.stripWidth};
  place.firstSlice =
      place.slicesOfBlock.begin + place.warp / warps * slicesPerWarp;
  place.share = part * warps + place.shareInBlock;
  return place;
}

void red::launchBlocks(Launcher &launcher, GpuVersionAttr version,
                       const GpuGrid &grid,
                       function_ref<void(const Place &)> body) {
  Index parts = grid.parts;
  // Blocks that run at about the same time read neighbouring memory.
  bool hasPartsInRow =
      version.getStrategy() == GpuStrategy::Rows || parts.is(1);
  launcher.launch(
      getRole(version), grid.strips * parts,
      version.getWarpsPerBlock() * kWarpLanes, [&](Index block, Index thread) {
        Index strip = hasPartsInRow ? block / parts : block % grid.strips;
        Index part = hasPartsInRow ? block % parts : block / grid.strips;
        body(placeThread(version, grid, strip, part, thread));
      });
}

void red::emitKernel(const GpuReduction &reduction, GpuVersionAttr version,
                     const GpuGrid &grid, const Place &place) {
  bool isRows = version.getStrategy() == GpuStrategy::Rows;
  (isRows ? emitRowKernel : emitColumnKernel)(reduction, version, grid, place);
}

/// Keeps enough threads on a multiprocessor to cover the latency of memory.
/// It takes more threads if each loads little. Some kernels would spill too
/// much under a limit, so they get none.
static void limitRegisters(const GpuReduction &reduction,
                           GpuVersionAttr version, const GpuGrid &grid) {
  constexpr int64_t kFewBytes = 64;
  constexpr int64_t kSmallStateBytes = 8;
  const CombinerSet &combiners = reduction.combiners;
  // However little a load takes, it needs a register.
  int64_t loaded =
      grid.elementsOfThread *
      std::max(reduction.layout.elementBits, 32 / version.getLoadWidth()) / 8;
  bool isSimple = combiners.getTraits().sweeps == 1;
  if (!reduction.launcher.hasNarrowIndices() || !isSimple)
    return;
  reduction.launcher.limitRegisters(
      loaded <= kFewBytes && combiners.getStateBytes() <= kSmallStateBytes
          ? kRegistersOf768Threads
          : kRegistersOf512Threads);
}

static void launchVersion(const GpuReduction &reduction,
                          GpuVersionAttr version) {
  GpuGrid grid(reduction.layout, version);
  if (version.getStrategy() == GpuStrategy::NarrowColumns)
    return launchNarrowColumns(reduction, version, grid, getRole(version));
  PartMerger merger(reduction, grid, version.getWarpsPerBlock() * kWarpLanes);
  launchBlocks(reduction.launcher, version, grid, [&](const Place &place) {
    limitRegisters(reduction, version, grid);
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
