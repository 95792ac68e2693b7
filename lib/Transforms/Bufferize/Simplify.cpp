#include "Steps.h"

#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::red;

static LogicalResult takeKnownBranch(scf::IfOp op, PatternRewriter &rewriter) {
  BoolAttr condition;
  if (!matchPattern(op.getCondition(), m_Constant(&condition)))
    return failure();
  SmallVector<Value> results;
  if (Block *taken = condition.getValue() ? op.thenBlock() : op.elseBlock()) {
    results = taken->getTerminator()->getOperands();
    rewriter.eraseOp(taken->getTerminator());
    rewriter.inlineBlockBefore(taken, op);
  }
  rewriter.replaceOp(op, results);
  return success();
}

template <typename... Ops>
static RewritePatternSet collectPatterns(MLIRContext *context) {
  RewritePatternSet patterns(context);
  (Ops::getCanonicalizationPatterns(patterns, context), ...);
  // These drop what a branch or a loop only hands through.
  for (StringRef name :
       {scf::ForOp::getOperationName(), scf::IfOp::getOperationName()})
    populateRegionBranchOpInterfaceCanonicalizationPatterns(patterns, name);
  patterns.add(takeKnownBranch);
  return patterns;
}

Simplifier::Simplifier(MLIRContext *context)
    : patterns(
          collectPatterns<tensor::CastOp, tensor::DimOp, tensor::EmptyOp,
                          memref::AllocOp, memref::CopyOp, memref::DimOp,
                          bufferization::ToBufferOp, bufferization::ToTensorOp,
                          cf::AssertOp>(context)) {}

void Simplifier::onTensors(func::FuncOp function) const {
  (void)applyPatternsGreedily(
      function, patterns,
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Disabled));
}

static void eraseNeedlessChecks(func::FuncOp function) {
  DenseSet<std::pair<Block *, Value>> checked;
  for (CheckOp check : collectOps<CheckOp>(function))
    if (matchPattern(check.getHolds(), m_One()) ||
        !checked.insert({check->getBlock(), check.getHolds()}).second)
      check.erase();
}

void Simplifier::onBuffers(func::FuncOp function) const {
  onTensors(function);
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
  // A copy between two views that have just become one now folds away.
  onTensors(function);
  eraseNeedlessChecks(function);
}
