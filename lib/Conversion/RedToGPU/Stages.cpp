// Staged ops on a GPU. Where a block has its slices to itself, one kernel runs
// all the steps, with a barrier after each, and the later ones find the slices
// in the cache. Slices that several blocks share take a launch for each step.

#include "Conversion/Common/StagePlan.h"
#include "Kernels.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// Each temporary in the workspace starts where the widest load can.
static constexpr int64_t kAlignment = 16;

static bool takesOneLaunch(GpuVersionAttr version, const Layout &layout) {
  return version.getStrategy() != GpuStrategy::NarrowColumns &&
         GpuGrid(layout, version).parts.is(1);
}

static int64_t getMostSlicesInBlock(GpuVersionAttr version) {
  return version.getWarpsPerBlock() * version.getRowsPerWarp();
}

/// Whether the temporaries are in shared memory, and not in the workspace.
/// Columns would load them as vectors, for which that is not aligned.
static bool staysOnChip(StridedOp op, const Layout &layout,
                        const StagePlan &plan) {
  // The rest of shared memory is for the states of the steps.
  int64_t mostBytes = GpuTarget::of(op).sharedBytes / 2;
  return llvm::all_of(
      op.getGpuSchedule().getVersions(), [&](GpuVersionAttr version) {
        return version.getStrategy() == GpuStrategy::Rows &&
               takesOneLaunch(version, layout) &&
               getMostSlicesInBlock(version) * plan.countSliceBytes() <=
                   mostBytes;
      });
}

static Index getSlicePitch(const Layout &layout) {
  return roundUp(countPoints(layout.kept), kAlignment);
}

Index red::countStagedBytes(StridedOp op, const Layout &layout) {
  StagePlan plan(op, Keeping::Nothing);
  if (staysOnChip(op, layout, plan))
    return 0;
  return roundUp(countStateBytes(op, layout), kAlignment) +
         getSlicePitch(layout) * plan.countSliceBytes();
}

namespace {
class StagedLauncher {
public:
  StagedLauncher(Emitter &emitter, const Core &core)
      : emitter(emitter), core(core), schedule(core.op.getGpuSchedule()),
        launcher(emitter, core.op, core.name, schedule),
        plan(core.op, Keeping::Nothing),
        isOnChip(staysOnChip(core.op, core.layout, plan)),
        slots(plan.addSlots(core.layout)),
        buffers(core.operands.take_front(core.op.getBuffers().size())) {
    // Each temporary has the slices in their order.
    Index stride = 1;
    for (Group &group : llvm::reverse(slots.kept)) {
      llvm::fill(
          MutableArrayRef(group.strides).take_back(plan.temporaries.size()),
          stride);
      stride = stride * group.extent;
    }
    if (isOnChip)
      buffers.resize(slots.offsets.size());
    else
      llvm::append_range(
          buffers,
          plan.viewSliceTemporaries(
              emitter, core.workspace,
              roundUp(countStateBytes(core.op, core.layout), kAlignment),
              getSlicePitch(core.layout)));
  }

  void launch() {
    SmallVector<GpuVersionAttr> together;
    SmallVector<GpuVersionAttr> apart;
    for (GpuVersionAttr version : schedule.getVersions())
      (takesOneLaunch(version, core.layout) ? together : apart)
          .push_back(version);
    dispatch(together, apart);
  }

private:
  void dispatch(ArrayRef<GpuVersionAttr> together,
                ArrayRef<GpuVersionAttr> apart) {
    if (together.empty())
      return launchApart(apart);
    bool isLast = together.size() + apart.size() == 1;
    emitter.when(
        isLast ? true : canLaunch(emitter, core, together.front()),
        [&] { launchTogether(together.front()); },
        [&] { dispatch(together.drop_front(), apart); });
  }

  /// Gives `use` the core that `step` would be by itself.
  void withCore(const StageStep &step, const Layout &layout,
                ArrayRef<Value> own, function_ref<void(const Core &)> use) {
    plan.withCore(emitter, core, step, layout, own, schedule, use);
  }

  /// The points of the map `step`, with the fastest group of the input last.
  static Layout getMapLayout(const StageStep &step, const Layout &all,
                             bool isRows) {
    Layout own = step.pick(all);
    Layout map{own.offsets, isRows ? own.kept : own.reduced, {Group()}};
    map.kept.append(isRows ? own.reduced : own.kept);
    return map;
  }

  void launchApart(ArrayRef<GpuVersionAttr> versions) {
    for (const StageStep &step : plan.steps) {
      auto launchAsMap = [&](bool isRows) {
        withCore(step, getMapLayout(step, slots, isRows), buffers,
                 [&](const Core &map) { launchMap(emitter, launcher, map); });
      };
      if (step.isMap())
        emitter.when(
            isInFamily(core.layout, Family::Row), [&] { launchAsMap(true); },
            [&] { launchAsMap(false); });
      else
        withCore(step, step.pick(slots), buffers, [&](const Core &reduction) {
          launchReduction(emitter, launcher, reduction, versions);
        });
    }
  }

  /// How many points a thread writes at once, if that fits the addresses.
  struct MapWidth {
    int64_t points;
    Condition fits;
  };

  MapWidth getMapWidth(GpuVersionAttr version) {
    const StageStep &step = plan.steps.back();
    if (!step.isMap())
      return {1, false};
    auto own = llvm::map_to_vector(step.getSlots(),
                                   [&](size_t slot) { return buffers[slot]; });
    int64_t width = std::min(version.getLoadWidth(), getWidestAccess(core.op));
    if (width == 1)
      return {1, false};
    bool isRows = version.getStrategy() == GpuStrategy::Rows;
    return {width, allowsWideAccess(emitter, getMapLayout(step, slots, isRows),
                                    own, step.lateInputs.size(), width)};
  }

  void launchTogether(GpuVersionAttr version) {
    GpuGrid grid(core.layout, version);
    MapWidth wide = getMapWidth(version);
    launchBlocks(launcher, version, grid, [&](const Place &place) {
      Layout all = slots;
      SmallVector<Value> own = buffers;
      size_t slot = core.op.getBuffers().size();
      for (Value temporary :
           isOnChip ? plan.temporaries.getArrayRef() : ArrayRef<Value>()) {
        own[slot] = launcher.allocateShared(temporary.getType(),
                                            getMostSlicesInBlock(version));
        all.offsets[slot++] = 0 - place.slicesOfBlock.begin;
      }
      for (const StageStep &step : plan.steps) {
        if (&step != &plan.steps.front())
          gpu::BarrierOp::create(emitter);
        if (step.isMap())
          emitter.when(
              wide.fits,
              [&] { writePoints(version, grid, place, all, own, wide.points); },
              [&] { writePoints(version, grid, place, all, own, 1); });
        else
          withCore(step, step.pick(all), own, [&](const Core &ofStep) {
            withReduction(emitter, launcher, ofStep,
                          [&](const GpuReduction &reduction) {
                            emitKernel(reduction, version, grid, place);
                          });
          });
      }
    });
  }

  /// The threads of a block share the last step for its slices. Those that
  /// have read a row write it.
  void writePoints(GpuVersionAttr version, const GpuGrid &grid,
                   const Place &place, const Layout &all, ArrayRef<Value> own,
                   int64_t width) {
    const StageStep &step = plan.steps.back();
    bool isRows = version.getStrategy() == GpuStrategy::Rows;
    Layout layout = step.pick(all);
    Span slices = getPiece(grid.slices, grid.stripWidth, place.strip);
    Index length = countPoints(layout.reduced);
    int64_t threads = version.getWarpsPerBlock() * kWarpLanes;
    // So many threads take neighbouring points of the fastest group.
    Index team = isRows ? min(version.getLanesPerRow() * grid.leavesPerWarp,
                              kWarpLanes) *
                              grid.warpsPerSlice
                        : threads / grid.warpsPerSlice;
    withCore(step, getMapLayout(step, all, isRows), own, [&](const Core &map) {
      Operands operands(emitter, map.op, map.operands,
                        launcher.getTarget().instructions);
      auto share = [&](Index count, bool isFastest,
                       function_ref<void(Index)> body) {
        isFastest
            ? emitter.loop(place.thread % team * width, count, team * width,
                           body)
            : emitter.loop(place.thread / team, count, threads / team, body);
      };
      share(slices.size, !isRows, [&](Index slice) {
        Point first =
            locate({layout.offsets}, layout.kept, slices.begin + slice);
        share(length, isRows, [&](Index point) {
          writeWide(operands, map.layout,
                    locate(first, layout.reduced, point).offsets, width);
        });
      });
    });
  }

  Emitter &emitter;
  const Core &core;
  GpuScheduleAttr schedule;
  Launcher launcher;
  StagePlan plan;
  bool isOnChip;
  Layout slots;
  /// One for each slot. Those in shared memory are null outside a kernel.
  SmallVector<Value> buffers;
};
} // namespace

void red::launchStages(Emitter &emitter, const Core &core) {
  StagedLauncher(emitter, core).launch();
}
