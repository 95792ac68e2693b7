// Cuts the results of an op with windows into *tiles*.
//
// A tile is a box of results. Its kernel keeps a state for each *place* that
// the windows of those results cover. Neighbouring tiles overlap by almost a
// window, so a tile should be several windows long, and yet fit in a cache.

#ifndef RED_SCHEDULE_COMMON_WINDOWGRID_H
#define RED_SCHEDULE_COMMON_WINDOWGRID_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// One axis of the results, which is a kept group of the normal form.
struct WindowedAxis {
  /// Whether the op's windows slide along it. If not, `window` has one place.
  bool slides;
  WindowAxis window;
  /// The places along it that hold elements, and the strides of the inputs.
  Group elements;
  Group results;
};

/// All axes of an op's results, from the outermost to the innermost.
using WindowedAxes = SmallVector<WindowedAxis, 0>;
WindowedAxes listWindowedAxes(StridedOp op, const Layout &layout);

/// A CPU's vectors have at most this many lanes for windows. More would be
/// mostly empty in the rows of an image. Columns that fill one have a method of
/// their own.
inline constexpr int64_t kMostWindowLanes = 32;

/// What a device wants of a tile. All sizes count places.
struct TileLimits {
  /// A tile grows to `usual` for its own sake. It grows to `most` only to
  /// overlap less, or for longer lines. The smallest tile may exceed both.
  int64_t usual;
  int64_t most;
  /// The shortest and the longest *line* that is worth such growth. A line is
  /// the part of a tile along its last axis.
  int64_t shortestLine;
  int64_t longestLine;
  /// A line has a multiple of this many results, unless it is the last, or its
  /// windows have a long stride.
  int64_t lanes = 1;
};

/// The places of the smallest tile, whatever the extents are.
int64_t countLeastPlaces(ArrayRef<WindowedAxis> axes, int64_t shortestLine);

class WindowGrid {
public:
  /// The grid has a tile for each of the `workers`, if there are enough
  /// results.
  WindowGrid(WindowedAxes axes, const TileLimits &limits, Index workers = 1);

  /// A grid whose tiles have about so many `results` along each axis. No line
  /// has fewer than `lanes`, since a last one that would joins the one before.
  WindowGrid(WindowedAxes axes, ArrayRef<Index> results, int64_t lanes,
             Index workers);

  ArrayRef<WindowedAxis> getAxes() const { return axes; }
  Index countTiles() const;
  /// The places of the largest tile.
  Index countPlaces() const;
  /// The results of tile `number` along each axis.
  SmallVector<Span> locateTile(Index number) const;

private:
  Index countCuts(size_t axis) const;
  /// Lengthens the tile along `axis`, to at most so many `results`, for as long
  /// as it has at most so many `places`.
  void grow(size_t axis, Index results, int64_t places);
  /// Makes the tiles along each axis equally long. A short last tile would
  /// spend most of its work on its overlap with the one before.
  void balance(int64_t lanes, Index workers);

  WindowedAxes axes;
  /// The results of a whole tile along each axis.
  SmallVector<Index> tile;
  int64_t shortestLine = 1;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_WINDOWGRID_H
