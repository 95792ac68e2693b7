// What the schedules of all devices have in common.

#ifndef RED_SCHEDULE_COMMON_SCHEDULE_H
#define RED_SCHEDULE_COMMON_SCHEDULE_H

#include "red/Combiner/CombinerSet.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// The strategies of a family follow the same case of the order of addition.
/// In a row a reduced group is the fastest in memory, in a column a kept one.
enum class Family : uint8_t { Row, Column, NarrowColumn };
inline constexpr Family kFamilies[] = {Family::Row, Family::NarrowColumn,
                                       Family::Column};

/// On a `red.strided` whose caller has checked that its last version fits.
inline constexpr StringLiteral kAssumeFitAttrName = "red.assume_fit";

/// `isNarrow` is what the device's order says, should `layout` be a column.
Condition isInFamily(const Layout &layout, Family family, Condition isNarrow);

/// Whether each row of a column reduction starts where the last one ended, so
/// that several can act as one.
Condition hasDenseRows(const Layout &layout);

/// The schedules of one op that a tuner may try.
struct SearchSpace {
  /// Gives the schedules that differ from one in a single parameter.
  using Parameter = std::function<SmallVector<Attribute>(Attribute)>;

  SmallVector<Parameter> parameters;
  /// Leaves out the versions that the trial does not run, which saves compiling
  /// them.
  std::function<Attribute(Attribute)> trim;
};

CombinerSet createCombiners(StridedOp op, const Instructions &instructions);

} // namespace mlir::red

#endif // RED_SCHEDULE_COMMON_SCHEDULE_H
