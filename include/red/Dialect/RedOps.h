// The `red` dialect: its attributes and ops.

#ifndef RED_DIALECT_REDOPS_H
#define RED_DIALECT_REDOPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpDefinition.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "llvm/ADT/SmallBitVector.h"

#include "red/Dialect/ElementTypes.h"
#include "red/Dialect/Forms.h"
#include "red/Dialect/Kinds.h"
#include "red/Dialect/RedDialect.h.inc"
#include "red/Dialect/Windows.h"

#define GET_ATTRDEF_CLASSES
#include "red/Dialect/RedAttrs.h.inc"

namespace mlir {
class RewriterBase;
} // namespace mlir

namespace mlir::red {

/// (C42): the limit on the number of groups. Kernels number them in 32 bits.
inline constexpr int64_t kMostGroups = llvm::maxIntN(32);

/// Starts a diagnostic.
using ErrorFn = function_ref<InFlightDiagnostic()>;
/// The value of an `axis` clause, if there is one.
using Axes = std::optional<ArrayRef<int64_t>>;

/// Marks a `math.exp` whose operand is at most 0 or a NaN, as in a softmax. It
/// may give 0 instead of a subnormal number. The attribute's value says how
/// many bits of the result must be right.
inline constexpr StringLiteral kProbabilityAttrName = "red.probability_bits";

/// Marks a `red.combine` of `sum` that cannot overflow, and so needs no rescue.
inline constexpr StringLiteral kInRangeAttrName = "red.in_range";

/// Marks a `red.combine` of `max` whose result is only subtracted from the
/// elements, as in a softmax. It may skip NaNs, and need not tell -0 from +0.
inline constexpr StringLiteral kShiftAttrName = "red.shift";

/// These mark the combiner of a scan that is `reverse`, or `exclusive`.
inline constexpr StringLiteral kReverseAttrName = "red.reverse";
inline constexpr StringLiteral kExclusiveAttrName = "red.exclusive";

/// The `WindowAttr` on the combiner or the `red.order` of an op with windows.
inline constexpr StringLiteral kWindowAttrName = "red.window";

/// (C24): positions are compared with labels as `i32`.
inline constexpr int64_t kMostClasses = std::numeric_limits<int32_t>::max();

/// (C30): kernels keep whole strips of states on the stack.
inline constexpr size_t kMostFields = 32;

/// The axes of a verified softmax, norm, loss, scan or window op, or of a
/// gradient of one.
llvm::SmallBitVector getLayerAxes(Operation *op, Axes axes);

/// The windows of the internal op that has this `form` and `body`, or null.
WindowAttr findWindow(Form form, Block &body);

} // namespace mlir::red

#include "red/Dialect/RedInterfaces.h.inc"

#define GET_OP_CLASSES
#include "red/Dialect/RedOps.h.inc"

namespace mlir::red {

/// Whether `op`, in the body of an internal op, takes values of each element
/// and gives values of the whole slice. Those ops part the prologue from the
/// epilogue.
bool takesWholeSlice(Operation *op);

/// The operands of those ops in `body`, in order: all that the prologue gives.
SmallVector<Value> getTerms(Block &body);

/// Whether `argument` of a body is the table of a `red.gather`. Its operand is
/// then not read elementwise: its map does not say which elements are needed.
bool isGathered(BlockArgument argument);
/// The axes of a shaped operand of `op` along which a gather computes indices.
ArrayRef<int64_t> getGatheredAxes(GenericOp op, unsigned operand);

/// Whether `type` has a static extent of 0, as the stand-in of a `red.gather`
/// does. No kernel loads from such an operand, whatever its map says.
bool hasNoElements(Type type);

/// The type that a body has for a scalar or for the elements of a tensor. A
/// body has no `index`, and takes and gives those as `i64`.
Type getTypeInBody(Type type);

/// Whether `map` only adds and multiplies, as those of a `red.generic` must.
bool isLinear(AffineMap map);

/// Whether `op` can be in the body of a reduction, and so run on vectors.
bool isLaneWise(Operation *op);

/// Whether `op` traps on a divisor of 0. Upstream's `isSpeculatable` misses
/// some of these.
bool dividesIntegers(Operation *op);

/// (C32): why `op` cannot be in a user's merge, as the end of a sentence that
/// starts with its name. Empty if it can.
StringRef findFlawInMerge(Operation *op);

/// Whether `method` gives an element as it is, and so never interpolates.
bool givesElement(QuantileMethod method);

/// The form of an internal op whose combiner is a user's merge.
inline Form getFormOfMerge(bool isCommutative) {
  return isCommutative ? Form::Reduction : Form::InOrder;
}

/// (C8): checks that `acc` is the default accumulator or a wider one.
LogicalResult verifyAccumulator(ErrorFn error, Kind kind, Type input, Type acc,
                                Type result);

/// The accumulator that an op without `acc` gets.
Type getDefaultAccumulator(Kind kind, Type input, Type result);

/// The extents that remain of `extents`: the reduced ones go, or under
/// `keepdim` become `one`.
template <typename T>
SmallVector<T> getResultExtents(ArrayRef<T> extents,
                                const llvm::SmallBitVector &reduced,
                                bool keepdim, T one) {
  SmallVector<T> result;
  for (auto [axis, extent] : llvm::enumerate(extents))
    if (!reduced[axis] || keepdim)
      result.push_back(reduced[axis] ? one : extent);
  return result;
}

/// The result type of a reduction with as many static extents as its input has.
template <typename Op> RankedTensorType getRefinedResultType(Op op) {
  return op.getType().clone(
      getResultExtents<int64_t>(op.getInput().getType().getShape(),
                                op.getReducedAxes(), op.getKeepdim(), 1));
}

/// Turns the operand `axes` of a public op into its attribute. Fails, and
/// changes nothing, unless it folds to a constant that the op can take.
LogicalResult absorbAxes(RewriterBase &rewriter, Operation *op, ErrorFn error);

} // namespace mlir::red

#endif // RED_DIALECT_REDOPS_H
