// Transposes elements in registers, and merges the lanes of vectors.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SHUFFLES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SHUFFLES_H

#include "red/Support/Lanes.h"

namespace mlir::red {

/// Block b of `vectors`, one after another, is a sequence. Block b of result k
/// has every `vectors.size()`th element of it, from number k on.
SmallVector<Lanes> deinterleave(ArrayRef<Lanes> vectors);

/// Lane j of result i is lane i of `rows[j]`. There are as many rows as each
/// has lanes, which is a power of two.
SmallVector<Lanes> transposeSquare(ArrayRef<Lanes> rows);

/// Joins the lanes of a power of two of states.
State concatenate(ArrayRef<State> parts);

/// Lane i of the result is the state of all lanes of `vectors[i]`, merged
/// pairwise in their order, as in (0 + 1) + (2 + 3). The numbers of vectors and
/// of lanes are powers of two.
State mergeLanesOfEach(SmallVector<State> vectors,
                       function_ref<State(const State &, const State &)> merge);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SHUFFLES_H
