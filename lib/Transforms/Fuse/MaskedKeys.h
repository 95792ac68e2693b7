// Lets a band of an attention leave out the last keys, if its mask hides them.
//
// A causal mask hides half of all keys. A hidden key has the weight 0, so it
// adds nothing to the sum of a softmax or to the result. The order of addition
// does not depend on trailing zeros either, so no bit changes.
//
// That holds only if the hidden scores and values are moderate numbers, since
// 0 times infinity is NaN. A guard tests the inputs at run time, and if it
// fails, no key is left out.

#ifndef RED_LIB_TRANSFORMS_FUSE_MASKEDKEYS_H
#define RED_LIB_TRANSFORMS_FUSE_MASKEDKEYS_H

#include "Nests.h"

namespace mlir::red {

class MaskedKeys {
public:
  /// A band takes a multiple of this many keys, or all.
  static constexpr int64_t kStep = 64;

  /// Nothing unless `nest` is a contraction, a masked softmax of its results,
  /// and a sum of products with that.
  static std::optional<MaskedKeys> find(const Nest &nest);

  /// The loop of member `number` that runs through the keys.
  int64_t getKeyLoop(size_t number) const { return keyLoops[number]; }

  /// Emits the guard, and finds the keys that each row needs. This goes before
  /// `place`, and so before the loop over bands.
  void emitSearch(Operation *place);

  /// How many of the first keys a band needs. `spans` has its range of each
  /// loop of the head that is cut.
  Index countNeeded(ImplicitLocOpBuilder &builder,
                    const DenseMap<int64_t, Span> &spans) const;

private:
  friend class MaskFinder;

  SmallVector<int64_t, 3> keyLoops;
  /// The member in whose body the mask is applied.
  Nest::Member owner;
  /// What is added to a score there, or the condition that chooses between the
  /// score and a constant.
  Value mask;
  /// For a condition, the value with which it chooses the score.
  bool showsIf = true;
  /// The tensors whose elements must be moderate.
  SetVector<Value> guarded;

  /// For each row, the number of keys up to the last that it needs.
  Value ends;
  /// Whether the guard holds.
  Value isSafe;
};

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_MASKEDKEYS_H
