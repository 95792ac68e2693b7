// Staged ops. A task runs all the steps on one strip, which meanwhile stays in
// the cache. Where slices are too few for that to keep the threads busy, they
// are *shared*: all threads then work on one step at a time.

#include "Conversion/Common/StagePlan.h"
#include "Maps.h"
#include "Parallel.h"
#include "Streaming.h"
#include "Strips.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// So that every temporary starts at a cache line, and has room for spare
/// lanes.
static Index getSlicePitch(const TaskGrid &grid) {
  return roundUp(grid.width * grid.slabs, kCacheLineBytes) + kCacheLineBytes;
}

/// What the temporaries with an element for each slice take, for one strip.
static Index countSliceBytes(const StagePlan &plan, const TaskGrid &grid) {
  return getSlicePitch(grid) * plan.countSliceBytes();
}

Index red::countStagedBytes(StridedOp op, const TaskGrid &grid,
                            Index stateBytes) {
  Index ofSlices = countSliceBytes(StagePlan(op, Keeping::Nothing), grid);
  return select(grid.getParts() == 1, 0,
                roundUp(stateBytes, kCacheLineBytes) + grid.strips * ofSlices);
}

/// Whether a result for each point, in buffer `slot`, is too large for the
/// caches.
static Condition outgrowsCaches(const Core &core, size_t slot) {
  return countPoints(core.layout.kept) * countPoints(core.layout.reduced) >=
         kStreamedBytes / getElementBytes(core.operands[slot]);
}

/// What the kept terms of one point take on the stack. 0 if there are none.
static int64_t countKeptBytes(const Core &core) {
  // Kept terms lie in one reduced group, which the last map must share.
  if (!core.layout.points.empty() || core.layout.reduced.size() != 1)
    return 0;
  return StagePlan(core.op, Keeping::InTemporaries).countPointBytes();
}

/// Where `version` would best keep terms. Only slices that are sure to be short
/// get the stack here. They are a single tile, and so are never shared.
static Keeping chooseKeeping(const Core &core, CpuVersionAttr version) {
  StrategyInfo info = describe(version);
  if (countKeptBytes(core) != 0 &&
      hasLengthUpTo(version, core.layout,
                    info.family == Family::Row ? kLongestKeptRow : kColumnLeaf))
    return Keeping::InTemporaries;
  // Reading the output must take the same loads as reading the inputs.
  Index stride = info.family == Family::Row
                     ? core.layout.reduced.back().outputStrides.back()
                     : core.layout.kept.back().strides.back();
  return core.layout.points.empty() && stride.is(1) &&
                 info.packs == Packs::Nothing &&
                 info.family != Family::NarrowColumn &&
                 StagePlan(core.op, Keeping::InOutput).parked
             ? Keeping::InOutput
             : Keeping::Nothing;
}

namespace {
/// The versions of a schedule that share one plan, and one direction for maps.
struct Variant {
  bool isAlongRows;
  Keeping keeping;
  SmallVector<int64_t> versions;
};

/// A schedule does without prefetching where the operands are in a cache.
bool mayWaitForMemory(const Core &core, const Variant &variant) {
  return llvm::any_of(variant.versions, [&](int64_t number) {
    return core.op.getCpuSchedule().getVersions()[number].getPrefetch() != 0;
  });
}

/// What a task has at hand for one strip.
struct Work {
  Index number;
  /// Its offsets are those of every slot.
  Strip strip;
  SmallVector<Value> buffers;
};

class StagedEmitter {
public:
  StagedEmitter(Emitter &emitter, const Core &core, const CpuTarget &target,
                const TaskGrid &grid, const RangeFlags &flags, Index stateBytes,
                const Variant &variant)
      : emitter(emitter), core(core), target(target), grid(grid), flags(flags),
        stateBytes(stateBytes), variant(variant),
        schedule(core.op.getCpuSchedule()), plan(core.op, variant.keeping),
        parts(variant.keeping == Keeping::InTemporaries ? 1 : grid.getParts()),
        isShared(parts > 1), slots(layOutSlots()) {}

  void emit() {
    auto numSteps = static_cast<int64_t>(plan.steps.size());
    Index perTask = select(isShared, 1, grid.stripsPerTask);
    emitter.loop(select(isShared, numSteps, 1), [&](Index turn) {
      runTasks(emitter, core.name + "_task",
               ceilDiv(grid.strips, perTask) * parts, grid.threads > 1,
               [&](Index task) {
                 runTask(getPiece(grid.strips, perTask, task / parts),
                         task % parts, turn);
               });
      emitter.when(isShared, [&] { mergeParts(turn); });
    });
  }

private:
  /// The layout of the op, with a stride for every slot in every group. The
  /// temporaries lie densely within a strip.
  Layout layOutSlots() {
    Layout all = core.layout;
    if (variant.versions.size() == 1) {
      CpuVersionAttr version = schedule.getVersions()[variant.versions.front()];
      all = specialize(all, version);
      if (describe(version).packs == Packs::Length)
        all.reduced.back().extent = version.getMaxLength();
    }
    all = plan.addSlots(all);
    Index length = all.reduced.back().extent;
    for (auto [number, temporary] : llvm::enumerate(plan.temporaries)) {
      size_t slot = core.op.getBuffers().size() + number;
      bool isOfPoint = plan.stages.isOfPoint(temporary);
      all.kept.back().strides[slot] =
          isOfPoint && variant.isAlongRows ? length : 1;
      if (all.kept.size() > 1)
        all.kept[all.kept.size() - 2].strides[slot] =
            isOfPoint ? grid.width * length : grid.width;
      if (isOfPoint)
        all.reduced.back().strides[slot] = variant.isAlongRows ? 1 : grid.width;
    }
    return all;
  }

  /// The temporaries of slices are views of `bytes` from `shift` on.
  SmallVector<Value> createBuffers(Value bytes, Index shift) {
    SmallVector<Value> buffers(
        core.operands.take_front(core.op.getBuffers().size()));
    buffers.append(
        plan.viewSliceTemporaries(emitter, bytes, shift, getSlicePitch(grid)));
    for (Value temporary : plan.temporaries)
      if (plan.stages.isOfPoint(temporary))
        buffers.push_back(emitter.allocateOnStack(
            temporary.getType(),
            grid.width * grid.slabs * slots.reduced.back().extent + kMaxLanes));
    return buffers;
  }

  /// Where the temporaries of a shared strip are in the workspace.
  Index getSharedShift(Index strip) {
    return roundUp(stateBytes, kCacheLineBytes) +
           strip * countSliceBytes(plan, grid);
  }

  Work locateWork(Index number, ArrayRef<Value> buffers) {
    Strip strip = locateStrip(core.layout, grid, number);
    strip.first.offsets.resize(buffers.size(), 0);
    return {number, strip, SmallVector<Value>(buffers)};
  }

  void runTask(Span strips, Index part, Index turn) {
    Value bytes = emitter.createOrFold<memref::CastOp>(
        getBytesType(emitter),
        emitter.allocateOnStack(emitter.getI8Type(),
                                countSliceBytes(plan, grid)));
    if (!isShared.isFalse())
      bytes = arith::SelectOp::create(emitter, isShared.get(emitter),
                                      core.workspace, bytes);
    SmallVector<Value> buffers =
        createBuffers(bytes, select(isShared, getSharedShift(strips.begin), 0));
    const StageStep *host = findHostOfLastStep();
    // Whether strip `i` of the task runs the last step of the strip before it.
    auto finishesPrevious = [&](Index i) {
      return i > 0 && i < strips.size &&
             (strips.begin + i + 1) * grid.width <= slots.kept.back().extent &&
             streamsEachRow(plan.steps.back());
    };
    emitter.loop(strips.size, [&](Index i) {
      Work work = locateWork(strips.begin + i, buffers);
      int64_t number = 0;
      for (const StageStep &step : plan.steps)
        emitter.when(!isShared || turn == number++, [&] {
          if (&step == host)
            return emitter.when(
                finishesPrevious(i),
                [&] {
                  runMapsTogether(step, work,
                                  locateWork(work.number - 1, buffers));
                },
                [&] { runMap(step, work, part); });
          if (host && &step == &plan.steps.back())
            return emitter.when(!finishesPrevious(i + 1),
                                [&] { runMap(step, work, part); });
          if (step.isMap())
            return runMap(step, work, part);
          withReducer(
              step, work, [&](StripReducer &reducer, const Strip &strip) {
                reducer.reducePart(strip, work.number, part, variant.versions);
              });
        });
    });
    if (plan.steps.back().isMap())
      finishStreaming(emitter, isLarge(plan.steps.back()));
  }

  void mergeParts(Index turn) {
    runTasks(
        emitter, core.name + "_merge", grid.strips,
        stateBytes >= 2 * schedule.getGrain(), [&](Index number) {
          Work work = locateWork(
              number, createBuffers(core.workspace, getSharedShift(number)));
          int64_t own = 0;
          for (const StageStep &step : plan.steps)
            if (Condition isDue = turn == own++; !step.isMap())
              emitter.when(isDue, [&] {
                withReducer(step, work,
                            [&](StripReducer &reducer, const Strip &strip) {
                              reducer.mergeParts(strip, number);
                            });
              });
        });
  }

  /// The step that hides the most waiting. The first fetches its own strip.
  bool fetchesNextStrip(const StageStep &step) {
    const StageStep *busiest = &plan.steps.back();
    for (const StageStep &other : llvm::drop_begin(plan.steps))
      if (other.cost > busiest->cost)
        busiest = &other;
    return &step == busiest && mayWaitForMemory(core, variant);
  }

  /// The last step of a softmax only scales its terms, and so mostly waits for
  /// its stores. That wait is hidden if the step runs one strip late, inside
  /// the loop of a costlier map: its *host*, which here finds the next terms.
  /// Gives null if there is no such map.
  const StageStep *findHostOfLastStep() {
    const StageStep &last = plan.steps.back();
    if (variant.keeping != Keeping::InTemporaries || !variant.isAlongRows ||
        slots.kept.size() != 1 || !last.isMap() || last.outputs.size() != 1 ||
        llvm::all_of(variant.versions, [&](int64_t number) {
          return hasLengthUpTo(schedule.getVersions()[number], slots,
                               getShortestStreamedRow(last) - 1);
        }))
      return nullptr;
    for (const StageStep &step : plan.steps) {
      if (fetchesNextStrip(step))
        return step.isMap() && &step != &last ? &step : nullptr;
      // This step would have overwritten what the last one still needs.
      if (llvm::any_of(step.outputs, [&](size_t slot) {
            return llvm::is_contained(last.lateInputs, slot);
          }))
        return nullptr;
    }
    return nullptr;
  }

  int64_t getShortestStreamedRow(const StageStep &step) {
    return kFewestStreamedLines * kCacheLineBytes /
           getElementBytes(core.operands[step.outputs.front()]);
  }

  /// Whether the map `step` streams each row of its results by itself.
  Condition streamsEachRow(const StageStep &step) {
    const Group &along = slots.reduced.back();
    return isLarge(step) && along.strides[step.outputs.front()] == 1 &&
           along.extent >= getShortestStreamedRow(step);
  }

  /// If it were inlined, a map would share its constants with the other steps,
  /// and LLVM would shift those between registers inside its loop.
  void outlineMap(function_ref<void()> body) {
    emitter.outline((core.name + "_map").str(), body).setNoInline(true);
  }

  /// Runs `host` on `work`, and the last step on the `previous` strip.
  void runMapsTogether(const StageStep &host, const Work &work,
                       const Work &previous) {
    auto withBlock = [&](const StageStep &step, const Work &own,
                         function_ref<void(const MapBlock &)> use) {
      Layout all = step.pick(slots);
      withCore(step, own,
               {all.offsets, {all.kept.back(), all.reduced.back()}, {Group()}},
               [&](const Core &ofStep) {
                 use({ofStep,
                      {isLarge(step), locateNextStrip(step, step.lateInputs)},
                      pickOffsets(own.strip.first.offsets, step)});
               });
    };
    withBlock(plan.steps.back(), previous, [&](const MapBlock &streamed) {
      withBlock(host, work, [&](const MapBlock &other) {
        outlineMap([&] {
          emitMapsTogether(emitter, target, streamed, other, grid.width,
                           slots.reduced.back().extent);
        });
      });
    });
  }

  /// For each of `operands`, how far on the next strip lies, if `step` is to
  /// prefetch that.
  Offsets locateNextStrip(const StageStep &step, const Slots &operands) {
    if (!fetchesNextStrip(step))
      return {};
    return llvm::map_to_vector<2>(operands, [&](size_t slot) -> Index {
      bool isStream = slot < core.op.getInputs().size() &&
                      !slots.reduced.back().strides[slot].is(0);
      const Group &across = slots.kept.back();
      if (!isStream || (slot != 0 && across.strides[slot].is(0)))
        return 0;
      Index distance = across.strides[slot] * grid.width;
      if (slots.kept.size() > 1)
        distance = select(grid.width < across.extent, distance,
                          slots.kept[slots.kept.size() - 2].strides[slot] *
                              grid.slabs);
      // A larger strip would be gone before its turn. Each step then waits for
      // memory, so this one fetches its own elements.
      return select(grid.staysInCache && !isShared, distance,
                    kColumnPrefetchBytes /
                        getElementBytes(core.operands[slot]));
    });
  }

  /// Only the first step waits for memory.
  CpuScheduleAttr getSchedule(const StageStep &step) {
    if (&step == &plan.steps.front())
      return schedule;
    MLIRContext *context = emitter.getContext();
    return CpuScheduleAttr::get(
        context, schedule.getCpu(), schedule.getVectorBits(),
        schedule.getGrain(),
        llvm::map_to_vector(schedule.getVersions(),
                            [&](CpuVersionAttr version) {
                              CpuVersion own = CpuVersion::from(version);
                              own.prefetch = 0;
                              return own.toAttr(context);
                            }));
  }

  /// Gives `use` the core that `step` would be by itself.
  void withCore(const StageStep &step, const Work &work, const Layout &layout,
                function_ref<void(const Core &)> use) {
    plan.withCore(emitter, core, step, layout, work.buffers, getSchedule(step),
                  use);
  }

  static Offsets pickOffsets(const Offsets &offsets, const StageStep &step) {
    return llvm::map_to_vector<2>(step.getSlots(),
                                  [&](size_t slot) { return offsets[slot]; });
  }

  void withReducer(const StageStep &step, const Work &work,
                   function_ref<void(StripReducer &, const Strip &)> use) {
    Strip strip = work.strip;
    strip.first.offsets = pickOffsets(strip.first.offsets, step);
    TaskGrid own = grid;
    if (variant.keeping == Keeping::InTemporaries)
      own.segments.parts = own.tiles.parts = 1;
    withCore(step, work, step.pick(slots), [&](const Core &ofStep) {
      StripReducer reducer(emitter, ofStep, target, own, flags);
      reducer.prefetchNextStrip(locateNextStrip(step, step.inputs));
      use(reducer, strip);
    });
  }

  /// Whether `step` writes results that are too large for the caches.
  Condition isLarge(const StageStep &step) {
    size_t slot = step.outputs.front();
    if (slot >= core.op.getBuffers().size() || plan.parked)
      return false;
    return outgrowsCaches(core, slot);
  }

  /// The segments of a slice that `part` of a map takes, and the elements of
  /// each. Where it can, that is what the same part has reduced.
  std::pair<Span, Span> locatePart(const Layout &ofMap, Index part) {
    Index segments = countPoints(ofMap.getSegmentGroups());
    Index length = ofMap.reduced.back().extent;
    if (parts.is(1))
      return {{0, segments}, {0, length}};
    if (slots.points.empty())
      return {
          getPiece(segments, grid.segments.perPart, part / grid.tiles.parts),
          getPiece(length, grid.tiles.perPart * grid.tileLength,
                   part % grid.tiles.parts)};
    auto share = [](Index total, Index shares, Index which) {
      Index size = ceilDiv(total, shares);
      Index begin = min(which * size, total);
      return Span{begin, min(size, total - begin)};
    };
    Index perSegment = max(parts / segments, 1);
    Span elements = share(length, perSegment, part % perSegment);
    Span own = share(segments, parts / perSegment, part / perSegment);
    return {{own.begin, select(elements.size == 0, 0, own.size)}, elements};
  }

  void runMap(const StageStep &step, const Work &work, Index part) {
    Layout all = step.pick(slots);
    const Group &along = all.reduced.back();
    Span segments;
    Span elements;
    std::tie(segments, elements) = locatePart(all, part);
    Layout layout{all.offsets, {all.kept.back(), along}, {Group()}};
    Index rows = work.strip.width;
    Index width = elements.size;
    if (!variant.isAlongRows) {
      std::swap(layout.kept.front(), layout.kept.back());
      std::swap(rows, width);
    }
    Point first = locate({pickOffsets(work.strip.first.offsets, step)}, along,
                         elements.begin);
    withCore(step, work, layout, [&](const Core &ofStep) {
      MapOptions options{isLarge(step), locateNextStrip(step, step.lateInputs),
                         plan.parked && &step == &plan.steps.back(),
                         /*groupsShortRows=*/true};
      outlineMap([&] {
        emitter.loop(work.strip.slabs, [&](Index slab) {
          Point start =
              all.kept.size() == 1
                  ? first
                  : locate(first, all.kept[all.kept.size() - 2], slab);
          emitter.loop(segments.size, [&](Index segment) {
            emitMapBlock(
                emitter, ofStep, target, options,
                locate(start, all.getSegmentGroups(), segments.begin + segment)
                    .offsets,
                rows, width);
          });
        });
      });
    });
  }

  Emitter &emitter;
  const Core &core;
  const CpuTarget &target;
  const TaskGrid &grid;
  const RangeFlags &flags;
  Index stateBytes;
  const Variant &variant;
  CpuScheduleAttr schedule;
  StagePlan plan;
  Index parts;
  Condition isShared;
  Layout slots;
};
} // namespace

void red::emitStagedTasks(Emitter &emitter, const Core &core,
                          const CpuTarget &target) {
  CombinerSet combiners = createCombiners(core.op, target.instructions);
  TaskGrid grid(core.op, core.layout, combiners, core.threads);
  Index stateBytes = grid.workspaceStates * combiners.getStateBytes();
  RangeFlags flags(emitter, target, combiners);
  SmallVector<Variant> variants;
  for (auto [number, version] :
       llvm::enumerate(core.op.getCpuSchedule().getVersions())) {
    Variant own{describe(version).family == Family::Row,
                chooseKeeping(core, version),
                {}};
    Variant *found = llvm::find_if(variants, [&](const Variant &other) {
      return other.isAlongRows == own.isAlongRows &&
             other.keeping == own.keeping;
    });
    (found == variants.end() ? variants.emplace_back(own) : *found)
        .versions.push_back(static_cast<int64_t>(number));
  }
  for (const Variant &variant : variants) {
    Condition isChosen = variants.size() == 1;
    for (int64_t number : variant.versions)
      isChosen = isChosen || grid.version == number;
    auto emit = [&](Keeping keeping) {
      Variant own{variant.isAlongRows, keeping, variant.versions};
      StagedEmitter(emitter, core, target, grid, flags, stateBytes, own).emit();
    };
    // An output that holds terms cannot be streamed, and fetching its lines
    // from memory costs more than computing the terms twice.
    Condition isAsChosen =
        variant.keeping == Keeping::InOutput
            ? !outgrowsCaches(core, core.op.getBuffers().size() - 1)
            : Condition(variant.keeping == Keeping::InTemporaries);
    // Failing that, the terms of a strip may turn out to fit on the stack.
    int64_t keptBytes = countKeptBytes(core);
    Condition fitsStack = keptBytes != 0 && grid.getParts() == 1 &&
                          grid.width * grid.slabs *
                                  core.layout.reduced.back().extent *
                                  keptBytes <=
                              kLargestStagedStripBytes;
    emitter.when(isChosen, [&] {
      emitter.when(
          isAsChosen, [&] { emit(variant.keeping); },
          [&] {
            emitter.when(
                fitsStack, [&] { emit(Keeping::InTemporaries); },
                [&] { emit(Keeping::Nothing); });
          });
    });
  }
}
