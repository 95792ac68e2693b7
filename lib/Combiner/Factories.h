// Makes the combiners. Each serves the kinds that merge alike, and has a file
// here.

#ifndef RED_LIB_COMBINER_FACTORIES_H
#define RED_LIB_COMBINER_FACTORIES_H

#include "red/Combiner/KindCombiner.h"

namespace mlir::red {

using CombinerFactory = std::unique_ptr<KindCombiner>(CombinerAttr,
                                                      const CombinerOptions &);

CombinerFactory createSum;
CombinerFactory createProduct;
CombinerFactory createExtreme;
CombinerFactory createPosition;
CombinerFactory createShift;
CombinerFactory createTruth;

CombinerFactory createVariance;
CombinerFactory createLogSumExp;

std::unique_ptr<Combiner> createOwnMerge(CombineWithOp op,
                                         const CombinerOptions &options);

/// `min` or `max` of the input of `attr`, in that type, with its clauses.
std::unique_ptr<KindCombiner> createExtremeOf(CombinerAttr attr, Kind kind,
                                              const CombinerOptions &options);

/// `lanes` of booleans, which are all false unless `condition` holds.
Lanes onlyIf(Condition condition, Lanes lanes);

/// The lanes in which a sum of the squares of so many `elements` is doubtful.
/// If `mayHideTerms` is given, a sum of 0 is doubtful only where that holds.
Lanes doubtSquares(Lanes total, Index elements, RaisedFlags raised,
                   Lanes mayHideTerms);

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

/// Whether the elements of `combine` can be too large or too small to square.
/// Integers cannot, nor can `f16` in `f32`, or `f32` in `f64`.
bool hasExtremeElements(CombineOp combine);

} // namespace mlir::red

#endif // RED_LIB_COMBINER_FACTORIES_H
