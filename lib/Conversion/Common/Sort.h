// What every way to sort shares. Elements become *keys*: signed integers that
// ascend in the wanted order, and are equal exactly where the elements tie. A
// *pair* is a key and its position.

#ifndef RED_LIB_CONVERSION_COMMON_SORT_H
#define RED_LIB_CONVERSION_COMMON_SORT_H

#include "CallingConvention.h"
#include "Operands.h"
#include "StateArray.h"
#include "red/Schedule/Common/SortShape.h"

namespace mlir::red {

/// Reads keys and writes results.
class Sorter {
public:
  Sorter(Emitter &emitter, const Core &core, const Instructions &instructions,
         unsigned maskedLoadBits = std::numeric_limits<unsigned>::max());

  /// The first element and result of a slice.
  Offsets locateSlice(Index slice) const;
  /// The keys of the elements that `access` names. Spare lanes hold any.
  Lanes readKeys(const Access &access);
  /// Puts the element at `position` of a slice into `place` of its results.
  void write(const Offsets &slice, Index place, Lanes position);

  /// `size` pairs in `bytes`.
  StateArray viewPairs(Value bytes, Index size);
  /// `first`, and in further lanes the positions after it.
  Lanes getPositions(Index first, int64_t lanes);

  Emitter &emitter;
  const Core &core;
  SortShape shape;
  Operands operands;

private:
  RankOp rank;
};

/// Turns an unsigned integer into a signed one that rises with it, and back.
Lanes flipSign(Lanes integer);

/// Casts a scalar integer of any width, which is read as unsigned.
Index toUnsignedIndex(Lanes number);

inline Lanes getKey(const State &pair) { return pair[0][0]; }
inline Lanes getPosition(const State &pair) { return pair[0][1]; }

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_SORT_H
