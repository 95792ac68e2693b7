// Run-time checks that fail a call with a status of red's own.
//
// They are `cf.assert` ops, so a host's own lowering needs to know nothing of
// them. The pipelines read the status from an attribute.

#ifndef RED_TRANSFORMS_COMMON_ASSERTIONS_H
#define RED_TRANSFORMS_COMMON_ASSERTIONS_H

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "red/Runtime/Types.h"
#include "red/Support/Index.h"

namespace mlir::red {

/// Emits nothing if `holds` is known to be true.
void assertOrFail(ImplicitLocOpBuilder &builder, Condition holds,
                  RedStatus status);

/// The status of `op`, if `assertOrFail` made it.
std::optional<int32_t> getFailureStatus(cf::AssertOp op);

/// Marks a `cf.assert` that checks the indices of a gather, or ranks. Its
/// condition is the one element of a tensor, which a reduction of those writes.
inline constexpr StringLiteral kIndexCheckAttrName = "red.checks_indices";

/// Emits such an assertion, of the tensor `flag`.
void assertOfData(ImplicitLocOpBuilder &builder, Value flag, RedStatus status);

/// Erases those assertions and their reductions from code in the normal form.
/// To read a flag in a device's memory, the host would have to wait for the
/// device. The kernels are safe without them, since they clamp their indices.
void eraseIndexChecks(Operation *root);

} // namespace mlir::red

#endif // RED_TRANSFORMS_COMMON_ASSERTIONS_H
