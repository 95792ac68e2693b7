// What a window computes: the combiner of the matching reduction, on states
// that are as small as they can be, since a kernel stores one for each element.
//
// A state counts its elements only where the count does not follow from the
// window's place, as when NaNs are ignored. RangeScales.h keeps sums in range.

#ifndef RED_COMBINER_WINDOWCOMBINER_H
#define RED_COMBINER_WINDOWCOMBINER_H

#include "red/Combiner/RangeScales.h"

namespace mlir::red {

/// Which places of a window hold elements, along one axis, in `i32` lanes.
struct Clip {
  /// The places before the first element, and the number of elements.
  Lanes skipped;
  Lanes elements;
  /// The places that hold an element or the padding that the op states.
  Lanes padded;
};

/// Each `State` here has the fields of this one combiner.
class WindowCombiner {
public:
  WindowCombiner(StridedOp op, const Instructions &instructions,
                 RangeMode range = RangeMode::Unbounded);

  /// Whether plain arithmetic that has raised these flags may have other
  /// results than unbounded arithmetic.
  Condition minds(const RaisedFlags &raised) const;
  /// Whether a merge costs more than storing a state and loading it again.
  bool hasCostlyMerge() const;
  /// Whether it does no harm to merge an element twice, as for a maximum.
  bool isIdempotent() const;
  /// The types of the fields of a state, and its size.
  SmallVector<Type> getStateTypes() const;
  int64_t getStateBytes() const;

  State identity(ImplicitLocOpBuilder &builder, int64_t lanes) const;
  /// The state of a place outside the input.
  State getPadding(ImplicitLocOpBuilder &builder, int64_t lanes) const;
  /// The state of one element. A field that is the same for every element is
  /// null, so that no kernel stores it, and `completeSingle` puts it back.
  State lift(const Fields &terms) const;
  State completeSingle(State state) const;

  /// A state, and the number of places that it stands for.
  struct Part {
    State state;
    int64_t places;
  };
  Part merge(const Part &earlier, const Part &later) const;
  /// The results of a whole window, which has one of `clips` for each axis.
  Fields finish(const State &state, ArrayRef<Clip> clips) const;

private:
  /// The state of `own` at scale `number`, with `count` where it has one.
  Fields unpack(const State &state, size_t number, Lanes count) const;
  /// Adds the fields of a state of `own`, but for its count, to `stored`.
  void pack(Fields fields, Fields &stored) const;
  bool findsSpread() const;
  /// The fields that are stored for each scale.
  size_t countOwnFields(const State &state) const;
  Lanes getCount(const Part &part) const;
  Fields finishKind(const State &state, Lanes count) const;
  Lanes skipPadding(Lanes position, ArrayRef<Clip> clips) const;

  WindowAttr window;
  Instructions instructions;
  std::unique_ptr<Combiner> own;
  /// `own` as the combiner of a built-in kind. Null if the merge is a user's.
  const KindCombiner *kind = nullptr;
  RangeScales scales;
  bool multipliesFloats = false;
  /// Null unless a state ends in its count.
  IntegerType countType;
};

} // namespace mlir::red

#endif // RED_COMBINER_WINDOWCOMBINER_H
