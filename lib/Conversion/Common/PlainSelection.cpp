#include "PlainSelection.h"

#include "SlidingLists.h"
#include "WorkspacePlan.h"
#include "red/Schedule/Common/Schedule.h"

using namespace mlir;
using namespace mlir::red;

/// Sliding windows of fewer places are sorted each by itself.
static constexpr int64_t kShortestSlidingWindow = 16;
/// The last run of a batch of windows is sorted again in the next, so a batch
/// should have several.
static constexpr int64_t kFewestRunsPerThread = 4;

bool red::usesSlidingLists(const SelectShape &shape) {
  return shape.slidesByOne() &&
         shape.window.countPlaces() >= kShortestSlidingWindow;
}

namespace {
/// A *run* is what is sorted by itself: a slice, or as many neighbouring places
/// as a sliding window has. Each line of such windows takes one more run than
/// its windows start in.
class Batches {
public:
  Batches(StridedOp op, const Layout &layout, Index threads, Backend &backend,
          BatchLimits limits)
      : shape(op, layout), slides(usesSlidingLists(shape)), op(op) {
    runs = shape.slices;
    if (slides) {
      Index windows =
          layout.kept[*layout.reduced[0].weight.getConstant()].extent;
      runsPerLine = ceilDiv(windows, shape.length) + 1;
      runs = shape.slices / windows * runsPerLine - 1;
    }
    Index fewest = slides ? threads * kFewestRunsPerThread : 1;
    size = min(max(limits.keys / shape.length, fewest), runs);

    // The sort takes the start of the workspace.
    auto countSortBytes = [&](Index count) {
      Layout own = layOutSort(count);
      return backend.emitSortWorkspaceBytes(*createSort(own), own, threads);
    };
    Index ofWhole = countSortBytes(size);
    workspace.take(max(ofWhole, countSortBytes((runs - 1) % size + 1)));
    Index held = countSortedRuns(size) * shape.length;
    keys = workspace.take(held * shape.getKeyBytes());
    // The lists may read one key past their runs.
    sorted = workspace.take((held + 1) * shape.getKeyBytes());
    if (slides) {
      positions = workspace.take(held * sizeof(int32_t));
      links = workspace.take(size * countLinks(shape) * sizeof(int32_t));
    }
  }

  Index countSortedRuns(Index count) const { return count + (slides ? 1 : 0); }

  /// The operands are the keys, the sorted keys, and if the windows slide, the
  /// positions of those.
  Layout layOutSort(Index count) const {
    size_t operands = slides ? 3 : 2;
    Layout layout;
    layout.offsets = Offsets(operands, 0);
    layout.kept = {{shape.length, Offsets(operands, 1)},
                   {countSortedRuns(count), Offsets(operands, shape.length)}};
    layout.kept.front().strides.front() = 0;
    layout.reduced = {{shape.length, {1}}};
    layout.elementBits = shape.keyType.getWidth();
    return layout;
  }

  /// An op that tells the device's sort what to do. Its operands only give the
  /// types, since a core has operands and a layout of its own.
  OwningOpRef<StridedOp> createSort(const Layout &layout) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    Type position = builder.getIntegerType(slides ? 32 : 64);
    SmallVector<Value> buffers;
    for (Type element : {Type(shape.keyType), Type(shape.keyType), position})
      buffers.push_back(placeholders.addArgument(
          MemRefType::get(ShapedType::kDynamic, element), op.getLoc()));
    buffers.truncate(layout.offsets.size());
    StridedOp sort = layout.createOp(builder, Form::Sort, 1, 0, buffers, {});
    sort.setScheduleAttr(op.getScheduleAttr());
    if (Attribute isSmall = op->getAttr(kAssumeSmallAttrName);
        isSmall && !shape.window)
      sort->setAttr(kAssumeSmallAttrName, isSmall);

    Block *body =
        builder.createBlock(&sort.getRegion(), {}, shape.keyType, op.getLoc());
    auto rank = RankOp::create(builder, position, shape.keyType,
                               body->getArgument(0), false, false);
    YieldOp::create(builder, ValueRange({rank.getElement(), rank.getPosition()})
                                 .take_front(buffers.size() - 1));
    return sort;
  }

  SelectShape shape;
  bool slides;
  /// The runs that give results, and how many of them a batch has.
  Index runs;
  Index size;
  Index runsPerLine = 1;
  WorkspacePlan workspace;
  Span keys;
  Span sorted;
  Span positions;
  Span links;

private:
  StridedOp op;
  Block placeholders;
};

class PlainSelection {
public:
  PlainSelection(Emitter &emitter, const Core &core, Backend &backend,
                 BatchLimits limits, ForEach forEach)
      : emitter(emitter), core(core), backend(backend), limits(limits),
        forEach(forEach), selector(emitter, core, backend.getInstructions()),
        shape(selector.shape),
        batches(core.op, core.layout, core.threads, backend, limits),
        keys(viewPiece(emitter, core, batches.keys, shape.keyType)),
        sorted(viewPiece(emitter, core, batches.sorted, shape.keyType)) {
    if (batches.slides) {
      positions =
          viewPiece(emitter, core, batches.positions, emitter.getI32Type());
      links = viewPiece(emitter, core, batches.links, emitter.getI32Type());
    }
  }

  void emit() {
    emitter.loop(ceilDiv(batches.runs, batches.size), [&](Index number) {
      Span batch = getPiece(batches.runs, batches.size, number);
      copyKeys(batch);
      sortKeys(batch);
      if (batches.slides)
        slide(batch);
      else
        readOff(batch);
    });
  }

private:
  /// The slice whose places are those of `run`.
  Selector::Slice locateRun(Index run) const {
    if (!batches.slides)
      return selector.locateSlice(run);
    size_t group = selector.getGroupOfWindows(0);
    Selector::Slice line =
        selector.locateSlice(run / batches.runsPerLine, group);
    return selector.move(line, group, run % batches.runsPerLine * shape.length);
  }

  void copyKeys(Span batch) {
    Index turns = ceilDiv(shape.length, limits.keysPerTurn);
    Index runs = batches.countSortedRuns(batch.size);
    forEach("keys", runs * turns, [&](Index turn) {
      // The sliding lists load one key past their runs and ignore it. Unless it
      // is written, a sanitizer reports a read of uninitialized memory.
      emitter.when(batches.slides && turn == 0, [&] {
        emitter.store(selector.getLastKey(), sorted, runs * shape.length);
      });
      Index run = turn / turns;
      Selector::Slice slice = locateRun(batch.begin + run);
      Span own = getPiece(shape.length, limits.keysPerTurn, turn % turns);
      emitter.loop(own.size, [&](Index i) {
        Index place = own.begin + i;
        Lanes key = selector.readKey(selector.locatePlace(slice, place));
        emitter.store(key, keys, run * shape.length + place);
      });
    });
  }

  void sortKeys(Span batch) {
    Layout layout = batches.layOutSort(batch.size);
    OwningOpRef<StridedOp> sort = batches.createSort(layout);
    SmallVector<Value> buffers{keys, sorted, positions};
    buffers.truncate(layout.offsets.size());
    backend.emitSort(emitter, {*sort, core.name, buffers, layout,
                               core.workspace, core.threads});
  }

  void readOff(Span batch) {
    Index places = shape.places.extent;
    forEach("pick", batch.size * places, [&](Index number) {
      Index run = number / places;
      Selector::Slice slice = locateRun(batch.begin + run);
      auto findKey = [&](Index rank) {
        return emitter.load(sorted, run * shape.length + rank);
      };
      Index numbers = emitter.findFirst(0, shape.length, [&](Index rank) {
        return Condition(emitter, findKey(rank) == selector.getLastKey());
      });
      selector.writeOne(
          slice, number % places,
          selector.getCounts(numbers, selector.countElements(slice)), findKey);
    });
  }

  void slide(Span batch) {
    forEach("slide", batch.size, [&](Index run) {
      slideThroughRuns(selector, locateRun(batch.begin + run),
                       {sorted, positions, run * shape.length}, links,
                       run * countLinks(shape));
    });
  }

  Emitter &emitter;
  const Core &core;
  Backend &backend;
  BatchLimits limits;
  ForEach forEach;
  Selector selector;
  const SelectShape &shape;
  Batches batches;
  Value keys;
  Value sorted;
  Value positions;
  Value links;
};
} // namespace

Index red::countPlainSelectionBytes(StridedOp op, const Layout &layout,
                                    Index threads, Backend &backend,
                                    BatchLimits limits) {
  return Batches(op, layout, threads, backend, limits).workspace.getBytes();
}

void red::emitPlainSelection(Emitter &emitter, const Core &core,
                             Backend &backend, BatchLimits limits,
                             ForEach forEach) {
  PlainSelection(emitter, core, backend, limits, forEach).emit();
}

void red::emitEmptySelection(Emitter &emitter, const Core &core,
                             Backend &backend) {
  Selector selector(emitter, core, backend.getInstructions());
  backend.emitForEach(
      emitter, core, "empty", countPoints(core.layout.kept), [&](Index number) {
        Point result = locate({core.layout.offsets}, core.layout.kept, number);
        Selector::Counts none = selector.getCounts(0, 0);
        selector.write(
            {result.offsets}, none,
            Fields(selector.shape.picks.size(), selector.getLastKey()));
      });
}
