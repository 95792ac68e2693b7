// Turns the states of a contraction's block into results, and writes those.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_TILERESULTS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_TILERESULTS_H

#include "Conversion/Common/StateArray.h"
#include "TileInputs.h"

namespace mlir::red {

/// `states` has the rows of `block`, each as long as a block of `grid` is wide.
/// Beyond the last, it must have room for as many rows as a vector has lanes.
void writeResults(Emitter &emitter, StridedOp op, const BlockGrid &grid,
                  const Contraction &contraction, const ResultBlock &block,
                  const StateArray &states);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_TILERESULTS_H
