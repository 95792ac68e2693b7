// Where the windows of an op lie, and the order in which their places merge.
//
// A *run* is some neighbouring places along one axis. Its state is that of its
// first half merged with that of its second half, and if its length is odd,
// then with its last place. A window is a run along its first axis, whose
// places are windows along the other axes. So an element is never taken out of
// a state, and a window's bits depend on its contents alone.

#ifndef RED_LIB_CONVERSION_COMMON_WINDOWPLACES_H
#define RED_LIB_CONVERSION_COMMON_WINDOWPLACES_H

#include "CallingConvention.h"
#include "Operands.h"
#include "red/Combiner/WindowCombiner.h"
#include "red/Schedule/Common/WindowGrid.h"

namespace mlir::red {

/// The state of a run of `length`. `findKnown(first, length)` gives that of a
/// part of it which has one place, or the length `known`.
WindowCombiner::Part
mergeRun(const WindowCombiner &combiner, int64_t length, int64_t known,
         function_ref<WindowCombiner::Part(int64_t, int64_t)> findKnown);

/// Whether the windows of `op` are so small, or overlap so little, that each is
/// best computed by itself, straight from the inputs.
bool hasSmallWindows(StridedOp op);

/// A result is known by its *numbers*: its index along each axis.
class WindowPlaces {
public:
  WindowPlaces(Emitter &emitter, const Core &core);

  /// The offsets of the inputs at the place with these `positions`.
  Offsets locateElement(ArrayRef<Index> positions) const;
  Offsets locateResult(ArrayRef<Index> numbers) const;
  /// Whether the padding counts as elements.
  bool isFilled() const { return window.getFill() != nullptr; }
  /// Whether the place with these `positions` holds an element.
  Condition holdsElement(ArrayRef<Index> positions) const;
  /// Whether so many `windows` along `axis`, from this `number` on, lie wholly
  /// inside the input.
  Condition areInside(size_t axis, Index number, int64_t windows = 1) const;

  /// Those of some `windows` along `axis` that lie wholly inside, counted from
  /// the first of them.
  Span findInside(size_t axis, Span windows) const;

  /// The clip along a sliding `axis` of the window with this `number`. If the
  /// lanes `advance`, each has the next window.
  Clip findClip(size_t axis, Index number, int64_t lanes, bool advance) const;
  Clip getWholeClip(size_t axis, int64_t lanes) const;

  /// The state of a small window. `lift` gives that of one of its places, from
  /// the positions of that place.
  State mergeWindow(const WindowCombiner &combiner, ArrayRef<Index> numbers,
                    function_ref<State(ArrayRef<Index>)> lift) const;
  /// Writes one result with scalars, from the `state` of its window, or for a
  /// small window from the inputs.
  void write(const WindowCombiner &combiner, Operands &operands,
             ArrayRef<Index> numbers, const State &state) const;
  void computeAlone(const WindowCombiner &combiner, Operands &operands,
                    ArrayRef<Index> numbers) const;

  Emitter &emitter;
  WindowedAxes axes;

private:
  WindowAttr window;
  Offsets origin;
};

Index countInBox(ArrayRef<Span> box);
/// The indices of point `number` of a `box`, counting row-major.
SmallVector<Index> locateInBox(ArrayRef<Span> box, Index number);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_WINDOWPLACES_H
