// Staged ops on a GPU. One kernel runs all the steps, with a barrier after
// each, and its threads hold their elements in registers from the first to the
// last. So it reads its inputs once.
//
// Slices that are too long for one block are held by a *crew* of blocks, which
// wait for one another after each step. If the device cannot run a whole crew
// at once, each step is a launch of its own, and reads the inputs again.

#include "Crews.h"
#include "HeldElements.h"

using namespace mlir;
using namespace mlir::red;

/// Each temporary in the workspace starts where the widest load can.
static constexpr int64_t kAlignment = 16;

static int64_t getMostSlicesInBlock(GpuVersionAttr version) {
  return version.getWarpsPerBlock() * version.getRowsPerWarp();
}

/// Whether one kernel of `version` can hold its elements through all steps.
static bool canHold(StridedOp op, const Layout &layout, const StagePlan &plan,
                    GpuVersionAttr version) {
  GpuTarget target = GpuTarget::of(op);
  GpuGrid grid(layout, version);
  // Warps meet in shared memory twice: for a part, and for the parts of a crew.
  int64_t states = 2 * version.getWarpsPerBlock();
  if (version.getStrategy() == GpuStrategy::Columns &&
      version.getWarpsPerRow() > 1)
    states += getMostSlicesInBlock(version);
  int64_t sharedBytes =
      states * createCombiners(op, target.instructions).getStateBytes() +
      getMostSlicesInBlock(version) * plan.countSliceBytes();
  // A tuning file may give a thread more elements than the tile pass would.
  return version.getStrategy() != GpuStrategy::NarrowColumns &&
         grid.elementsOfThread <= 2 * kMostHeldElements &&
         sharedBytes <= target.sharedBytes * 3 / 4 &&
         (grid.parts.is(1) || target.hasDeviceFence);
}

/// Whether the last step, if it has groups of its own, takes the elements of a
/// slice in the same order as the others. Both go by the strides of the first
/// input, which leave no choice unless its groups overlap.
static Condition walksLikeReductions(const Layout &layout) {
  Condition result = true;
  for (size_t number = 1; number < layout.points.size(); ++number) {
    const Group &outer = layout.points[number - 1];
    const Group &inner = layout.points[number];
    Index reach = abs(inner.strides.front()) * inner.extent;
    result = result && (outer.extent == 1 ||
                        (reach != 0 && abs(outer.strides.front()) >= reach));
  }
  return result;
}

/// The versions that may need a launch for each step.
static SmallVector<GpuVersionAttr> listApart(StridedOp op, const Layout &layout,
                                             const StagePlan &plan) {
  bool isInStep = walksLikeReductions(layout).isTrue();
  return llvm::filter_to_vector(
      op.getGpuSchedule().getVersions(), [&](GpuVersionAttr version) {
        return !isInStep || !canHold(op, layout, plan, version) ||
               !GpuGrid(layout, version).parts.is(1);
      });
}

static Index getSlicePitch(const Layout &layout) {
  return roundUp(countPoints(layout.kept), kAlignment);
}

/// Launches for each step have their temporaries in the workspace, after the
/// states of their parts. Crews use the same bytes for their mail.
Index red::countStagedBytes(StridedOp op, const Layout &layout) {
  StagePlan plan(op, Keeping::Nothing);
  SmallVector<GpuVersionAttr> apart = listApart(op, layout, plan);
  if (apart.empty())
    return 0;
  Index bytes = roundUp(countStateBytes(op, layout), kAlignment) +
                getSlicePitch(layout) * plan.countSliceBytes();
  for (GpuVersionAttr version : apart)
    if (canHold(op, layout, plan, version))
      bytes = max(
          bytes, select(mayRun(version, layout),
                        CrewMail::countBytes(op, plan.temporaries.getArrayRef(),
                                             version, GpuGrid(layout, version)),
                        0));
  return bytes;
}

namespace {
class StagedLauncher {
public:
  StagedLauncher(Emitter &emitter, const Core &core)
      : emitter(emitter), core(core), schedule(core.op.getGpuSchedule()),
        launcher(emitter, core.op, core.name, schedule),
        plan(core.op, Keeping::Nothing), slots(plan.addSlots(core.layout)),
        firstTemporary(core.op.getBuffers().size()),
        buffers(core.operands.take_front(firstTemporary)) {
    // Each temporary has the slices in their order.
    Index stride = 1;
    for (Group &group : llvm::reverse(slots.kept)) {
      llvm::fill(
          MutableArrayRef(group.strides).take_back(plan.temporaries.size()),
          stride);
      stride = stride * group.extent;
    }
  }

  void launch() {
    Index isDone = emitter.chooseIndex(
        walksLikeReductions(core.layout),
        [&] { return tryToHold(schedule.getVersions()); }, [] { return 0; });
    if (auto apart = listApart(core.op, core.layout, plan); !apart.empty())
      emitter.when(isDone == 0, [&] { launchApart(apart); });
  }

private:
  /// Launches the first of `versions` that fits, if that can hold its elements.
  /// Gives 1 if it has, and else 0.
  Index tryToHold(ArrayRef<GpuVersionAttr> versions) {
    GpuVersionAttr version = versions.front();
    bool isLast = versions.size() == 1;
    MapAccess access = chooseMapAccess(version, isLast);
    return emitter.chooseIndex(
        isLast ? true : canLaunch(emitter, core, version) && access.fits,
        [&] {
          return select(canHold(core.op, core.layout, plan, version)
                            ? launchHolding(version, access.points)
                            : false,
                        1, 0);
        },
        [&] { return tryToHold(versions.drop_front()); });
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
    SmallVector<Value> own = buffers;
    own.append(plan.viewSliceTemporaries(
        emitter, core.workspace,
        roundUp(countStateBytes(core.op, core.layout), kAlignment),
        getSlicePitch(core.layout)));
    for (const StageStep &step : plan.steps) {
      auto withCore = [&](const Layout &layout,
                          function_ref<void(const Core &)> use) {
        plan.withCore(emitter, core, step, layout, own, schedule, use);
      };
      auto launchAsMap = [&](bool isRows) {
        withCore(getMapLayout(step, slots, isRows),
                 [&](const Core &map) { launchMap(emitter, launcher, map); });
      };
      if (step.isMap())
        emitter.when(
            isInFamily(core.layout, Family::Row), [&] { launchAsMap(true); },
            [&] { launchAsMap(false); });
      else
        withCore(step.pick(slots), [&](const Core &reduction) {
          launchReduction(emitter, launcher, reduction, versions);
        });
    }
  }

  /// How many points the last step writes at once, and whether the addresses
  /// allow that.
  struct MapAccess {
    int64_t points = 1;
    Condition fits = true;
  };

  /// Where the addresses do not allow wide stores, a later version runs. If
  /// there may be none that fits, this one stores single elements.
  MapAccess chooseMapAccess(GpuVersionAttr version, bool isLast) {
    StageStep step = plan.steps.back();
    int64_t points = std::min(version.getLoadWidth(), getWidestAccess(core.op));
    if (!step.isMap() || points == 1 ||
        !canHold(core.op, core.layout, plan, version))
      return {};
    llvm::erase_if(step.lateInputs,
                   [&](size_t slot) { return slot >= firstTemporary; });
    Condition fits = allowsWideAccess(
        emitter,
        getMapLayout(step, slots, version.getStrategy() == GpuStrategy::Rows),
        llvm::map_to_vector(step.getSlots(),
                            [&](size_t slot) { return buffers[slot]; }),
        step.lateInputs.size(), points);
    Offsets anywhere(core.layout.getNumInputs(), Index(nullptr, Value()));
    bool mustRun = isLast || red::fits(version, core.layout, anywhere).isTrue();
    if (fits.isFalse() || (mustRun && !fits.isTrue()))
      return {};
    return {points, fits};
  }

  /// Gives whether the device has taken the launch.
  Condition launchHolding(GpuVersionAttr version, int64_t points) {
    GpuGrid grid(core.layout, version);
    if (grid.parts.is(1)) {
      launchBlocks(launcher, version, grid, [&](const Place &place) {
        emitSteps(version, grid, place, points, nullptr);
      });
      return true;
    }
    CrewMail mail(emitter, core, plan.temporaries.getArrayRef(), version, grid);
    return mail.launch(launcher, [&](const Place &place) {
      emitSteps(version, grid, place, points, &mail);
    });
  }

  /// The work of one thread. `mail` is null if a block has whole slices.
  void emitSteps(GpuVersionAttr version, const GpuGrid &grid,
                 const Place &place, int64_t points, CrewMail *mail) {
    Holding holding(core.op, core.layout, version);
    // Single elements with indices of 64 bits take many registers for their
    // addresses.
    if (holding.bytes <= kMostHeldBytes &&
        (launcher.hasNarrowIndices() || version.getLoadWidth() > 1))
      launcher.limitRegisters(kRegistersOf512Threads);
    Layout all = slots;
    SmallVector<Value> own = buffers;
    for (Value temporary : plan.temporaries) {
      all.offsets[own.size()] = 0 - place.slicesOfBlock.begin;
      own.push_back(launcher.allocateShared(temporary.getType(),
                                            getMostSlicesInBlock(version)));
    }
    HeldElements held(emitter, all, firstTemporary, version, grid, place);
    if (holding.keepsOnlyInputs)
      held.keepOnlyInputs(launcher, place.thread);

    for (const StageStep &step : plan.steps) {
      if (&step != &plan.steps.front()) {
        gpu::BarrierOp::create(emitter);
        held.startStep();
      }
      auto write = [&](const Core &map) {
        Operands operands(emitter, map.op, map.operands,
                          launcher.getTarget().instructions);
        held.write(step, operands, points);
      };
      auto reduce = [&](GpuReduction reduction) {
        auto getTerms = [&](size_t turn, int64_t load) {
          return held.getTerms(step, reduction.operands, turn, load);
        };
        reduction.getHeldTerms = getTerms;
        held.load(step, reduction.operands);
        if (mail)
          mail->reduce(reduction, place, findTemporaryOutputs(step),
                       plan.steps.size() > 1 && &step == &plan.steps.back());
        else
          emitKernel(reduction, version, grid, place);
      };
      if (step.isMap())
        plan.withCore(emitter, core, step,
                      getMapLayout(step, all, /*isRows=*/true), own, schedule,
                      write);
      else
        plan.withCore(emitter, core, step, step.pick(all), own, schedule,
                      [&](const Core &ofStep) {
                        withReduction(emitter, launcher, ofStep, reduce);
                      });
    }
  }

  /// The numbers, among the operands of `step`, of the temporaries that it
  /// writes.
  SmallVector<size_t> findTemporaryOutputs(const StageStep &step) const {
    SmallVector<size_t> numbers;
    for (auto [number, slot] : llvm::enumerate(step.outputs))
      if (slot >= firstTemporary)
        numbers.push_back(step.inputs.size() + step.lateInputs.size() + number);
    return numbers;
  }

  Emitter &emitter;
  const Core &core;
  GpuScheduleAttr schedule;
  Launcher launcher;
  StagePlan plan;
  Layout slots;
  size_t firstTemporary;
  /// The buffers of the slots before `firstTemporary`.
  SmallVector<Value> buffers;
};
} // namespace

void red::launchStages(Emitter &emitter, const Core &core) {
  StagedLauncher(emitter, core).launch();
}
