// What the schedules of all devices have in common.

#ifndef RED_SCHEDULE_COMMON_SCHEDULE_H
#define RED_SCHEDULE_COMMON_SCHEDULE_H

#include "red/Combiner/CombinerSet.h"
#include "red/Order/Order.h"

namespace mlir::red {

/// On a `red.strided` whose caller has checked that its last version fits.
inline constexpr StringLiteral kAssumeFitAttrName = "red.assume_fit";
/// On one whose caller has checked that its indices fit in 32 bits.
inline constexpr StringLiteral kAssumeSmallAttrName = "red.assume_small";

/// The schedules of one op that a tuner may try.
struct SearchSpace {
  /// Gives the schedules that differ from one in a single parameter.
  using Parameter = std::function<SmallVector<Attribute>(Attribute)>;

  SmallVector<Parameter> parameters;
  /// Leaves out the versions that the trial does not run, which saves compiling
  /// them.
  std::function<Attribute(Attribute)> trim;
};

/// Whether every position in a slice is known to fit in `i32`.
bool hasShortSlices(StridedOp op);

/// Whether the results of a scan's slice adjoin in memory, as those along axis
/// 1 of a matrix do. Otherwise it is scanned as a column. That changes no bit.
Condition scansRows(const Layout &layout);
/// Whether the kernel of `op` scans rows. The JIT compiles a stride of 1 as a
/// constant, so its kernels for other strides need no code for rows.
Condition scansRows(StridedOp op, const Layout &layout);

CombinerSet createCombiners(StridedOp op, const Instructions &instructions,
                            Products products = Products::Unbounded);

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_SCHEDULE_H
