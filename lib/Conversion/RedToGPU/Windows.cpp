// Windows on a GPU. A small window is the work of one thread. Otherwise a block
// takes a tile, whose states stay in shared memory, with a barrier after each
// pass. A window that is too large for that gets large tiles in the workspace,
// and a launch for each pass.

#include "Conversion/Common/WindowTile.h"
#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

/// With no more shared memory than this, several blocks share a multiprocessor.
static constexpr int64_t kUsualSharedBytes = 16 << 10;
/// A line of 8 `f32` is one sector of memory, and a warp reads 32 at once.
static constexpr int64_t kShortestLine = 8;
/// A tile for all multiprocessors together, whose arrays still fit in L2.
static constexpr int64_t kLaunchedPlaces = 1 << 21;
static constexpr TileLimits kLaunchedTile{kLaunchedPlaces, kLaunchedPlaces,
                                          kShortestLine, kWarpLanes};

static WindowPlan planWindows(StridedOp op, ArrayRef<WindowedAxis> axes) {
  return {op, axes, GpuTarget::of(op).instructions, RangeMode::Unbounded,
          /*runInOrder=*/false};
}

/// The places of a tile in shared memory, or nothing if none fits there.
static std::optional<int64_t> chooseSharedPlaces(StridedOp op,
                                                 ArrayRef<WindowedAxis> axes) {
  int64_t bytes = planWindows(op, axes).countBytesPerPlace();
  // With a multiple of 16 places, no array needs padding for its alignment.
  int64_t most = GpuTarget::of(op).sharedBytes / bytes / 16 * 16;
  int64_t least = countLeastPlaces(axes, kShortestLine);
  if (least > most)
    return std::nullopt;
  return std::min(std::max(kUsualSharedBytes / bytes, 2 * least), most);
}

Index red::countGpuWindowBytes(StridedOp op, const Layout &layout) {
  if (hasSmallWindows(op) ||
      chooseSharedPlaces(op, listWindowedAxes(op, layout)))
    return 0;
  return countPlainWindowBytes(op, layout, GpuTarget::of(op).instructions,
                               kLaunchedTile);
}

static void launchSmallWindows(Emitter &emitter, Launcher &launcher,
                               const Core &core) {
  const Instructions &instructions = launcher.getTarget().instructions;
  WindowPlaces geometry(emitter, core);
  WindowCombiner combiner(core.op, instructions);
  Operands operands(emitter, core.op, core.operands, instructions);
  auto results = llvm::map_to_vector(core.layout.kept, [](const Group &group) {
    return Span{0, group.extent};
  });
  launcher.launchForEach(
      "small", countPoints(core.layout.kept), [&](Index number) {
        geometry.computeAlone(combiner, operands, locateInBox(results, number));
      });
}

void red::launchWindows(Emitter &emitter, Launcher &launcher,
                        const Core &core) {
  if (hasSmallWindows(core.op))
    return launchSmallWindows(emitter, launcher, core);
  const GpuTarget &target = launcher.getTarget();
  WindowedAxes axes = listWindowedAxes(core.op, core.layout);
  std::optional<int64_t> places = chooseSharedPlaces(core.op, axes);
  if (!places) {
    // The offsets into a large workspace need 64 bits.
    Launcher wide(emitter, core.op, core.name);
    return emitPlainWindows(
        emitter, core, target.instructions, kLaunchedTile,
        [&](StringRef role, Index count, function_ref<void(Index)> body) {
          wide.launchForEach(role, count, body);
        });
  }

  WindowPlan plan = planWindows(core.op, axes);
  WindowGrid grid(axes, {*places, *places, kShortestLine, kWarpLanes});
  Operands operands(emitter, core.op, core.operands, target.instructions);
  WindowPlaces geometry(emitter, core);
  int64_t threads = std::min<int64_t>(256, target.blockThreads);
  launcher.launch(
      "tiles", grid.countTiles(), threads, [&](Index block, Index thread) {
        StateArray scratch = StateArray::allocate(
            emitter, plan.combiner.identity(emitter, 1), [&](Type element) {
              return launcher.allocateShared(element, *places * plan.numArrays);
            });
        WindowTile(geometry, plan, grid.locateTile(block), scratch, *places)
            .runWithScalars(operands, [&](StringRef, Index count,
                                          function_ref<void(Index)> body) {
              emitter.loop(thread, count, threads, body);
              gpu::BarrierOp::create(emitter);
            });
      });
}
