#include "WindowTile.h"

using namespace mlir;
using namespace mlir::red;

/// The length of the runs after each pass. Runs that may overlap are powers of
/// two until the last pass, which keeps most vectors aligned.
static SmallVector<int64_t> listRunLengths(int64_t size,
                                           const WindowCombiner &combiner) {
  int64_t growth = combiner.hasCostlyMerge() ? 2 : 4;
  SmallVector<int64_t> lengths{size};
  while (lengths.front() >= 2 * growth)
    lengths.insert(lengths.begin(), lengths.front() / growth);
  for (size_t i = 0; combiner.isIdempotent() && i + 1 < lengths.size(); ++i)
    lengths[i] = (i == 0 ? 1 : lengths[i - 1]) * growth;
  return lengths;
}

WindowPlan::WindowPlan(StridedOp op, ArrayRef<WindowedAxis> axes,
                       const Instructions &instructions, RangeMode range,
                       bool runInOrder)
    : combiner(op, instructions, range) {
  int64_t weight = 1;
  size_t current = 0;
  for (size_t axis = axes.size(); axis-- > 0;) {
    if (!axes[axis].slides)
      continue;
    const WindowAxis &window = axes[axis].window;
    size_t singles = current;
    int64_t from = 1;
    for (int64_t to : listRunLengths(window.size, combiner)) {
      bool mayOverwrite =
          runInOrder && (to < window.size || window.stride == 1);
      size_t target = 0;
      while ((target == singles && !combiner.isIdempotent()) ||
             (target == current && !mayOverwrite))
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

WindowTile::WindowTile(const WindowPlaces &geometry, const WindowPlan &plan,
                       SmallVector<Span> given, const StateArray &scratch,
                       Index capacity)
    : geometry(geometry), plan(plan), results(std::move(given)),
      axes(geometry.axes), scratch(scratch), capacity(capacity),
      pitches(axes.size(), 1) {
  for (auto [axis, own] : llvm::zip_equal(axes, results)) {
    places.push_back(
        {axis.window.getStart(own.begin), axis.window.getSpan(own.size)});
    extents.push_back(places.back().size);
  }
  for (size_t axis = axes.size() - 1; axis > 0; --axis)
    pitches[axis - 1] = pitches[axis] * extents[axis];
}

Index WindowTile::countUsed(size_t first) const {
  Index used = 1;
  for (size_t axis = first; axis < axes.size(); ++axis)
    used = used + (extents[axis] - 1) * pitches[axis];
  return used;
}

State WindowTile::findRun(const WindowPass &pass, Index at, Load load) const {
  Index apart = pitches[pass.axis] * axes[pass.axis].window.dilation;
  auto loadRun = [&](size_t array, int64_t first, int64_t length) {
    State state = load(getArray(array), at + apart * first);
    int64_t places = length * pass.weight;
    return WindowCombiner::Part{
        places == 1 ? plan.combiner.completeSingle(state) : state, places};
  };
  if (plan.combiner.isIdempotent()) {
    WindowCombiner::Part run =
        loadRun(pass.source, pass.to - pass.from, pass.from);
    for (int64_t first = 0; first + pass.from < pass.to; first += pass.from)
      run = plan.combiner.merge(loadRun(pass.source, first, pass.from), run);
    return run.state;
  }
  return mergeRun(plan.combiner, pass.to, pass.from,
                  [&](int64_t first, int64_t length) {
                    return loadRun(length == 1 ? pass.singles : pass.source,
                                   first, length);
                  })
      .state;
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

Index WindowTile::locateLastRun(ArrayRef<Index> numbers) const {
  Index at = 0;
  for (auto [axis, number] : llvm::enumerate(numbers))
    at = at +
         (number - results[axis].begin) * pitches[axis] *
             (axis == plan.passes.back().axis ? axes[axis].window.stride : 1);
  return at;
}

void WindowTile::runWithScalars(Operands &operands, ForEach forEach) {
  const WindowCombiner &combiner = plan.combiner;
  Emitter &emitter = geometry.emitter;
  forEach("load", countUsed(0), [&](Index place) {
    SmallVector<Index> positions = locateInBox(places, place);
    auto store = [&](const State &state) { getArray(0).store(state, place); };
    emitter.when(
        geometry.holdsElement(positions),
        [&] {
          store(combiner.lift(
              operands.read({geometry.locateElement(positions)}).values));
        },
        [&] { store(combiner.getPadding(emitter, 1)); });
  });
  auto load = [](const StateArray &array, Index at) { return array.load(at); };
  runPasses([&](const WindowPass &pass, const PassLoops &loops) {
    forEach("pass", loops.countStates(), [&](Index number) {
      Index line = number / loops.length;
      Index at = loops.step.is(0)
                     ? number
                     : loops.locate(line / loops.results, line % loops.results,
                                    number % loops.length);
      getArray(pass.target).store(findRun(pass, at, load), number);
    });
  });
  forEach("write", countInBox(results), [&](Index number) {
    SmallVector<Index> numbers = locateInBox(results, number);
    geometry.write(combiner, operands, numbers,
                   findRun(plan.passes.back(), locateLastRun(numbers), load));
  });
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
  WindowPlaces geometry(emitter, core);
  emitter.loop(grid.countTiles(), [&](Index number) {
    WindowTile(geometry, plan, grid.locateTile(number), scratch, capacity)
        .runWithScalars(operands, forEach);
  });
}
