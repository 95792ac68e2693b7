// The windows of one tile, in time that grows with the logarithm of their size.
//
// A kernel lifts each place of the tile to a state, in a dense scratch array.
// Then it makes a few *passes* over that array. Each finds, for every place,
// the state of a longer run that starts there. A window of 25 takes runs of 3,
// 6, 12 and 25. Several axes take turns, the last one first.

#ifndef RED_LIB_CONVERSION_COMMON_WINDOWTILE_H
#define RED_LIB_CONVERSION_COMMON_WINDOWTILE_H

#include "InOrder.h"
#include "StateArray.h"
#include "WindowPlaces.h"

namespace mlir::red {

/// Turns the states of runs of `from` places along one axis into those of runs
/// of `to`. Where merges are cheap, a pass doubles the length twice.
struct WindowPass {
  size_t axis;
  int64_t from;
  int64_t to;
  /// The places that a run of length 1 stands for, along the later axes.
  int64_t weight;
  /// The scratch arrays of the runs of 1, of `from` and of `to`.
  size_t singles;
  size_t source;
  size_t target;
};

/// All that is the same for each tile of an op.
struct WindowPlan {
  /// If the places of a pass `runInOrder`, it may overwrite its source.
  WindowPlan(StridedOp op, ArrayRef<WindowedAxis> axes,
             const Instructions &instructions, RangeMode range,
             bool runInOrder);

  /// The bytes of all scratch arrays for one place.
  int64_t countBytesPerPlace() const {
    return numArrays * combiner.getStateBytes();
  }

  WindowCombiner combiner;
  /// The last pass has no target: it is a part of writing the results.
  SmallVector<WindowPass> passes;
  int64_t numArrays = 1;
};

/// The states that one pass finds. It stores them densely, in this order.
struct PassLoops {
  /// Where in the source the runs of a state start.
  Index locate(Index row, Index result, Index within) const {
    return row * rowPitch + result * step + within;
  }
  Index countStates() const { return rows * results * length; }

  /// Only the last pass of an axis with a stride skips places. Any other has
  /// one row and one result.
  Index rows = 1;
  Index rowPitch = 0;
  Index results = 1;
  Index step = 0;
  Index length;
};

class WindowTile {
public:
  /// Each of the plan's arrays takes `capacity` states of `scratch`.
  WindowTile(const WindowPlaces &geometry, const WindowPlan &plan,
             SmallVector<Span> results, const StateArray &scratch,
             Index capacity);

  StateArray getArray(size_t number) const {
    return scratch.from(capacity * static_cast<int64_t>(number));
  }
  /// The distance in the first array between neighbouring places along `axis`.
  Index getPitch(size_t axis) const { return pitches[axis]; }

  /// Loads the states of an array at an index.
  using Load = function_ref<State(const StateArray &, Index)>;
  /// The state of the run of `pass` that starts `at` an index.
  State findRun(const WindowPass &pass, Index at, Load load) const;
  /// Calls `run` for each pass but the last. That changes the pitches.
  void runPasses(function_ref<void(const WindowPass &, const PassLoops &)> run);
  /// After those passes: where the last one starts for the result with these
  /// `numbers`.
  Index locateLastRun(ArrayRef<Index> numbers) const;

  /// Does all the work with scalars. `forEach` runs its body on each number
  /// below a count, in any order, and is done with them when it returns.
  void runWithScalars(Operands &operands, ForEach forEach);

  const WindowPlaces &geometry;
  const WindowPlan &plan;
  /// Along each axis, the numbers of the tile's results, and the positions of
  /// its places, which are negative in the padding.
  SmallVector<Span> results;
  SmallVector<Span> places;

private:
  /// The states from the first that is in use to the last, in a box that has
  /// the axes from `first` on.
  Index countUsed(size_t first) const;

  ArrayRef<WindowedAxis> axes;
  StateArray scratch;
  Index capacity;
  /// Along each axis, the states that are in use so far, and their distance.
  SmallVector<Index> extents;
  SmallVector<Index> pitches;
};

/// The reference: one tile after another, with a `forEach` for each pass.
Index countPlainWindowBytes(StridedOp op, const Layout &layout,
                            const Instructions &instructions,
                            const TileLimits &limits);
void emitPlainWindows(Emitter &emitter, const Core &core,
                      const Instructions &instructions,
                      const TileLimits &limits, ForEach forEach);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_WINDOWTILE_H
