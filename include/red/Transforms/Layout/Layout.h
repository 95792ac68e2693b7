// The normal form: which elements of the operands meet.

#ifndef RED_TRANSFORMS_LAYOUT_LAYOUT_H
#define RED_TRANSFORMS_LAYOUT_LAYOUT_H

#include "red/Dialect/RedOps.h"
#include "red/Support/Index.h"

namespace mlir::red {

/// One number for each operand, inputs first.
using Offsets = SmallVector<Index, 2>;

/// `offsets` after `steps` strides. Operands without a stride stay.
Offsets advance(Offsets offsets, ArrayRef<Index> strides, Index steps);

/// An axis, or several that act as one.
struct Group {
  Index extent = 1;
  /// For each operand if the group is kept, for each input if it is reduced.
  Offsets strides;
  /// What a step along a reduced group adds to the logical position.
  Index weight = 0;
  /// In a reduced group of a staged op, one for each output.
  Offsets outputStrides = {};
};

/// The number of points in `groups`.
Index countPoints(ArrayRef<Group> groups);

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

/// Where the elements of one operand are: an offset, and a stride for each axis
/// of a memref, or for each loop of an op.
struct Addressing {
  /// That of an op which indexes these axes by `map`, a linear one.
  Addressing follow(AffineMap map, ArrayRef<Index> symbols) const;
  /// `ascends` says that no stride is negative.
  Reach findReach(ArrayRef<Index> extents, bool ascends = false) const;

  Index offset;
  SmallVector<Index> strides;
};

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

  /// The normal form of `op`, whose operands it walks through in these ways.
  /// The first input decides the order of the groups; `isOrdered` says that its
  /// strides already descend.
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
  /// Whether all kinds are exact, and so need not follow the order of addition.
  /// The stages of an op share their strips, so they all follow it.
  bool isExact = true;
  /// Empty unless the last stage of a staged op needs groups of its own to walk
  /// a slice. They have a stride for each operand.
  SmallVector<Group, 0> points = {};
};

} // namespace mlir::red

#endif // RED_TRANSFORMS_LAYOUT_LAYOUT_H
