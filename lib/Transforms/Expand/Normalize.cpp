// The norms and their gradients.
//
// A standard norm uses the corrected two-pass method. The first pass finds a
// *pivot* near the mean. The second sums the deviations from it, whose mean is
// the *offset* that the pivot lacks, and their squares.

#include "Expand.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

/// Each element is divided before it is added, so that the sum stays in range.
static Lanes findPivot(StageBody &at, Lanes x) {
  Lanes mean = at.reduce(Kind::Sum, x * at.getShare(x.getType()));
  APFloat largest = APFloat::getLargest(
      cast<FloatType>(x.getElementType()).getFloatSemantics());
  double limit = largest.convertToDouble();
  return plainMin(x.like(limit), plainMax(x.like(-limit), mean));
}

namespace {
template <typename Op> class Normalization {
public:
  Normalization(RewriterBase &rewriter, Op op)
      : layer(rewriter, op, op.getReducedAxes()), op(op) {
    if (op.getNorm() == Norm::Standard)
      pivot = layer.reduce([&](StageBody &at) {
        return Fields{findPivot(at, at.read(op.getInput()))};
      })[0];
  }

  bool isCentered() const { return pivot != nullptr; }

  Lanes getDeviation(StageBody &at) {
    Lanes x = at.read(op.getInput());
    return isCentered() ? x - at.get(pivot) : x;
  }

  /// The factor that scales a slice, and if it is centered the offset.
  Fields findMoments(StageBody &at, Lanes deviation) {
    Lanes square = at.reduce(Kind::Mean, deviation * deviation);
    if (!isCentered())
      return {getFactor(square)};
    Lanes offset = at.reduce(Kind::Mean, deviation);
    Lanes variance = plainMax(square.like(0), square - offset * offset);
    // Where the squares have overflowed, that of the offset may have too.
    return {
        getFactor(select(square == square.like(HUGE_VAL), square, variance)),
        offset};
  }

  /// An element of the norm's result, given the tensors of the moments.
  Lanes normalize(StageBody &at, ArrayRef<Value> moments) {
    Lanes deviation = getDeviation(at);
    if (isCentered())
      deviation = deviation - at.get(moments[1]);
    return deviation * at.get(moments[0]);
  }

  LayerExpansion layer;

private:
  Lanes getFactor(Lanes spread) {
    double eps = op.getEps().convertToDouble();
    return (spread + spread.like(eps)).template apply<math::RsqrtOp>();
  }

  Op op;
  Value pivot;
};
} // namespace

void red::expandLayer(RewriterBase &rewriter, NormalizeOp op) {
  Normalization norm(rewriter, op);
  SmallVector<Value> moments = norm.layer.reduce([&](StageBody &at) {
    return norm.findMoments(at, norm.getDeviation(at));
  });
  norm.layer.finishWithElements(
      [&](StageBody &at) { return norm.normalize(at, moments); });
}

/// With y for the norm's result, the gradient is its factor times
/// dy - mean(dy) - y mean(dy y). An RMS norm lacks the second term.
void red::expandLayer(RewriterBase &rewriter, NormalizeGradOp op) {
  Normalization norm(rewriter, op);
  // The moments, then mean(dy) if it is needed, then mean(dy y).
  SmallVector<Value> found = norm.layer.reduce([&](StageBody &at) {
    Lanes deviation = norm.getDeviation(at);
    Lanes dy = at.read(op.getResultGradient());
    Fields values = norm.findMoments(at, deviation);
    Lanes product = at.reduce(Kind::Mean, dy * deviation);
    if (norm.isCentered()) {
      values.push_back(at.reduce(Kind::Mean, dy));
      product = product - values[1] * values[2];
    }
    values.push_back(product * values[0]);
    return values;
  });
  norm.layer.finishWithElements([&](StageBody &at) {
    Lanes y = norm.normalize(at, found);
    Lanes dy = at.read(op.getResultGradient());
    if (norm.isCentered())
      dy = dy - at.get(found[2]);
    Lanes along = y * at.get(found.back());
    return (dy - along) * at.get(found[0]);
  });
}
