#include "red/Schedule/Common/WindowGrid.h"

using namespace mlir;
using namespace mlir::red;

/// Where there is room, a tile is this many times as long as its overlap.
static constexpr int64_t kWantedOverlaps = 4;

WindowedAxes red::listWindowedAxes(StridedOp op, const Layout &layout) {
  auto axes = llvm::map_to_vector<0>(layout.kept, [](const Group &group) {
    return WindowedAxis{false, {}, group, group};
  });
  for (auto [window, group] :
       llvm::zip_equal(op.getWindow().getAxes(), layout.reduced)) {
    WindowedAxis &axis = axes[*group.weight.getConstant()];
    axis = {true, window, group, axis.results};
  }
  return axes;
}

/// The windows that advance by as much as neighbouring tiles overlap.
static int64_t countOverlapping(const WindowAxis &window) {
  return std::max<int64_t>((window.getSpan() - 1) / window.stride, 1);
}

/// The results of the smallest tile along axis `number`. With these, no more
/// than half of the work along an axis is done twice.
static int64_t countLeastResults(ArrayRef<WindowedAxis> axes, size_t number,
                                 int64_t shortestLine) {
  const WindowAxis &window = axes[number].window;
  return std::max(countOverlapping(window),
                  number + 1 == axes.size() ? shortestLine / window.stride : 0);
}

int64_t red::countLeastPlaces(ArrayRef<WindowedAxis> axes,
                              int64_t shortestLine) {
  uint64_t places = 1;
  for (auto [number, axis] : llvm::enumerate(axes))
    places = llvm::SaturatingMultiply<uint64_t>(
        places,
        *axis.window.getSpan(countLeastResults(axes, number, shortestLine))
             .getConstant());
  return static_cast<int64_t>(std::min<uint64_t>(places, llvm::maxIntN(64)));
}

WindowGrid::WindowGrid(WindowedAxes given, const TileLimits &limits,
                       Index workers)
    : axes(std::move(given)) {
  size_t last = axes.size() - 1;
  for (auto [number, axis] : llvm::enumerate(axes))
    tile.push_back(min(countLeastResults(axes, number, limits.shortestLine),
                       axis.results.extent));
  for (size_t axis = axes.size(); axis-- > 0;)
    if (const WindowAxis &window = axes[axis].window;
        window.getSpan() > window.stride)
      grow(axis, countOverlapping(window) * kWantedOverlaps, limits.most);
  grow(last, limits.longestLine / axes[last].window.stride, limits.most);
  for (size_t axis = axes.size(); axis-- > 0;)
    grow(axis, axes[axis].results.extent, limits.usual);
  balance(limits.lanes, workers);
}

WindowGrid::WindowGrid(WindowedAxes given, ArrayRef<Index> results,
                       int64_t lanes, Index workers)
    : axes(std::move(given)), tile(results) {
  balance(lanes, workers);
  shortestLine = lanes;
}

void WindowGrid::balance(int64_t lanes, Index workers) {
  for (auto [number, axis] : llvm::enumerate(axes)) {
    Index results = axis.results.extent;
    Index cuts = countCuts(number);
    if (!workers.is(1))
      cuts = max(cuts, ceilDiv(workers, countTiles() / cuts));
    tile[number] = ceilDiv(results, cuts);
  }
  // With a long stride, so many results could cover most of the input.
  if (axes.back().window.stride <= kLongestShuffledStride)
    tile.back() = min(roundUp(tile.back(), lanes), axes.back().results.extent);
}

void WindowGrid::grow(size_t axis, Index results, int64_t places) {
  const WindowAxis &window = axes[axis].window;
  Index room = places / (countPlaces() / window.getSpan(tile[axis]));
  Index fit = max(room - window.getSpan(), 0) / window.stride + 1;
  tile[axis] =
      max(tile[axis], min(min(fit, results), axes[axis].results.extent));
}

Index WindowGrid::countCuts(size_t axis) const {
  int64_t joined = axis + 1 == axes.size() ? shortestLine - 1 : 0;
  return ceilDiv(axes[axis].results.extent - joined, tile[axis]);
}

Index WindowGrid::countTiles() const {
  Index tiles = 1;
  for (size_t axis = 0; axis < axes.size(); ++axis)
    tiles = tiles * countCuts(axis);
  return tiles;
}

Index WindowGrid::countPlaces() const {
  Index places = 1;
  for (auto [axis, results] : llvm::zip_equal(axes, tile))
    places = places * axis.window.getSpan(results);
  return places;
}

SmallVector<Span> WindowGrid::locateTile(Index number) const {
  SmallVector<Span> spans(axes.size());
  for (size_t axis = axes.size(); axis-- > 0;) {
    Index cuts = countCuts(axis);
    Index own = axis == 0 ? number : number % cuts;
    Index begin = own * tile[axis];
    spans[axis] = {begin, select(own + 1 < cuts, tile[axis],
                                 axes[axis].results.extent - begin)};
    number = number / cuts;
  }
  return spans;
}
