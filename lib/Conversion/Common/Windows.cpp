#include "Windows.h"

using namespace mlir;
using namespace mlir::red;

WindowPlan::WindowPlan(StridedOp op, ArrayRef<WindowedAxis> axes,
                       const Instructions &instructions, RangeMode range,
                       bool runInOrder)
    : combiner(op, instructions, range) {
  int64_t growth = combiner.hasCostlyMerge() ? 2 : 4;
  int64_t weight = 1;
  size_t current = 0;
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (!axes[axis].slides)
      continue;
    const WindowAxis &window = axes[axis].window;
    SmallVector<int64_t> lengths{window.size};
    while (lengths.back() >= 2 * growth)
      lengths.push_back(lengths.back() / growth);
    size_t singles = current;
    int64_t from = 1;
    for (int64_t to : llvm::reverse(lengths)) {
      bool skips = to == window.size && window.stride > 1;
      size_t target = 0;
      while (target == singles || (target == current && (skips || !runInOrder)))
        ++target;
      passes.push_back({axis, from, to, weight, singles, current, target});
      from = to;
      current = target;
    }
    weight *= window.size;
  }
  for (const WindowPass &pass : ArrayRef(passes).drop_back())
    numArrays = std::max(numArrays, static_cast<int64_t>(pass.target) + 1);
}

WindowTile::WindowTile(Emitter &emitter, const Core &core,
                       const WindowPlan &plan, const WindowGrid &grid,
                       Index number, const StateArray &scratch, Index capacity)
    : emitter(emitter), plan(plan), axes(grid.getAxes()),
      origin(core.layout.offsets), results(grid.locateTile(number)),
      isClipped(core.op.getWindow().mayLackElements()), scratch(scratch),
      capacity(capacity), pitches(axes.size(), 1) {
  for (size_t axis = 0; axis < axes.size(); ++axis)
    extents.push_back(getPlaces(axis).size);
  for (size_t axis = axes.size() - 1; axis > 0; --axis)
    pitches[axis - 1] = pitches[axis] * extents[axis];
}

Span WindowTile::getPlaces(size_t axis) const {
  const WindowAxis &window = axes[axis].window;
  return {results[axis].begin * window.stride - window.before,
          window.getSpan(results[axis].size)};
}

Index WindowTile::countUsed(size_t first) const {
  Index used = 1;
  for (size_t axis = first; axis < axes.size(); ++axis)
    used = used + (extents[axis] - 1) * pitches[axis];
  return used;
}

State WindowTile::mergeRun(const WindowPass &pass, Index at, Load load) const {
  Index apart = pitches[pass.axis] * axes[pass.axis].window.dilation;
  auto findRun = [&](auto &self, int64_t first,
                     int64_t length) -> WindowCombiner::Part {
    if (length == 1 || length == pass.from)
      return {load(getArray(length == 1 ? pass.singles : pass.source),
                   at + apart * first),
              length * pass.weight};
    int64_t half = length / 2;
    WindowCombiner::Part run = self(self, first, half);
    run = plan.combiner.merge(run, self(self, first + half, half));
    return length % 2 == 0
               ? run
               : plan.combiner.merge(run, self(self, first + length - 1, 1));
  };
  return findRun(findRun, 0, pass.to).state;
}

void WindowTile::runPasses(
    function_ref<void(const WindowPass &, const PassLoops &)> run) {
  for (const WindowPass &pass : ArrayRef(plan.passes).drop_back()) {
    size_t axis = pass.axis;
    const WindowAxis &window = axes[axis].window;
    extents[axis] = extents[axis] - (pass.to - pass.from) * window.dilation;
    if (pass.to < window.size || window.stride == 1) {
      // The runs that reach from one row into the next are found as well. They
      // are never used, but the whole tile is then a single loop.
      run(pass, {1, 0, 1, 0, countUsed(0)});
      continue;
    }
    PassLoops loops{1, axis == 0 ? 0 : pitches[axis - 1], results[axis].size,
                    pitches[axis] * window.stride, countUsed(axis + 1)};
    for (size_t outer = 0; outer < axis; ++outer)
      loops.rows = loops.rows * extents[outer];
    run(pass, loops);
    extents[axis] = loops.results;
    pitches[axis] = loops.length;
    for (size_t outer = axis; outer > 0; --outer)
      pitches[outer - 1] = pitches[outer] * extents[outer];
  }
}

Index WindowTile::stepToResult(size_t axis, Index steps) const {
  return steps * pitches[axis] *
         (axis == plan.passes.back().axis ? axes[axis].window.stride : 1);
}

Clip WindowTile::findClip(size_t axis, Index number, int64_t lanes,
                          bool advance) const {
  const WindowAxis &window = axes[axis].window;
  Index extent = axes[axis].elements.extent;
  Index start = number * window.stride - window.before;
  auto clipWhole = [&] {
    Lanes size =
        Lanes::index(emitter, emitter.getI32Type(), lanes, window.size);
    return State{{size.like(0), size, size}};
  };
  auto clipAtEnds = [&] {
    Type i64 = emitter.getI64Type();
    int64_t distinct = advance ? lanes : 1;
    auto spread = [&](Index each) {
      return Lanes::index(emitter, i64, distinct, each);
    };
    Lanes first = spread(start) +
                  Lanes::iota(emitter, i64, distinct) * spread(window.stride);
    auto countBelow = [&](Index end) {
      Lanes room = plainMin(plainMax(spread(end) - first, spread(0)),
                            spread(window.getSpan()))
                       .cast<arith::TruncIOp>(emitter.getI32Type());
      Lanes apart = room.like(static_cast<double>(window.dilation));
      Lanes count = (room + apart - room.like(1)).apply<arith::DivUIOp>(apart);
      return advance ? count : count.splat(lanes);
    };
    Lanes skipped = countBelow(0);
    return State{{skipped, countBelow(extent) - skipped,
                  countBelow(extent + window.after)}};
  };
  Condition isInside =
      start >= 0 && start + window.getSpan(advance ? lanes : 1) <= extent;
  Fields clip =
      emitter.choose(!isClipped || isInside, clipWhole, clipAtEnds)[0];
  return {clip[0], clip[1], clip[2]};
}

void WindowTile::loadPlace(Operands &operands, Index place) const {
  Offsets offsets = origin;
  Condition isInside = true;
  Index rest = place;
  for (size_t axis = axes.size(); axis-- > 0; rest = rest / extents[axis]) {
    const Group &elements = axes[axis].elements;
    Index at =
        getPlaces(axis).begin + (axis == 0 ? rest : rest % extents[axis]);
    offsets = advance(offsets, elements.strides, at);
    if (axes[axis].slides)
      isInside = isInside && at >= 0 && at < elements.extent;
  }
  getArray(0).store(
      emitter.choose(
          isInside,
          [&] { return plan.combiner.lift(operands.read({offsets}).values); },
          [&] { return plan.combiner.getPadding(emitter, 1); }),
      place);
}

void WindowTile::writeResult(Operands &operands, Index number) const {
  Offsets offsets = origin;
  Index at = 0;
  SmallVector<Clip> clips;
  for (size_t axis = axes.size(); axis-- > 0;
       number = number / results[axis].size) {
    Index steps = axis == 0 ? number : number % results[axis].size;
    Index own = results[axis].begin + steps;
    offsets = advance(offsets, axes[axis].results.strides, own);
    at = at + stepToResult(axis, steps);
    if (axes[axis].slides)
      clips.insert(clips.begin(), findClip(axis, own, 1, /*advance=*/false));
  }
  State state =
      mergeRun(plan.passes.back(), at,
               [](const StateArray &array, Index i) { return array.load(i); });
  operands.write({offsets}, plan.combiner.finish(state, clips));
}

void WindowTile::runWithScalars(Operands &operands, ForEach forEach) {
  forEach("load", countUsed(0),
          [&](Index place) { loadPlace(operands, place); });
  runPasses([&](const WindowPass &pass, const PassLoops &loops) {
    forEach("pass", loops.countStates(), [&](Index number) {
      Index line = number / loops.length;
      Index at = loops.step.is(0)
                     ? number
                     : loops.locate(line / loops.results, line % loops.results,
                                    number % loops.length);
      getArray(pass.target)
          .store(mergeRun(pass, at,
                          [](const StateArray &array, Index i) {
                            return array.load(i);
                          }),
                 number);
    });
  });
  Index count = 1;
  for (const Span &own : results)
    count = count * own.size;
  forEach("write", count, [&](Index number) { writeResult(operands, number); });
}

Index red::countPlainWindowBytes(StridedOp op, const Layout &layout,
                                 const Instructions &instructions,
                                 const TileLimits &limits) {
  WindowGrid grid(listWindowedAxes(op, layout), limits);
  WindowPlan plan(op, grid.getAxes(), instructions, RangeMode::Unbounded,
                  /*runInOrder=*/false);
  return grid.countPlaces() * plan.countBytesPerPlace();
}

void red::emitPlainWindows(Emitter &emitter, const Core &core,
                           const Instructions &instructions,
                           const TileLimits &limits, ForEach forEach) {
  WindowGrid grid(listWindowedAxes(core.op, core.layout), limits);
  WindowPlan plan(core.op, grid.getAxes(), instructions, RangeMode::Unbounded,
                  /*runInOrder=*/false);
  Operands operands(emitter, core.op, core.operands, instructions);
  Index capacity = grid.countPlaces();
  StateArray scratch =
      StateArray::view(emitter, plan.combiner.identity(emitter, 1),
                       capacity * plan.numArrays, core.workspace);
  emitter.loop(grid.countTiles(), [&](Index number) {
    WindowTile(emitter, core, plan, grid, number, scratch, capacity)
        .runWithScalars(operands, forEach);
  });
}
