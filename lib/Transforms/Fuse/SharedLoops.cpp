#include "SharedLoops.h"

#include "Merger.h"
#include "Nests.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

static AffineMap getMap(OpOperand &operand) {
  return cast<GenericOp>(operand.getOwner())
      .getIndexingMaps()[operand.getOperandNumber()];
}

/// The other forms give a meaning to the number or the order of their loops.
static bool canSplitLoops(GenericOp op) {
  return llvm::is_contained(
             {Form::Contraction, Form::Reduction, Form::Staged, Form::Map},
             op.getForm()) &&
         op.getBody()->getOps<PositionOp>().empty();
}

/// Splits one loop with which `own` walks a tensor, where `other` has two.
static bool splitLike(RewriterBase &rewriter, OpOperand &own,
                      OpOperand &other) {
  auto op = cast<GenericOp>(own.getOwner());
  for (auto [index, ofOther] :
       llvm::zip_equal(getMap(own).getResults(), getMap(other).getResults())) {
    FailureOr<IndexTerms> terms = listTerms(op, index);
    FailureOr<IndexTerms> others =
        listTerms(cast<GenericOp>(other.getOwner()), ofOther);
    if (failed(terms) || failed(others))
      return false;
    for (auto [factor, loop] : *terms)
      for (int64_t boundary : llvm::make_first_range(*others)) {
        int64_t inner = boundary / factor;
        int64_t extent = op.getStaticExtents()[loop];
        if (boundary % factor == 0 && inner > 1 && inner < extent &&
            extent % inner == 0 &&
            !llvm::is_contained(op.getReducedDims(), loop)) {
          splitLoop(rewriter, op, loop, inner);
          return true;
        }
      }
  }
  return false;
}

void red::shareLoops(RewriterBase &rewriter, GenericOp head) {
  if (!canSplitLoops(head))
    return;
  SetVector<Operation *> ops;
  ops.insert(head);
  SmallVector<OpOperand *> reads;
  for (size_t next = 0; next < std::min(ops.size(), kMostMembers); ++next) {
    // What a second contraction gives is no longer as large as the scores.
    if (next > 0 && cast<GenericOp>(ops[next]).getForm() == Form::Contraction)
      continue;
    for (OpOperand &use : ops[next]->getUses())
      if (auto reader = dyn_cast<GenericOp>(use.getOwner());
          reader && canSplitLoops(reader) &&
          use.getOperandNumber() < getReadOperands(reader).size()) {
        reads.push_back(&use);
        ops.insert(reader);
      }
  }
  auto splitEither = [&](OpOperand *read) {
    auto result = cast<OpResult>(read->get());
    OpOperand *write =
        cast<GenericOp>(result.getOwner()).getTiedOpOperand(result);
    return splitLike(rewriter, *read, *write) ||
           splitLike(rewriter, *write, *read);
  };
  for (bool hasSplit = true; hasSplit;)
    hasSplit = llvm::any_of(reads, splitEither);
}

void red::separateAxes(RewriterBase &rewriter, GenericOp op, OpResult result) {
  OpOperand *output = op.getTiedOpOperand(result);
  auto type = cast<RankedTensorType>(result.getType());
  Value old = output->get();
  if (!type.hasStaticShape() || !old.getDefiningOp<tensor::EmptyOp>())
    return;
  Indices indices;
  SmallVector<int64_t> shape;
  SmallVector<ReassociationIndices> groups;
  for (auto [index, extent] :
       llvm::zip_equal(getMap(*output).getResults(), type.getShape())) {
    FailureOr<IndexTerms> terms = listTerms(op, index);
    if (failed(terms))
      return;
    groups.emplace_back();
    auto addAxis = [&](AffineExpr own, int64_t size) {
      groups.back().push_back(static_cast<int64_t>(shape.size()));
      indices.push_back(own);
      shape.push_back(size);
    };
    int64_t left = extent;
    for (auto [factor, loop] : llvm::reverse(*terms)) {
      int64_t size = op.getStaticExtents()[loop];
      if (size <= 0 || factor * size != left)
        return;
      addAxis(rewriter.getAffineDimExpr(loop), size);
      left = factor;
    }
    if (left != 1)
      return;
    if (terms->empty())
      addAxis(index, 1);
  }

  setIndices(*output, indices);
  if (shape.size() == groups.size())
    return;
  rewriter.setInsertionPoint(op);
  output->set(tensor::EmptyOp::create(rewriter, op.getLoc(), shape,
                                      type.getElementType()));
  result.setType(output->get().getType());
  rewriter.setInsertionPointAfter(op);
  auto joined =
      tensor::CollapseShapeOp::create(rewriter, op.getLoc(), result, groups);
  rewriter.replaceAllUsesExcept(result, joined, joined);
  eraseIfUnread(rewriter, old);
}
