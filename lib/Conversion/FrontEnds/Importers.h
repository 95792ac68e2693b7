// Each of these replaces one op of a front end, or reports why it cannot.

#ifndef RED_LIB_CONVERSION_FRONTENDS_IMPORTERS_H
#define RED_LIB_CONVERSION_FRONTENDS_IMPORTERS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

namespace mlir::red {

/// Of `tm_tensor` and of `stablehlo`.
LogicalResult importSort(Operation *op);

LogicalResult importTmTensorAttention(Operation *op);
LogicalResult importTmTensorScan(Operation *op);
LogicalResult importTmTensorScatter(Operation *op);
LogicalResult importTmTensorTopK(Operation *op);

LogicalResult importStableHloBranch(Operation *op);
LogicalResult importStableHloScatter(Operation *op);
LogicalResult importStableHloWhile(Operation *op);

LogicalResult importTosaScatter(Operation *op);

/// Marks a scatter whose indices had a type such as `ui8`, before all types
/// were made signless.
inline constexpr StringLiteral kUnsignedIndicesAttrName =
    "red.unsigned_indices";

/// Lowers all the ops of TOSA in `module`. `run` runs a pipeline on that.
LogicalResult lowerTosa(ModuleOp module,
                        function_ref<LogicalResult(OpPassManager &)> run);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_FRONTENDS_IMPORTERS_H
