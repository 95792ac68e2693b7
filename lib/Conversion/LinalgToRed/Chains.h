// TOSA reduces one axis at a time, so its sum over three axes is a chain of
// three ops with two temporaries.

#ifndef RED_LIB_CONVERSION_LINALGTORED_CHAINS_H
#define RED_LIB_CONVERSION_LINALGTORED_CHAINS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::red {

/// Makes one op of each chain. Only ops that `canRaise` are joined, since
/// joining changes the order of their terms.
void joinChains(Operation *root, function_ref<bool(linalg::LinalgOp)> canRaise);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_LINALGTORED_CHAINS_H
