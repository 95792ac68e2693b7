#include "Indexing.h"

#include "red/Transforms/Common/Counters.h"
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

void red::readPositionsFromVectors(Operation *root) {
  IRRewriter rewriter(root->getContext());
  for (linalg::GenericOp op : collectOps<linalg::GenericOp>(root)) {
    auto createPositions = [&](ImplicitLocOpBuilder &builder,
                               OpFoldResult extent) -> Value {
      OpBuilder::InsertionGuard guard(rewriter);
      Value empty =
          tensor::EmptyOp::create(builder, extent, builder.getI64Type());
      Draft draft(rewriter, op, Form::Map, {extent}, {});
      draft.write(draft.readPosition(0), empty, {builder.getAffineDimExpr(0)});
      return draft.build().getResult(0);
    };
    auto castsIndex = llvm::IsaPred<arith::IndexCastOp, arith::IndexCastUIOp>;
    if (isParallelOnTensors(op, root) && !op->use_empty() &&
        (op.hasIndexSemantics() || llvm::any_of(*op.getBlock(), castsIndex)))
      replaceCounters(rewriter, op, createPositions);
  }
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
