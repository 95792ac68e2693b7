#include "WindowPlaces.h"

using namespace mlir;
using namespace mlir::red;

using Part = WindowCombiner::Part;

/// The code of a small window has the prologue once for each of its places.
static constexpr int64_t kMostSmallPlaces = 16;
/// The most windows that an element of small windows may be in, since each
/// lifts it anew: for a plain sum or maximum, and for any other work.
static constexpr int64_t kMostCheapRepeats = 9;
static constexpr int64_t kMostCostlyRepeats = 3;

Part red::mergeRun(const WindowCombiner &combiner, int64_t length,
                   int64_t known,
                   function_ref<Part(int64_t, int64_t)> findKnown) {
  auto findRun = [&](auto &self, int64_t first, int64_t own) -> Part {
    if (own == 1 || own == known)
      return findKnown(first, own);
    int64_t half = own / 2;
    Part run = self(self, first, half);
    run = combiner.merge(run, self(self, first + half, half));
    return own % 2 == 0 ? run
                        : combiner.merge(run, findKnown(first + own - 1, 1));
  };
  return findRun(findRun, 0, length);
}

bool red::hasSmallWindows(StridedOp op) {
  // The spare lanes of a vector could make a gather leave its table.
  if (!op.getBody()->getOps<GatherOp>().empty())
    return false;
  int64_t fresh = 1;
  for (const WindowAxis &axis : op.getWindow().getAxes())
    fresh *= std::min(axis.stride, axis.size);
  WindowCombiner combiner(op, {}, RangeMode::Plain);
  bool isCheap =
      combiner.getStateTypes().size() == 1 && !combiner.hasCostlyMerge() &&
      llvm::all_of(getTerms(*op.getBody()), llvm::IsaPred<BlockArgument>);
  int64_t places = op.getWindow().countPlaces();
  return places <= kMostSmallPlaces &&
         places <= fresh * (isCheap ? kMostCheapRepeats : kMostCostlyRepeats);
}

Index red::countInBox(ArrayRef<Span> box) {
  Index count = 1;
  for (const Span &side : box)
    count = count * side.size;
  return count;
}

SmallVector<Index> red::locateInBox(ArrayRef<Span> box, Index number) {
  SmallVector<Index> indices(box.size());
  for (size_t axis = box.size(); axis-- > 0; number = number / box[axis].size)
    indices[axis] =
        box[axis].begin + (axis == 0 ? number : number % box[axis].size);
  return indices;
}

WindowPlaces::WindowPlaces(Emitter &emitter, const Core &core)
    : emitter(emitter), axes(listWindowedAxes(core.op, core.layout)),
      window(core.op.getWindow()), origin(core.layout.offsets) {}

Offsets WindowPlaces::locateElement(ArrayRef<Index> positions) const {
  Offsets offsets = origin;
  for (auto [axis, position] : llvm::zip_equal(axes, positions))
    offsets = advance(offsets, axis.elements.strides, position);
  return offsets;
}

Offsets WindowPlaces::locateResult(ArrayRef<Index> numbers) const {
  Offsets offsets = origin;
  for (auto [axis, number] : llvm::zip_equal(axes, numbers))
    offsets = advance(offsets, axis.results.strides, number);
  return offsets;
}

Condition WindowPlaces::holdsElement(ArrayRef<Index> positions) const {
  Condition holds = true;
  for (auto [axis, position] : llvm::zip(axes, positions))
    if (axis.slides && (window.mayLackElements() || isFilled()))
      holds = holds && position >= 0 && position < axis.elements.extent;
  return holds;
}

Condition WindowPlaces::areInside(size_t axis, Index number,
                                  int64_t windows) const {
  const WindowAxis &own = axes[axis].window;
  Index start = own.getStart(number);
  return (own.before == 0 || start >= 0) &&
         start + own.getSpan(windows) <= axes[axis].elements.extent;
}

Span WindowPlaces::findInside(size_t axis, Span windows) const {
  if (!axes[axis].slides)
    return {0, windows.size};
  WindowAxis unpadded = axes[axis].window;
  unpadded.after = 0;
  auto clamp = [&](Index number) {
    return min(max(number - windows.begin, 0), windows.size);
  };
  Index begin = clamp(ceilDiv(unpadded.before, unpadded.stride));
  Index end =
      clamp(unpadded.countWindows(axes[axis].elements.extent, /*ceil=*/false));
  return {begin, max(end - begin, 0)};
}

Clip WindowPlaces::getWholeClip(size_t axis, int64_t lanes) const {
  Lanes size = Lanes::index(emitter, emitter.getI32Type(), lanes,
                            axes[axis].window.size);
  return {size.like(0), size, size};
}

Clip WindowPlaces::findClip(size_t axis, Index number, int64_t lanes,
                            bool advance) const {
  const WindowAxis &own = axes[axis].window;
  Index extent = axes[axis].elements.extent;
  Index start = own.getStart(number);
  auto clipWhole = [&] {
    Clip whole = getWholeClip(axis, lanes);
    return State{{whole.skipped, whole.elements, whole.padded}};
  };
  auto clipAtEnds = [&] {
    Type i64 = emitter.getI64Type();
    int64_t distinct = advance ? lanes : 1;
    auto spread = [&](Index each) {
      return Lanes::index(emitter, i64, distinct, each);
    };
    Lanes first = spread(start) +
                  Lanes::iota(emitter, i64, distinct) * spread(own.stride);
    auto countBelow = [&](Index end) {
      Lanes room = plainMin(plainMax(spread(end) - first, spread(0)),
                            spread(own.getSpan()))
                       .cast<arith::TruncIOp>(emitter.getI32Type());
      Lanes apart = room.like(static_cast<double>(own.dilation));
      Lanes count = (room + apart - room.like(1)).apply<arith::DivUIOp>(apart);
      return advance ? count : count.splat(lanes);
    };
    Lanes skipped = countBelow(0);
    return State{{skipped, countBelow(extent) - skipped,
                  countBelow(extent + own.after)}};
  };
  Condition isWhole =
      !window.mayLackElements() || areInside(axis, number, advance ? lanes : 1);
  Fields clip = emitter.choose(isWhole, clipWhole, clipAtEnds)[0];
  return {clip[0], clip[1], clip[2]};
}

State WindowPlaces::mergeWindow(
    const WindowCombiner &combiner, ArrayRef<Index> numbers,
    function_ref<State(ArrayRef<Index>)> lift) const {
  SmallVector<Index> positions(axes.size());
  auto mergeFrom = [&](auto &self, size_t axis) -> Part {
    if (axis == axes.size())
      return {lift(positions), 1};
    const WindowAxis &own = axes[axis].window;
    Index start = own.getStart(numbers[axis]);
    return mergeRun(combiner, own.size, 1, [&](int64_t place, int64_t) {
      positions[axis] = start + place * own.dilation;
      return self(self, axis + 1);
    });
  };
  return mergeFrom(mergeFrom, 0).state;
}

void WindowPlaces::write(const WindowCombiner &combiner, Operands &operands,
                         ArrayRef<Index> numbers, const State &state) const {
  SmallVector<Clip> clips;
  for (auto [axis, number] : llvm::enumerate(numbers))
    if (axes[axis].slides)
      clips.push_back(findClip(axis, number, 1, /*advance=*/false));
  operands.write({locateResult(numbers)}, combiner.finish(state, clips));
}

void WindowPlaces::computeAlone(const WindowCombiner &combiner,
                                Operands &operands,
                                ArrayRef<Index> numbers) const {
  auto lift = [&](ArrayRef<Index> positions) {
    return emitter.choose(
        holdsElement(positions),
        [&] {
          Terms terms = operands.read({locateElement(positions)});
          return combiner.completeSingle(combiner.lift(terms.values));
        },
        [&] {
          return combiner.completeSingle(combiner.getPadding(emitter, 1));
        });
  };
  write(combiner, operands, numbers, mergeWindow(combiner, numbers, lift));
}
