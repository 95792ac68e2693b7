#ifndef RED_LIB_COMBINER_TRIGONOMETRY_H
#define RED_LIB_COMBINER_TRIGONOMETRY_H

#include "red/Combiner/Numerics.h"

namespace mlir::red {

struct SineAndCosine {
  Lanes sine;
  Lanes cosine;
};

/// Takes any `f32` or `f64`. The two share nearly all their work.
SineAndCosine sineAndCosine(Lanes x, const Instructions &instructions);

} // namespace mlir::red

#endif // RED_LIB_COMBINER_TRIGONOMETRY_H
