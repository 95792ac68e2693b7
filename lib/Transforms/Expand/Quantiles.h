// The arithmetic of NumPy's methods for quantiles. It rounds as NumPy's does,
// so that a quantile which lies just on an element finds the same one.

#ifndef RED_LIB_TRANSFORMS_EXPAND_QUANTILES_H
#define RED_LIB_TRANSFORMS_EXPAND_QUANTILES_H

#include "red/Dialect/RedOps.h"
#include "red/Support/Lanes.h"

namespace mlir::red {

/// The quantile `q`, an `f64` from 0 to 1, of so many elements. `pick` gives
/// the element of a rank, as a float unless the method gives it as it is.
/// `count` and the ranks are `i64`.
Lanes computeQuantile(QuantileMethod method, Lanes q, Lanes count,
                      function_ref<Lanes(Lanes rank)> pick);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_EXPAND_QUANTILES_H
