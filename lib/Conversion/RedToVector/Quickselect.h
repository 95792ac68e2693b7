// Quickselect on vectors of keys, for any number of ranks at once.
//
// A *range* of keys is split around a pivot, and only the sides that hold a
// wanted rank are split further. So the ranks share their first splits, and if
// all are wanted, this is quicksort. Each range knows bounds of its keys, which
// ends the work on equal ones. Once a range has been split too often, the
// middle of its bounds becomes the pivot. That limits the depth on any input.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_QUICKSELECT_H
#define RED_LIB_CONVERSION_REDTOVECTOR_QUICKSELECT_H

#include "Conversion/Common/Selector.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

/// An array of keys may be read and written this far past its last.
inline constexpr int64_t kKeyPadding = 64;

/// Splits a vector of keys in two. A CPU without a shuffle for that gets
/// vectors of one lane.
class KeySplitter {
public:
  KeySplitter(Emitter &emitter, const CpuTarget &target, IntegerType keyType);

  struct Split {
    Lanes keys;
    /// How many lanes went to the back.
    Index count;
  };
  /// Moves the lanes where `goesBack` behind the others. Both keep their order.
  Split split(Lanes keys, Lanes goesBack) const;

  int64_t lanes;

private:
  Emitter &emitter;
};

class Quickselect {
public:
  /// A job leaves the key of each wanted rank r at `home + r`.
  struct Job {
    Value keys;
    /// Where in `keys` they are, and where there is room for as many.
    Index home;
    Index spare;
    Index count;
    /// An array of `i64`, and the part of it that is wanted. The job reorders
    /// that part. A sort wants all ranks, and ignores these.
    Value ranks;
    Span wanted;
  };

  Quickselect(Selector &selector, const CpuTarget &target);

  void run(const Job &job);
  /// The same on the threads of the core.
  void runShared(const Job &job);

private:
  /// Works on the range in slot `own` of a `table`. Gives whether that left two
  /// smaller ones, in the slots `own` and `other`.
  Condition step(const Job &job, Value table, Index own, Index other);
  /// Steps until all is done for the range in the first slot of `stack`.
  void finish(const Job &job, Value stack);

  Selector &selector;
  Emitter &emitter;
  func::FuncOp stepFunction;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_QUICKSELECT_H
