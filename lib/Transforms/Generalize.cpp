// Rewrites the public ops as `red.generic`.

#include "PassDetail.h"
#include "red/Transforms/Transforms.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDGENERALIZE
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

template <typename Op> static void generalize(RewriterBase &rewriter, Op op) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  llvm::SmallBitVector reduced = op.getReducedAxes();
  SmallVector<OpFoldResult> extents =
      tensor::getMixedSizes(rewriter, loc, op.getInput());
  Value output = tensor::EmptyOp::create(
      rewriter, loc,
      getResultExtents<OpFoldResult>(extents, reduced, op.getKeepdim(),
                                     rewriter.getIndexAttr(1)),
      op.getType().getElementType());

  AffineMap inputMap = rewriter.getMultiDimIdentityMap(extents.size());
  AffineMap outputMap = AffineMap::get(
      extents.size(), 0,
      getResultExtents(inputMap.getResults(), reduced, op.getKeepdim(),
                       rewriter.getAffineConstantExpr(0)),
      op.getContext());
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  auto generic = GenericOp::create(
      rewriter, loc, output.getType(), op.getInput(), ValueRange(), output,
      dynamicExtents, ValueRange(), ValueRange(), staticExtents,
      llvm::to_vector_of<int64_t>(reduced.set_bits()),
      rewriter.getAffineMapArrayAttr({inputMap, outputMap}));

  CombinerAttr combiner = op.getCombiner();
  Block *body =
      rewriter.createBlock(&generic.getRegion(), {}, combiner.getInput(), loc);
  auto combine =
      CombineOp::create(rewriter, loc, body->getArgument(0), combiner);
  YieldOp::create(rewriter, loc, combine.getResults());

  rewriter.setInsertionPointAfter(generic);
  rewriter.replaceOp(op, rewriter.createOrFold<tensor::CastOp>(
                             loc, op.getType(), generic.getResult(0)));
}

void red::generalizePublicOps(RewriterBase &rewriter, Operation *root) {
  for (ReduceOp op : collectOps<ReduceOp>(root))
    generalize(rewriter, op);
  for (ArgReduceOp op : collectOps<ArgReduceOp>(root))
    generalize(rewriter, op);
}

void red::generalizeReductions(Operation *root) {
  IRRewriter rewriter(root->getContext());
  generalizePublicOps(rewriter, root);
  for (GenericOp op : collectOps<GenericOp>(root))
    if (op.hasPureTensorSemantics())
      foldViews(rewriter, op);
}

namespace {
struct Generalize final : red::impl::RedGeneralizeBase<Generalize> {
  void runOnOperation() override { generalizeReductions(getOperation()); }
};
} // namespace
