// What every way to select shares. Elements become *keys*: signed integers that
// ascend as the elements do, and from which those can be restored. So a kernel
// moves nothing but keys, and it does not matter which of two equal ones it
// finds. Every NaN, and the padding of a window, gets the *last key*, which is
// the largest integer.

#ifndef RED_LIB_CONVERSION_COMMON_SELECTOR_H
#define RED_LIB_CONVERSION_COMMON_SELECTOR_H

#include "CallingConvention.h"
#include "Operands.h"
#include "red/Schedule/Common/SelectShape.h"

namespace mlir::red {

/// Reads keys, computes ranks and writes results.
class Selector {
public:
  Selector(Emitter &emitter, const Core &core, const Instructions &instructions,
           unsigned maskedLoadBits = std::numeric_limits<unsigned>::max());

  struct Slice {
    Offsets offsets;
    /// Its index along each group of the batch.
    SmallVector<Index> numbers;
  };
  /// Slice `number`, counting row-major. Along the `skipped` groups of the
  /// batch, only the first slice counts.
  Slice locateSlice(Index number, ArrayRef<size_t> skipped = {}) const;
  /// The slice that lies so many `steps` further along `group` of the batch.
  Slice move(Slice slice, size_t group, Index steps) const;
  /// The group of the batch that counts the windows along their `axis`.
  size_t getGroupOfWindows(size_t axis) const {
    return *core.layout.reduced[axis].weight.getConstant();
  }

  struct Place {
    Offsets offsets;
    /// False in the padding of a window.
    Condition holdsElement;
  };
  Place locatePlace(const Slice &slice, Index number) const;
  /// How many places of `slice` hold an element.
  Index countElements(const Slice &slice) const;

  /// The keys of the elements that `access` names. Spare lanes hold any.
  Lanes readKeys(const Access &access);
  Lanes readKey(const Place &place);
  Lanes getLastKey(int64_t lanes = 1) const;
  bool hasNans() const { return termType.isFloat(); }

  /// The results of `red.order`, as integers of any width.
  struct Counts {
    Lanes numbers;
    Lanes elements;
  };
  Counts getCounts(Index numbers, Index elements, int64_t lanes = 1) const;
  /// For the results that `access` names, the rank of each pick as an `i64`
  /// that lies within the slice. The op must be no sort.
  Fields findRanks(const Access &access, const Counts &counts);
  /// The rank of the result at `place` of a sort.
  Index findSortedRank(Index place) const;
  /// Writes the results that `access` names, from the key of each pick.
  void write(const Access &access, const Counts &counts, const Fields &keys);
  /// Writes the one result at `place` of `slice`.
  void writeOne(const Slice &slice, Index place, const Counts &counts,
                function_ref<Lanes(Index rank)> findKey);

  Emitter &emitter;
  const Core &core;
  SelectShape shape;
  Operands operands;

private:
  Lanes restore(Lanes keys);
  Fields widen(const Counts &counts) const;

  Type termType;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_SELECTOR_H
