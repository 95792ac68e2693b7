// Moves a `red.generic` from tensors to memrefs, as part of upstream's one-shot
// bufferization or by itself.

#include "red/Transforms/Bufferize/BufferizeGeneric.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::red;

/// A copy of `op` that has `buffers` for its tensors, and takes its body.
static GenericOp moveToBuffers(RewriterBase &rewriter, GenericOp op,
                               ArrayRef<Value> buffers) {
  SmallVector<Value> operands = op->getOperands();
  llvm::copy(buffers, operands.begin());
  auto result = GenericOp::create(rewriter, op.getLoc(), TypeRange(), operands,
                                  op.getProperties());
  result->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  rewriter.inlineRegionBefore(op.getRegion(), result.getRegion(),
                              result.getRegion().end());
  return result;
}

static MemRefType getDenseType(Value tensor) {
  auto type = cast<RankedTensorType>(tensor.getType());
  return MemRefType::get(type.getShape(), type.getElementType());
}

/// Whether a host's bufferization may keep `tensor` in a buffer that is larger,
/// or that a loop or a branch hands on.
static bool mayShareBuffer(Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    if (auto filled = dyn_cast<DestinationStyleOpInterface>(op))
      tensor = filled.getTiedOpOperand(cast<OpResult>(tensor))->get();
    else if (isa<tensor::CastOp, tensor::ExpandShapeOp,
                 tensor::CollapseShapeOp>(op))
      tensor = op->getOperand(0);
    else
      return isa<tensor::ExtractSliceOp, RegionBranchOpInterface>(op);
  }
  return !isa<FunctionOpInterface>(tensor.getParentBlock()->getParentOp());
}

static Value getBufferToRead(OpBuilder &builder, Location loc, Value tensor) {
  if (auto view = tensor.getDefiningOp<ToTensorOp>())
    return view.getBuffer();
  MemRefType type = getDenseType(tensor);
  // Where both have a dynamic stride, upstream takes a view for a dense memref.
  // And it cannot copy into a layout that is only partly dynamic.
  if (!ShapedType::isStaticShape(type.getStridesAndOffset().first) &&
      mayShareBuffer(tensor))
    type = cast<MemRefType>(getMemRefTypeWithFullyDynamicLayout(
        cast<TensorType>(tensor.getType())));
  return ToBufferOp::create(builder, loc, type, tensor, /*read_only=*/true);
}

static Value allocateLike(OpBuilder &builder, Location loc, Value tensor) {
  constexpr int64_t kCacheLine = 64;
  auto empty = tensor.getDefiningOp<tensor::EmptyOp>();
  SmallVector<Value> sizes =
      empty ? llvm::to_vector_of<Value>(empty.getDynamicSizes())
            : tensor::createDynamicDimValues(builder, loc, tensor);
  auto alloc =
      memref::AllocOp::create(builder, loc, getDenseType(tensor), sizes,
                              builder.getI64IntegerAttr(kCacheLine));
  alloc->setAttr(kTensorStorageAttrName, builder.getUnitAttr());
  return alloc;
}

GenericOp red::bufferizeAlone(RewriterBase &rewriter, GenericOp op) {
  Location loc = op.getLoc();
  rewriter.setInsertionPoint(op);
  SmallVector<Value> buffers;
  for (Value input : op.getShapedOperands().drop_back(op.getNumResults()))
    buffers.push_back(getBufferToRead(rewriter, loc, input));
  SmallVector<Value> outputs = op.getOutputs();
  for (Value output : outputs)
    buffers.push_back(allocateLike(rewriter, loc, output));

  GenericOp result = moveToBuffers(rewriter, op, buffers);
  SmallVector<Value> tensors;
  for (auto [output, buffer] : llvm::zip_equal(outputs, result.getOutputs())) {
    Value tensor = ToTensorOp::create(rewriter, loc, output.getType(), buffer,
                                      /*restrict=*/true, /*writeable=*/true);
    // A host's bufferization may count on a result being in its destination, as
    // when a loop accumulates in place.
    if (mayShareBuffer(output))
      tensor =
          linalg::CopyOp::create(rewriter, loc, tensor, output).getResult(0);
    tensors.push_back(tensor);
  }
  rewriter.replaceOp(op, tensors);
  for (Value output : SetVector<Value>(llvm::from_range, outputs))
    if (output.use_empty() && output.getDefiningOp<tensor::EmptyOp>())
      rewriter.eraseOp(output.getDefiningOp());
  return result;
}

namespace {
struct GenericModel final
    : DstBufferizableOpInterfaceExternalModel<GenericModel, GenericOp> {
  bool bufferizesToMemoryRead(Operation *op, OpOperand &operand,
                              const AnalysisState &) const {
    return !cast<GenericOp>(op).isDpsInit(&operand);
  }

  /// An output may overwrite the late input that holds its start values.
  bool bufferizesToElementwiseAccess(Operation *operation,
                                     const AnalysisState &,
                                     ArrayRef<OpOperand *> operands) const {
    auto op = cast<GenericOp>(operation);
    return op.getFormInfo().fusion.updatesInPlace &&
           llvm::all_of(operands, [&](OpOperand *operand) {
             unsigned number = operand->getOperandNumber();
             return number >= op.getInputs().size() &&
                    op.getMaps()[number] ==
                        op.getMaps()[operands.front()->getOperandNumber()];
           });
  }

  LogicalResult bufferize(Operation *operation, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto op = cast<GenericOp>(operation);
    SmallVector<Value> buffers;
    for (Value tensor : op.getShapedOperands()) {
      FailureOr<Value> buffer = getBuffer(rewriter, tensor, options, state);
      if (failed(buffer))
        return failure();
      buffers.push_back(*buffer);
    }
    replaceOpWithBufferizedValues(
        rewriter, op, moveToBuffers(rewriter, op, buffers).getOutputs());
    return success();
  }
};

/// A public op has no form on memrefs. Where a host allows unknown ops it stays
/// as it is, and otherwise the error says what to do.
template <typename Op>
struct PublicModel final
    : BufferizableOpInterface::ExternalModel<PublicModel<Op>, Op> {
  bool bufferizesToMemoryRead(Operation *, OpOperand &,
                              const AnalysisState &) const {
    return true;
  }
  bool bufferizesToMemoryWrite(Operation *, OpOperand &,
                               const AnalysisState &) const {
    return false;
  }
  AliasingValueList getAliasingValues(Operation *, OpOperand &,
                                      const AnalysisState &) const {
    return {};
  }
  bool isWritable(Operation *, Value, const AnalysisState &) const {
    return false;
  }

  LogicalResult bufferize(Operation *op, RewriterBase &,
                          const BufferizationOptions &options,
                          BufferizationState &) const {
    if (options.allowUnknownOps)
      return success();
    return op->emitOpError("has no form on memrefs; run --red-generalize or "
                           "--red-fuse before bufferization");
  }
};
} // namespace

template <typename... Ops> static void attachToPublic(MLIRContext *context) {
  (Ops::template attachInterface<PublicModel<Ops>>(*context), ...);
}

void red::registerBufferizableOpInterface(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, RedDialect *) {
    GenericOp::attachInterface<GenericModel>(*context);
    attachToPublic<ReduceOp, ArgReduceOp, ReduceGradOp, ArgSortOp, TopKOp,
                   SoftmaxOp, SoftmaxGradOp, NormalizeOp, NormalizeGradOp,
                   CrossEntropyOp, CrossEntropyGradOp, PartialOp, MergeOp,
                   FinishOp, ReduceWithOp, MatmulOp, ScanOp, ScanWithOp,
                   WindowOp, WindowWithOp, GroupedOp, SegmentedOp,
                   DynamicTopKOp, SortOp, SelectOp, QuantileOp,
                   WindowQuantileOp>(context);
  });
}
