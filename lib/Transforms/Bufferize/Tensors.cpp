// Rewrites ops on tensors so that upstream's analysis of them is right and
// quick.

#include "Steps.h"

#include "red/Support/Index.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::red;

/// After so many updates in a row, a tensor moves to a new buffer. In a loop
/// that would be a copy on each trip, so there it is put off for longer.
static constexpr int64_t kLongestChain = 32;
static constexpr int64_t kLongestChainInLoop = 256;
/// After so many reads, the next ones get a copy.
static constexpr size_t kMostReads = 256;

void red::convertElementwiseOps(func::FuncOp function) {
  RewritePatternSet patterns(function.getContext());
  linalg::populateElementwiseToLinalgConversionPatterns(patterns);
  walkAndApplyPatterns(function, std::move(patterns));
}

void red::convertSwitches(func::FuncOp function) {
  for (auto op : collectOps<scf::IndexSwitchOp>(function)) {
    if (llvm::none_of(op.getResultTypes(), llvm::IsaPred<TensorType>))
      continue;
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    // From the last case to the first, each becomes the new default.
    Region &rest = op.getDefaultRegion();
    for (auto [number, region] :
         llvm::reverse(llvm::zip_equal(op.getCases(), op.getCaseRegions()))) {
      Region otherwise;
      otherwise.takeBody(rest);
      builder.createBlock(&rest);
      Condition isTaken = Index(&builder, op.getArg()) == number;
      auto branch =
          scf::IfOp::create(builder, op.getResultTypes(), isTaken.get(builder),
                            /*addThenBlock=*/false, /*addElseBlock=*/false);
      branch.getThenRegion().takeBody(region);
      branch.getElseRegion().takeBody(otherwise);
      scf::YieldOp::create(builder, branch.getResults());
    }
    Operation *yield = rest.front().getTerminator();
    op.replaceAllUsesWith(yield->getOperands());
    yield->erase();
    op->getBlock()->getOperations().splice(op->getIterator(),
                                           rest.front().getOperations());
    op.erase();
  }
}

void red::expandLargeSplats(func::FuncOp function) {
  for (arith::ConstantOp constant : collectOps<arith::ConstantOp>(function)) {
    auto splat = dyn_cast<SplatElementsAttr>(constant.getValue());
    auto type = dyn_cast<RankedTensorType>(constant.getType());
    if (!splat || !type || type.getNumElements() <= kLargestStoredSplat)
      continue;
    ImplicitLocOpBuilder builder(constant.getLoc(), constant);
    Value empty = tensor::EmptyOp::create(builder, type, ValueRange());
    if (isSupportedElementType(type.getElementType())) {
      Value element =
          arith::ConstantOp::create(builder, splat.getSplatValue<TypedAttr>());
      constant->replaceAllUsesWith(
          linalg::FillOp::create(builder, element, empty));
    } else {
      // A complex number, for one, has no scalar `arith.constant`.
      Value element = arith::ConstantOp::create(
          builder, splat.resizeSplat(type.clone(ArrayRef<int64_t>())));
      constant->replaceAllUsesWith(linalg::BroadcastOp::create(
          builder, element, empty, llvm::to_vector(llvm::seq(type.getRank()))));
    }
    constant.erase();
  }
}

void red::keepUnwrittenElements(func::FuncOp function) {
  for (linalg::LinalgOp op : collectOps<linalg::LinalgOp>(function))
    for (OpOperand &init : op.getDpsInitsMutable()) {
      // With any other map, even a loop of no trips leaves elements unwritten.
      if (op.getMatchingIndexingMap(&init).isPermutation() ||
          op.payloadUsesValueFromOperand(&init))
        continue;
      Value element = op.getMatchingBlockArgument(&init);
      auto builder = OpBuilder::atBlockBegin(op.getBlock());
      UnrealizedConversionCastOp::create(builder, op.getLoc(),
                                         element.getType(), element);
    }
}

void red::hideResultExtents(func::FuncOp function) {
  for (linalg::LinalgOp op : collectOps<linalg::LinalgOp>(function))
    for (OpResult result : op->getResults()) {
      if (cast<ShapedType>(result.getType()).hasStaticShape() ||
          llvm::all_of(op.getIndexingMapMatchingResult(result).getResults(),
                       llvm::IsaPred<AffineDimExpr>))
        continue;
      OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
      auto hidden = tensor::CastOp::create(builder, op.getLoc(),
                                           result.getType(), result);
      result.replaceAllUsesExcept(hidden, hidden);
    }
}

/// Front ends pass one `tensor.empty`, or one fill of it, to many ops as their
/// destination. This gives `operand` its own.
static void unshareDestination(OpOperand &operand) {
  Operation *user = operand.getOwner();
  Operation *maker = operand.get().getDefiningOp();
  if (!maker || maker->getBlock() != user->getBlock())
    return;
  auto fill = dyn_cast<linalg::FillOp>(maker);
  if (operand.get().hasOneUse() ||
      !(isa<tensor::EmptyOp>(maker) ||
        (fill && fill.getOutputs().front().getDefiningOp<tensor::EmptyOp>())))
    return;
  Operation *own = OpBuilder(user).clone(*maker);
  operand.set(own->getResult(0));
  if (fill)
    unshareDestination(*cast<linalg::FillOp>(own).getDpsInitOperand(0));
}

/// Leaves one `tensor.dim` for each axis of a tensor.
static void mergeEqualDims(func::FuncOp function) {
  DenseMap<std::pair<Value, int64_t>, Value> merged;
  for (tensor::DimOp dim : collectOps<tensor::DimOp>(function)) {
    std::optional<int64_t> axis = dim.getConstantIndex();
    if (!axis)
      continue;
    Value &extent = merged[{dim.getSource(), *axis}];
    if (!extent) {
      OpBuilder builder(dim.getContext());
      builder.setInsertionPointAfterValue(dim.getSource());
      extent =
          tensor::DimOp::create(builder, dim.getLoc(), dim.getSource(), *axis);
    }
    dim.replaceAllUsesWith(extent);
    dim.erase();
  }
}

Value red::createCopy(OpBuilder &builder, Value tensor) {
  return bufferization::AllocTensorOp::create(
      builder, tensor.getLoc(), cast<RankedTensorType>(tensor.getType()),
      ValueRange(), tensor);
}

static void spreadReads(func::FuncOp function,
                        const bufferization::AnalysisState &state) {
  // The reads of each tensor so far, and the copy that the latest of them got.
  DenseMap<Value, std::pair<size_t, Value>> reads;
  for (Operation *op : collectOps<Operation *>(function)) {
    if (isa_and_present<func::FuncDialect>(op->getDialect()) ||
        op->hasTrait<OpTrait::IsTerminator>())
      continue;
    for (OpOperand &operand : op->getOpOperands()) {
      Value tensor = operand.get();
      if (!isa<RankedTensorType>(tensor.getType()) ||
          state.bufferizesToMemoryWrite(operand))
        continue;
      auto &[count, copy] = reads[tensor];
      Operation *place = tensor.getParentBlock()->findAncestorOpInBlock(*op);
      if (place && ++count % kMostReads == 0) {
        OpBuilder builder(place);
        copy = createCopy(builder, tensor);
      }
      if (place && copy)
        operand.set(copy);
    }
  }
}

/// A branch that hands a tensor through may share its buffer. Upstream then
/// looks at the uses of all that may share one, for each of those uses.
static void limitHandingThrough(func::FuncOp function) {
  DenseMap<Value, Value> origins;
  DenseMap<Value, size_t> sharers;
  for (scf::YieldOp yield : collectOps<scf::YieldOp>(function))
    for (OpOperand &operand : yield->getOpOperands()) {
      Value tensor = operand.get();
      if (!isa<scf::IfOp>(yield->getParentOp()) ||
          !isa<RankedTensorType>(tensor.getType()) ||
          tensor.getParentBlock() == yield->getBlock())
        continue;
      Value origin = origins.lookup_or(tensor, tensor);
      OpBuilder builder(yield);
      if (++sharers[origin] > kMostReads)
        operand.set(createCopy(builder, tensor));
      else
        origins[yield->getParentOp()->getResult(operand.getOperandNumber())] =
            origin;
    }
}

static void cutLongChains(func::FuncOp function,
                          const bufferization::AnalysisState &state) {
  // How many ops in a row may have left a tensor in the buffer that it had.
  DenseMap<Value, int64_t> lengths;
  for (Operation *op : collectOps<Operation *>(function)) {
    // What a call aliases is known only within upstream's analysis.
    if (isa_and_present<func::FuncDialect>(op->getDialect()) ||
        !state.getOptions().dynCastBufferizableOp(op))
      continue;
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isa<TensorType>(operand.get().getType()))
        continue;
      int64_t length = lengths.lookup(operand.get()) + 1;
      for (bufferization::AliasingValue alias :
           state.getAliasingValues(operand))
        lengths[alias.value] = std::max(lengths[alias.value], length);
    }
    int64_t longest = op->getParentOfType<LoopLikeOpInterface>()
                          ? kLongestChainInLoop
                          : kLongestChain;
    for (Value result : op->getResults()) {
      if (!isa<RankedTensorType>(result.getType()) ||
          lengths.lookup(result) < longest)
        continue;
      OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
      Value copy = createCopy(builder, result);
      result.replaceAllUsesExcept(copy, copy.getDefiningOp());
    }
  }
}

void red::limitBufferSharing(func::FuncOp function) {
  for (auto op : collectOps<DestinationStyleOpInterface>(function))
    for (OpOperand &init : op.getDpsInitsMutable())
      unshareDestination(init);
  mergeEqualDims(function);
  bufferization::BufferizationOptions options;
  bufferization::AnalysisState state(options);
  limitHandingThrough(function);
  spreadReads(function, state);
  cutLongChains(function, state);
}
