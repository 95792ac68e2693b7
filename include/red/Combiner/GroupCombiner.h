// What a group computes: the combiner of the matching reduction, which takes
// the group's elements one at a time, by its four methods.

#ifndef RED_COMBINER_GROUPCOMBINER_H
#define RED_COMBINER_GROUPCOMBINER_H

#include "red/Combiner/RangeScales.h"

namespace mlir::red {

/// Each `State` here has the fields of the combiner at each of its scales.
class GroupCombiner {
public:
  GroupCombiner(StridedOp op, const Instructions &instructions,
                RangeMode range = RangeMode::Unbounded);

  Condition minds(const RaisedFlags &raised) const {
    return scales.minds(raised);
  }
  bool isExact() const { return kind->isExact(); }
  bool findsPosition() const { return kind->getAttr().findsPosition(); }
  /// Whether a state is kept at several scales, and so is large.
  bool hasScales() const { return scales.size() > 1; }
  /// Whether taking an element costs about as little as a loop's own counting.
  bool isCheap() const;
  /// Whether `finish` needs the true number of a group's elements.
  bool needsCount() const;
  /// Which field of a state has that number, as a float, if one does.
  std::optional<size_t> findCountField() const {
    return kind->getAttr().ignoresNan() ? std::nullopt : kind->findCountField();
  }
  /// The types of all fields of a state, and their size.
  SmallVector<Type> getStateTypes() const;
  int64_t getStateBytes() const;

  /// Merging the identity changes no bit.
  State identity(ImplicitLocOpBuilder &builder, int64_t lanes) const;
  /// `state` with the element at `position` along the axis. If the lanes
  /// `runAlongAxis`, that is the position of the first.
  State take(const State &state, Lanes term, Index position,
             bool runAlongAxis = false) const;
  State merge(const State &earlier, const State &later) const;
  /// The results of a group of `count` elements, out of the `length` that the
  /// axis has.
  Fields finish(const State &state, Index count, Index length) const;

private:
  Fields finishPosition(const Fields &state, Index count, Index length) const;

  RangeScales scales;
  Instructions instructions;
  std::unique_ptr<KindCombiner> kind;
};

} // namespace mlir::red

#endif // RED_COMBINER_GROUPCOMBINER_H
