// A vector with a slice in each lane. The keys of such a vector lie in *rows*,
// each of which has one key of every slice.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SLICELANES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SLICELANES_H

#include "Conversion/Common/Selector.h"

namespace mlir::red {

class SliceLanes {
public:
  /// From `first` on, the slices lie `gap` apart along `group` of the batch.
  /// Only so many lanes have one as are `valid`.
  SliceLanes(Selector &selector, Selector::Slice first, size_t group, Index gap,
             Index valid);

  /// What `readRow` loads if each lane has an element at that `place`.
  Access locateRow(Index place) const;
  /// The key that each slice has at `place`. Spare lanes get the last key.
  Lanes readRow(Index place) const;

  /// Writes all results. The sorted rows start at `at` in `keys`, and `numbers`
  /// counts the keys of each lane that are not the last key.
  void write(Value keys, Index at, Lanes numbers) const;

private:
  Selector::Slice getSlice(Index lane) const {
    return selector.move(first, group, lane * gap);
  }
  Lanes countElements() const;
  Lanes pick(Value keys, Index at, Lanes ranks) const;

  Selector &selector;
  Emitter &emitter;
  const SelectShape &shape;
  int64_t lanes;
  Selector::Slice first;
  size_t group;
  Index gap;
  Index valid;
  /// How far each operand moves from one lane to the next.
  Offsets strides;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SLICELANES_H
