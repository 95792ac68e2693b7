// Makes the combiners. Each serves the kinds that merge alike, and has a file
// here.

#ifndef RED_LIB_COMBINER_FACTORIES_H
#define RED_LIB_COMBINER_FACTORIES_H

#include "red/Combiner/Combiner.h"

namespace mlir::red {

using CombinerFactory = std::unique_ptr<Combiner>(CombinerAttr,
                                                  const CombinerOptions &);

CombinerFactory createSum;
CombinerFactory createExtreme;
CombinerFactory createPosition;
CombinerFactory createShift;
CombinerFactory createTruth;

CombinerFactory createVariance;
CombinerFactory createLogSumExp;

/// `min` or `max` of the input of `attr`, in that type, with its clauses.
std::unique_ptr<Combiner> createExtremeOf(CombinerAttr attr, Kind kind,
                                          const CombinerOptions &options);

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

} // namespace mlir::red

#endif // RED_LIB_COMBINER_FACTORIES_H
