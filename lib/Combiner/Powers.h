// Integer powers, by repeated squaring. LLVM's intrinsic takes only one `i32`
// exponent for all lanes, and upstream's functions cannot run on a GPU.

#ifndef RED_LIB_COMBINER_POWERS_H
#define RED_LIB_COMBINER_POWERS_H

#include "red/Support/Lanes.h"

namespace mlir::red {

/// `base`, a float or an integer, to the signed `exponent`. If that is known to
/// be `constant`, the result is a few multiplications, and otherwise a loop.
Lanes raiseToPower(Lanes base, Lanes exponent,
                   const std::optional<APInt> &constant);

} // namespace mlir::red

#endif // RED_LIB_COMBINER_POWERS_H
