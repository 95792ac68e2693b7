// Cuts a reduction into tasks. The cuts may depend on the number of threads and
// still change no bit, because they fall on nodes of the order of addition.

#include "red/Dialect/Stages.h"
#include "red/Schedule/Common/GroupShape.h"
#include "red/Schedule/Common/SelectShape.h"
#include "red/Schedule/Common/WindowGrid.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// Strips are a multiple of this wide, so that they fill vectors of any size.
static constexpr int64_t kStripAlignment = 64;

/// A step of a contraction takes about as long as reading this many bytes.
static constexpr int64_t kBytesPerProduct = 2;

int64_t red::countElementBytes(ValueRange buffers) {
  int64_t bytes = 0;
  for (Value buffer : buffers)
    bytes += getElementBytes(buffer);
  return bytes;
}

Index red::countBytes(StridedOp op, const Layout &layout) {
  if (op.isGrouped()) {
    GroupShape shape(op, layout);
    return shape.columns * (shape.length * countElementBytes(op.getInputs()) +
                            shape.size * countElementBytes(op.getOutputs()));
  }
  if (op.selects()) {
    SelectShape shape(op, layout);
    return shape.slices * (shape.length + shape.places.extent) *
           kBytesPerSelectedElement;
  }
  if (op.getForm() == Form::Sort) {
    Index perSlice =
        layout.reduced.back().extent * countElementBytes(op.getInputs()) +
        layout.kept.front().extent * kBytesPerSortedPlace;
    return countPoints(ArrayRef(layout.kept).drop_front()) * perSlice;
  }
  // A contraction reads most elements from registers or from the nearest cache.
  if (op.getForm() == Form::Contraction)
    return countPoints(layout.kept) *
           (countPoints(layout.reduced) * kBytesPerProduct +
            countElementBytes(op.getOutputs()));
  if (op.getWindow()) {
    Index elements = 1;
    for (const WindowedAxis &axis : listWindowedAxes(op, layout))
      elements = elements * axis.elements.extent;
    return elements * countElementBytes(op.getInputs()) +
           countPoints(layout.kept) * countElementBytes(op.getOutputs());
  }
  if (op.isScan())
    return countPoints(layout.kept) * countPoints(layout.reduced) *
           countElementBytes(op.getBuffers());
  return countPoints(layout.kept) *
         (countPoints(layout.reduced) * countElementBytes(op.getInputs()) +
          countElementBytes(op.getOutputs()));
}

static Index clamp(Index value, Index low, Index high) {
  return (high <= low).isTrue() ? high : min(max(value, low), high);
}

/// The number of slices in a strip. Where rows are read as separate streams, a
/// strip has enough of them for a task to read `perTask` elements. Otherwise
/// the fastest kept group is cut into about `stripsWanted` strips.
static Index getWidth(CpuVersionAttr version, const Layout &layout,
                      Index perTask, Index stripsWanted) {
  Index extent = layout.kept.back().extent;
  // Narrow columns load many whole rows at once, so a strip takes all columns.
  if (describe(version).family == Family::NarrowColumn)
    return extent;
  // Slices that take turns in memory stay together. Others are tasks by
  // themselves.
  if (version.getAcrossSegments())
    return countInterleavedSlices(layout);
  bool isAlongRows = describe(version).hasDistantStreams();
  int64_t unit = isAlongRows ? version.getStreams() : kStripAlignment;
  Index widest = min(extent, version.getStrip());
  if ((widest <= unit).isTrue())
    return widest;
  Index wanted =
      isAlongRows ? ceilDiv(perTask, layout.reduced.back().extent)
                  : ceilDiv(extent, max(stripsWanted,
                                        ceilDiv(extent, version.getStrip())));
  return min(roundUp(wanted, unit), widest);
}

/// The bytes of the first input in one slice.
static Index countInputBytesPerSlice(const Layout &layout) {
  return countPoints(layout.reduced) * (layout.elementBits / 8);
}

/// The widest strip of a staged op that stays in the cache.
static Index getStagedWidth(CpuVersionAttr version, const Layout &layout) {
  StrategyInfo info = describe(version);
  int64_t bytes = layout.elementBits / 8;
  if (info.family == Family::NarrowColumn)
    return layout.kept.back().extent;
  if (info.family == Family::Column) {
    // Terms are kept on the stack as f32 or wider, even for narrower elements.
    int64_t termBytes = std::max<int64_t>(bytes, sizeof(float));
    return roundUp(
        max(kStagedColumnBytes / termBytes / countPoints(layout.reduced),
            kShortestStagedRunBytes / bytes),
        kStripAlignment);
  }
  // With a line's worth of rows, every strip's results end at a whole line.
  Index rows = max(kStagedRowBytes / countInputBytesPerSlice(layout), 1);
  int64_t perLine = countPerLine(layout.elementBits);
  return roundUp(rows,
                 info.hasDistantStreams()
                     ? select(rows >= perLine, perLine, version.getStreams())
                     : kStripAlignment);
}

/// Slabs share a strip only if their results follow one another in memory.
static Index getSlabs(StridedOp op, const Layout &layout, Index width,
                      Index strip, Index grain) {
  if (layout.kept.size() == 1)
    return 1;
  const Group &inner = layout.kept.back();
  const Group &outer = layout.kept[layout.kept.size() - 2];
  Condition adjoin = inner.extent * 2 <= strip && width == inner.extent;
  Stages stages(op);
  size_t firstOutput = op.getFirstOutput();
  for (size_t i = layout.getNumInputs(); i < layout.offsets.size(); ++i)
    if (i < firstOutput || !stages.writesPoints(i - firstOutput))
      adjoin = adjoin && outer.strides[i] == inner.strides[i] * inner.extent;
  Index byGrain = grain / (inner.extent * layout.reduced.back().extent);
  return select(adjoin,
                clamp(byGrain, 1, min(strip / inner.extent, outer.extent)), 1);
}

static Condition areResultsStreamed(StridedOp op, const Layout &layout) {
  // A late input may be the output, whose lines are then in the cache anyway.
  if (op.isStaged() || op.getOutputs().size() != 1 ||
      !op.getLateInputs().empty())
    return false;
  Index bytes = countBytes(op, layout);
  Index results = countPoints(layout.kept) * countElementBytes(op.getOutputs());
  // No input is read while results stream out. So streaming pays only if the
  // results are at least as large as the input.
  return layout.kept.back().strides.back() == 1 && bytes >= kStreamedBytes &&
         results * 2 >= bytes;
}

static Cut cut(Index count, Index parts) {
  if (count.is(1) || parts.is(1))
    return {count, count, 1};
  Index perPart = min(ceilPowerOfTwo(ceilDiv(count, parts)), count);
  return {count, perPart, ceilDiv(count, perPart)};
}

TaskGrid::TaskGrid(StridedOp op, const Layout &layout,
                   const CombinerSet &combiners, Index availableThreads) {
  CpuScheduleAttr schedule = op.getCpuSchedule();
  ArrayRef<CpuVersionAttr> versions = schedule.getVersions();
  VectorSizes sizes(combiners.getTraits(), schedule.getVectorBits());

  version = static_cast<int64_t>(versions.size()) - 1;
  for (size_t i = versions.size() - 1; i-- > 0;)
    version =
        select(canRun(versions[i], layout), static_cast<int64_t>(i), version);
  auto ofVersion = [&](function_ref<Index(CpuVersionAttr)> get) {
    Index result = get(versions.back());
    for (auto [i, other] : llvm::enumerate(versions.drop_back()))
      result = select(version == static_cast<int64_t>(i), get(other), result);
    return result;
  };

  Index grains = countBytes(op, layout) / schedule.getGrain();
  threads = clamp(grains, 1, availableThreads);
  auto getTasks = [&](int64_t perThread) {
    return select(threads == 1, 1, min(grains, threads * perThread));
  };

  int64_t inputBytes = countElementBytes(op.getInputs());
  Index grain = std::max<int64_t>(schedule.getGrain() / inputBytes, 1);
  Index perTask = grain * clamp(grains / (threads * kTasksPerThread), 1,
                                kMostGrainsPerTask);

  tileLength = ofVersion([&](CpuVersionAttr each) {
    return describe(each).getTileLength({each, layout, sizes.rowLeaf,
                                         getColumnSteps(combiners.getTraits()),
                                         perTask});
  });
  tileSegments = ofVersion([&](CpuVersionAttr each) -> Index {
    if (!each.getAcrossSegments())
      return 1;
    return kSegmentsPerTile / ceilPowerOfTwo(countInterleavedSlices(layout));
  });
  Index segmentCount = countPoints(layout.getSegmentGroups());
  Index tileCount = ceilDiv(layout.reduced.back().extent, tileLength);
  Index mostParts = clamp(countPoints(layout.reduced) * inputBytes /
                              (kInputPerWorkspace * combiners.getStateBytes()),
                          1, segmentCount * tileCount);

  ArrayRef<Group> outerKept = ArrayRef(layout.kept).drop_back();
  Index extent = layout.kept.back().extent;
  auto getWidthWith = [&](CpuVersionAttr each, Index partsPerStrip) {
    return getWidth(each, layout, perTask,
                    ceilDiv(getTasks(kFewestTasksPerThread),
                            partsPerStrip * countPoints(outerKept)));
  };
  auto fitsCaches = [&](Index slices) {
    return slices * countInputBytesPerSlice(layout) <= kLargestStagedStripBytes;
  };
  width = ofVersion([&](CpuVersionAttr each) {
    if (!op.isStaged())
      return getWidthWith(each, mostParts);
    Index staged = getStagedWidth(each, layout);
    Index own = min(getWidthWith(each, 1), staged);
    // If columns are too tall for the caches, each step reads memory, and does
    // that best in the wide strips of a plain reduction.
    if (describe(each).family != Family::Column)
      return own;
    return select(fitsCaches(min(staged, extent)), own,
                  getWidthWith(each, mostParts));
  });
  slabs = getSlabs(
      op, layout, width,
      ofVersion([](CpuVersionAttr each) { return each.getStrip(); }),
      op.isStaged() ? kStagedRowBytes * 8 / layout.elementBits : grain);
  // A strip reads one tile of each of its slabs, and then the next tile of
  // each. Prefetching assumes that the next tile follows in memory, so slabs of
  // several tiles get a strip each.
  Index prefetchesNext = ofVersion([](CpuVersionAttr each) {
    return each.getPrefetch() != 0 && describe(each).packs == Packs::Nothing
               ? 1
               : 0;
  });
  slabs = select(prefetchesNext == 1 && tileCount > 1, 1, slabs);
  strips = ceilDiv(extent, width);
  if (!outerKept.empty())
    strips = strips * countPoints(outerKept.drop_back()) *
             ceilDiv(outerKept.back().extent, slabs);

  // A strip's states are padded to whole vectors, which can make the workspace
  // larger than `mostParts` assumed. So its size is limited again here.
  workspacePitch = roundUp(width * slabs, sizes.state);
  Index affordable = countBytes(op, layout) /
                     (strips * workspacePitch *
                      (kInputPerWorkspace * combiners.getStateBytes()));
  Index parts =
      clamp(min(ceilDiv(getTasks(kTasksPerThread), strips), affordable), 1,
            threads.is(1) ? 1 : mostParts);
  if (op.isStaged()) {
    staysInCache = fitsCaches(width * slabs);
    parts = select(strips >= threads * kFewestStagedStrips, 1, parts);
    stripsPerTask = max(perTask / (width * slabs * countPoints(layout.reduced)),
                        clamp(strips / getTasks(kFewestTasksPerThread), 1,
                              kStripsPerStagedTask));
  }
  segments = cut(segmentCount, parts);
  tiles = cut(tileCount, max(parts / segmentCount, 1));
  workspaceStates =
      select(getParts() == 1, 0, getParts() * strips * workspacePitch);
  streamsResults = areResultsStreamed(op, layout) && getParts() == 1;
  if (!op.isStaged())
    stripsPerTask =
        select(streamsResults, max(strips / getTasks(kTasksPerThread), 1), 1);
}
