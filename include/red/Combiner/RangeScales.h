// Keeps the sums of windows and groups in range without a rescue.
//
// A rescue adds up a slice a second time. That would take too long for each of
// many overlapping windows, and the elements of a group may lie anywhere. So a
// sum that could leave the range is kept at two or three scales at once, and
// the finish picks the one that has stayed in range.

#ifndef RED_COMBINER_RANGESCALES_H
#define RED_COMBINER_RANGESCALES_H

#include "red/Combiner/KindCombiner.h"

namespace mlir::red {

class RangeScales {
public:
  /// One scale, for a combiner that cannot leave the range.
  RangeScales() = default;
  RangeScales(CombineOp combine, const Instructions &instructions,
              RangeMode range);

  /// What each scale computes.
  CombinerAttr getAttr() const { return attr; }
  size_t size() const { return exponents.size(); }
  /// Whether plain arithmetic that has raised these flags may have other
  /// results than unbounded arithmetic.
  Condition minds(const RaisedFlags &raised) const {
    return (mayOverflow && raised.overflow) ||
           (mayUnderflow && raised.underflow);
  }

  /// `term` as scale `number` takes it.
  Lanes scale(Lanes term, size_t number) const;

  struct Choice {
    Fields state;
    /// The elements behind `state` were divided by 2 to this power. It is null
    /// if there is only one scale.
    Lanes exponent;
  };
  /// Picks from `states`, which has one for each scale. They sum up at most so
  /// many `elements`.
  Choice choose(ArrayRef<Fields> states, Index elements) const;

private:
  CombinerAttr attr;
  Instructions instructions;
  /// Those of the powers of two by which the elements are divided.
  SmallVector<int, 3> exponents{0};
  bool mayOverflow = false;
  bool mayUnderflow = false;
};

} // namespace mlir::red

#endif // RED_COMBINER_RANGESCALES_H
