// What the scans of all devices share.
//
// A result is built from the inside out. An element's state first takes in the
// earlier elements of its packet, then the *prefix* of its run, which is the
// state of the run's earlier packets, then the prefix of its leaf, and last the
// carry of the earlier leaves. docs/scans.md says why.

#ifndef RED_LIB_CONVERSION_COMMON_SCAN_H
#define RED_LIB_CONVERSION_COMMON_SCAN_H

#include "CallingConvention.h"
#include "Operands.h"
#include "StateArray.h"
#include "red/Combiner/ScanCombiner.h"
#include "red/Order/Order.h"

namespace mlir::red {

/// Turns every scan into one that goes forward and is inclusive. A reverse scan
/// starts at the end of its slice, with negated strides. An exclusive one
/// leaves out its last element, and writes each result one place further on.
struct Scanner {
  Scanner(Emitter &emitter, const Core &core, const Instructions &instructions,
          RangeMode range = RangeMode::Unbounded,
          unsigned maskedLoadBits = std::numeric_limits<unsigned>::max());

  /// Where the scan of slice `number` starts, in each operand.
  Offsets locateSlice(Index number) const;
  State getEmptyState(int64_t lanes = 1) const {
    return combiner.getEmptyState(emitter, lanes);
  }
  State getEmptyCarry() const { return combiner.startCarry(getEmptyState()); }

  /// The states of single elements.
  State read(const Access &access);
  /// `state` after a `prefix` or a `carry`, if that exists. Those may be
  /// scalars beside a vector.
  State follow(Condition exists, const State &prefix, const State &state) const;
  State followCarry(Condition exists, function_ref<State()> getCarry,
                    const State &state) const;

  /// Where the results go of the elements that `access` has read.
  Access locateResults(Access access) const;
  /// Writes the results of `carry`, which ends with the elements at `access`.
  void write(const Access &access, const State &carry);
  /// If the scan is exclusive, writes the result at the start of slices.
  void writeStart(const Access &access);

  Emitter &emitter;
  ScanCombiner combiner;
  Operands operands;
  const Layout &layout;
  bool isReverse;
  bool isExclusive;
  /// The elements that a slice reads, and the stride of each operand from one
  /// to the next.
  Index length;
  Offsets along;
};

/// Scans slices one element at a time, with a lane for each slice. Each slice
/// has a stack of the prefixes that its next element must take in: up to four
/// within its packet, that of its run, and that of its leaf.
class PrefixStacks {
public:
  /// The most prefixes on a stack.
  static constexpr int64_t kDepth = 6;

  /// What the element at one position of its slice does to the stack.
  struct Move {
    /// The prefixes on the stack, and how many of them stay. The others merge
    /// with the element into a new one.
    Index depth;
    Index kept;
    Condition hasCarry;
    Condition endsLeaf;
  };

  /// For so many slices, on the stack of the current function.
  PrefixStacks(Scanner &scanner, int64_t slices);

  Move plan(Index position) const;
  /// Puts `state` on the stacks from number `slot` on, and gives the new top.
  /// After the last element of a leaf, that is the leaf's state.
  State push(const Move &move, Index slot, const State &state) const;
  /// `push`, but it gives the carry of all the elements so far.
  State scan(const Move &move, Index slot, const State &state) const;

  StateArray prefixes;
  StateArray carries;

private:
  /// `state` after the prefixes from `end - 1` down to `begin`.
  State takeIn(Index begin, Index end, Index slot, const State &state) const;

  Scanner &scanner;
  int64_t slices;
};

/// The reference: scans slice `number` with scalars.
void scanSlice(Scanner &scanner, Index number);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_SCAN_H
