#include "Indexing.h"

#include "red/Transforms/Common/Elementwise.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

/// Each op that a gather looks through may add a load for each of its inputs.
static constexpr int kMostOpsInGather = 8;

static bool isParallelOnTensors(linalg::GenericOp op, Operation *root) {
  return op.hasPureTensorSemantics() && op.getNumReductionLoops() == 0 &&
         isInHostFunction(op, root);
}

/// 0, 1, 2 and so on.
static Value createPositions(RewriterBase &rewriter, Operation *user,
                             OpFoldResult extent) {
  rewriter.setInsertionPoint(user);
  Value empty = tensor::EmptyOp::create(rewriter, user->getLoc(), extent,
                                        rewriter.getI64Type());
  Draft draft(rewriter, user, Form::Map, {extent}, {});
  draft.write(draft.readPosition(0), empty, {rewriter.getAffineDimExpr(0)});
  return draft.build().getResult(0);
}

static void readPositions(RewriterBase &rewriter, linalg::GenericOp op) {
  Block *body = op.getBlock();
  SmallVector<Extent> extents = getLoopExtents(op);
  for (auto index : llvm::to_vector(body->getOps<linalg::IndexOp>())) {
    ImplicitLocOpBuilder outside(op.getLoc(), op);
    Value positions =
        createPositions(rewriter, op, extents[index.getDim()].get(outside));
    auto number = static_cast<unsigned>(op.getNumDpsInputs());
    SmallVector<AffineMap> maps = op.getIndexingMapsArray();
    maps.insert(maps.begin() + number,
                AffineMap::get(op.getNumLoops(), 0,
                               rewriter.getAffineDimExpr(index.getDim())));
    op.getInputsMutable().append(positions);
    op.setIndexingMapsAttr(rewriter.getAffineMapArrayAttr(maps));
    rewriter.setInsertionPoint(index);
    Value position =
        body->insertArgument(number, rewriter.getI64Type(), op.getLoc());
    // Front ends cast a position at once, and two casts would not fold.
    for (Operation *user : llvm::to_vector(index->getUsers()))
      if (isa<arith::IndexCastOp>(user) &&
          user->getResult(0).getType() == position.getType())
        rewriter.replaceOp(user, position);
    if (index->use_empty())
      rewriter.eraseOp(index);
    else
      rewriter.replaceOpWithNewOp<arith::IndexCastOp>(index, index.getType(),
                                                      position);
  }
}

void red::readPositionsFromVectors(Operation *root) {
  IRRewriter rewriter(root->getContext());
  for (linalg::GenericOp op : collectOps<linalg::GenericOp>(root))
    if (op.hasIndexSemantics() && isParallelOnTensors(op, root) &&
        !op->use_empty() &&
        llvm::all_of(op.getBlock()->without_terminator(), [](Operation &inner) {
          return isa<linalg::IndexOp, arith::ConstantOp>(inner) ||
                 OpTrait::hasElementwiseMappableTraits(&inner);
        }))
      readPositions(rewriter, op);
}

static int64_t countLongAxes(ArrayRef<int64_t> shape) {
  return llvm::count_if(shape, [](int64_t extent) { return extent != 1; });
}

/// Replaces `extract` by the body of the linalg op that it reads, if that is
/// cheap. Gives the extracts that this needs.
static SmallVector<tensor::ExtractOp>
computeElement(RewriterBase &rewriter, tensor::ExtractOp extract) {
  Value whole = extract.getTensor();
  auto producer = whole.getDefiningOp<linalg::LinalgOp>();
  std::optional<Elementwise> elementwise = Elementwise::match(whole);
  if (!producer || producer->getNumResults() != 1 ||
      producer.hasIndexSemantics() || !elementwise || !elementwise->isCheap())
    return {};
  rewriter.setInsertionPoint(extract);
  SmallVector<tensor::ExtractOp> added;
  IRMapping known;
  const Elementwise::Source *source = elementwise->getSources().begin();
  for (OpOperand *operand : producer.getOpOperandsMatchingBBargs()) {
    if (!producer.payloadUsesValueFromOperand(operand))
      continue;
    Value element = operand->get();
    if (!producer.isScalar(operand)) {
      auto indices = llvm::map_to_vector(
          (source++)->map.getResults(), [&](AffineExpr index) -> Value {
            if (auto axis = dyn_cast<AffineDimExpr>(index))
              return extract.getIndices()[axis.getPosition()];
            return arith::ConstantIndexOp::create(rewriter, extract.getLoc(),
                                                  0);
          });
      element = added.emplace_back(tensor::ExtractOp::create(
          rewriter, extract.getLoc(), element, indices));
    }
    known.map(producer.getMatchingBlockArgument(operand), element);
  }
  for (Operation &inner : producer.getBlock()->without_terminator())
    rewriter.clone(inner, known);
  rewriter.replaceOp(extract,
                     known.lookupOrDefault(
                         producer.getBlock()->getTerminator()->getOperand(0)));
  return added;
}

void red::computeGatheredElements(Operation *root) {
  // A tensor that views a memref may have changed by the time of the gather.
  if (!collectOps<bufferization::ToTensorOp>(root).empty())
    return;
  IRRewriter rewriter(root->getContext());
  SmallVector<tensor::ExtractOp> gathers;
  for (linalg::GenericOp op : collectOps<linalg::GenericOp>(root))
    if (isParallelOnTensors(op, root))
      llvm::append_range(gathers, op.getBlock()->getOps<tensor::ExtractOp>());
  SmallVector<Value> read;
  for (tensor::ExtractOp gather : gathers) {
    read.push_back(gather.getTensor());
    int64_t loops = countLongAxes(
        cast<linalg::LinalgOp>(gather->getParentOp()).getStaticLoopRanges());
    SmallVector<tensor::ExtractOp> waiting{gather};
    for (int ops = 0; ops < kMostOpsInGather && !waiting.empty(); ++ops) {
      tensor::ExtractOp next = waiting.pop_back_val();
      if (loops < countLongAxes(next.getTensor().getType().getShape()))
        waiting.append(computeElement(rewriter, next));
    }
  }
  eraseIfUnread(rewriter, read);
}
