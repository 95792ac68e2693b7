// The normal form: which elements of the operands meet.

#ifndef RED_TRANSFORMS_LAYOUT_LAYOUT_H
#define RED_TRANSFORMS_LAYOUT_LAYOUT_H

#include "red/Dialect/RedOps.h"
#include "red/Support/Index.h"

namespace mlir::red {

/// Up to this static stride, a CPU loads whole vectors and shuffles them.
inline constexpr int64_t kLongestShuffledStride = 4;

/// One number for each operand, inputs first.
using Offsets = SmallVector<Index, 2>;

/// `offsets`, each moved on by `steps` times its stride. If `strides` is the
/// shorter list, the remaining offsets do not move.
Offsets advance(Offsets offsets, ArrayRef<Index> strides, Index steps);

/// A loop of the normal form: one axis, or several that walk memory as one. The
/// last two axes of a dense [4, 5, 6] tensor are one group of extent 30.
struct Group {
  Index extent = 1;
  /// A kept group has a stride for each operand. A reduced one has them only
  /// for the inputs, since nothing else moves within a slice.
  Offsets strides;
  /// What a step along a reduced group adds to the logical position. In an op
  /// with windows, it is the number of the kept group that counts them.
  Index weight = 0;
  /// A reduced group of a staged op has a stride for each output too.
  Offsets outputStrides = {};
};

/// The number of points in `groups`.
Index countPoints(ArrayRef<Group> groups);

/// Merges each of `groups` into the next where the two are known to act as one,
/// whatever their dynamic extents turn out to be.
void mergeKnownNeighbours(SmallVectorImpl<Group> &groups);

struct Point {
  Offsets offsets;
  Index position = 0;
};

/// `start` moved to point `number` of `groups`, counting row-major.
Point locate(Point start, ArrayRef<Group> groups, Index number);

/// The elements from the lowest that an op touches to the highest.
struct Reach {
  /// How many of them lie before the element whose indices are all 0.
  Index below;
  Index size;
};

/// An axis of a table along which a `red.gather` computes the index.
struct GatheredAxis {
  Index extent;
  Index stride;
};

/// Where the elements of one operand are: an offset, and a stride for each axis
/// of a memref, or for each loop of an op.
struct Addressing {
  /// Turns the strides of a memref's axes into those of an op's loops, which
  /// index the memref by the linear `map`.
  Addressing follow(AffineMap map, ArrayRef<Index> symbols) const;
  /// `ascends` says that no stride is negative.
  Reach findReach(ArrayRef<Index> extents, bool ascends = false) const;

  Index offset;
  SmallVector<Index> strides;
  /// Besides the loops, a gather may move anywhere along these.
  SmallVector<GatheredAxis, 0> gathered = {};
};

/// Gives each `red.gather` in `op`, whose body is still that of a
/// `red.generic`, one index into the flat buffer of its table. `getAxis` is
/// asked about each of their axes in turn. What is not constant about those
/// becomes a scalar operand.
void flattenGathers(
    ImplicitLocOpBuilder &builder, StridedOp op,
    function_ref<GatheredAxis(unsigned operand, size_t number)> getAxis);

struct Layout {
  /// The layout of `op`, with `values` standing for its dynamic entries.
  /// Without a builder those are unknown.
  static Layout read(StridedOp op, ValueRange values,
                     ImplicitLocOpBuilder *builder);
  /// An op with this layout and no body yet. The rest of `buffers` are outputs.
  StridedOp createOp(ImplicitLocOpBuilder &builder, Form form, size_t numInputs,
                     size_t numLateInputs, ValueRange buffers,
                     ValueRange scalars) const;
  /// The same, with the form and the numbers of operands of `model`.
  StridedOp createOp(ImplicitLocOpBuilder &builder, GenericOp model,
                     ValueRange buffers, ValueRange scalars) const;

  /// The normal form of `op`. `walks` says how its loops move through each
  /// operand. The first input decides the order of the groups; `isOrdered` says
  /// that its strides already descend.
  static Layout create(GenericOp op, ArrayRef<Addressing> walks,
                       ArrayRef<Index> extents, ArrayRef<int64_t> reducedDims,
                       bool isOrdered);

  size_t getNumInputs() const { return reduced.back().strides.size(); }
  /// Each point of the slower reduced groups starts one *segment* of a slice.
  ArrayRef<Group> getSegmentGroups() const {
    return ArrayRef(reduced).drop_back();
  }

  Offsets offsets;
  /// Slowest first. In the normal form neither list is empty, and the last
  /// extent is 1 only if all are.
  SmallVector<Group, 2> kept;
  SmallVector<Group, 2> reduced;
  /// What an element of the first input takes in memory.
  int64_t elementBits = 0;
  /// Whether all combiners are exact, so that a kernel may ignore the order of
  /// addition. It is false for a staged op, whose stages share one schedule.
  bool isExact = true;
  /// Empty unless the last stage of a staged op needs groups of its own to walk
  /// a slice. They have a stride for each operand.
  SmallVector<Group, 0> points = {};
};

} // namespace mlir::red

#endif // RED_TRANSFORMS_LAYOUT_LAYOUT_H
