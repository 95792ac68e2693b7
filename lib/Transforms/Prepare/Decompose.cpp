#include "Steps.h"

#include "red/Support/Lanes.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

/// Halves are computed in `f32`, or a long sum would stop growing.
LogicalResult red::decomposeSoftmax(RewriterBase &rewriter,
                                    linalg::SoftmaxOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value x = op.getInput();
  auto type = cast<ShapedType>(x.getType());
  auto result = cast<ShapedType>(op.getOutput().getType());
  if (!type.getElementType().isFloat() || !result.getElementType().isFloat())
    return failure();
  if (isa<MemRefType>(type))
    x = bufferization::ToTensorOp::create(
        builder, memref::getTensorTypeFromMemRefType(type), x,
        /*restrict=*/true);
  auto convert = [&](Value tensor, Type element) -> Value {
    auto from = cast<ShapedType>(tensor.getType());
    if (from.getElementType() == element)
      return tensor;
    if (from.getElementTypeBitWidth() < element.getIntOrFloatBitWidth())
      return arith::ExtFOp::create(builder, from.clone(element), tensor);
    return arith::TruncFOp::create(builder, from.clone(element), tensor);
  };
  Type working = type.getElementTypeBitWidth() < 32 ? builder.getF32Type()
                                                    : type.getElementType();
  x = convert(x, working);
  Value empty = tensor::EmptyOp::create(
      builder, tensor::getMixedSizes(builder, op.getLoc(), x), working);
  auto wide = linalg::SoftmaxOp::create(builder, empty.getType(), x, empty,
                                        op.getDimension());
  Value y = convert(wide.decomposeOperation(builder)->front(),
                    result.getElementType());
  wide.erase();

  if (isa<TensorType>(result)) {
    replaceRefined(rewriter, op, y);
    return success();
  }
  y = builder.createOrFold<tensor::CastOp>(
      memref::getTensorTypeFromMemRefType(result), y);
  bufferization::MaterializeInDestinationOp::create(builder, y, op.getOutput())
      .setWritable(true);
  rewriter.eraseOp(op);
  return success();
}

static LogicalResult decompose(RewriterBase &rewriter, linalg::SoftmaxOp op) {
  if (succeeded(decomposeSoftmax(rewriter, op)))
    return success();
  return reportLimit(op.getLoc(), "a softmax of floats", "one of other types");
}

/// The indices into the large tensor of a gather or a scatter, for `point` of
/// the small one. `dims` get theirs from `coordinates`.
static SmallVector<Value> locate(OpBuilder &builder, Location loc,
                                 ValueRange point, Value coordinates,
                                 ArrayRef<int64_t> dims, int64_t rank) {
  int64_t leading = cast<ShapedType>(coordinates.getType()).getRank() - 1;
  ValueRange rest = point.drop_front(leading);
  bool keepsUnitAxes = static_cast<int64_t>(rest.size()) == rank;
  SmallVector<Value> indices;
  for (int64_t dim = 0; dim < rank; ++dim) {
    const int64_t *found = llvm::find(dims, dim);
    if (found == dims.end()) {
      indices.push_back(rest.front());
    } else {
      SmallVector<Value> at(point.take_front(leading));
      at.push_back(
          arith::ConstantIndexOp::create(builder, loc, found - dims.begin()));
      indices.push_back(getValueOrCreateCastToIndexLike(
          builder, loc, builder.getIndexType(),
          tensor::ExtractOp::create(builder, loc, coordinates, at)));
    }
    if (found == dims.end() || keepsUnitAxes)
      rest = rest.drop_front();
  }
  return indices;
}

static LogicalResult decompose(RewriterBase &rewriter, tensor::GatherOp op) {
  Location loc = op.getLoc();
  int64_t rank = op.getSourceType().getRank();
  SmallVector<OpFoldResult> sizes =
      tensor::getMixedSizes(rewriter, loc, op.getIndices());
  sizes.pop_back();
  // The axes that go or stay with extent 1 are static, so only others count.
  for (int64_t dim = 0; dim < rank; ++dim)
    if (!llvm::is_contained(op.getGatherDims(), dim))
      sizes.push_back(tensor::getMixedSize(rewriter, loc, op.getSource(), dim));
  Value empty = tensor::EmptyOp::create(rewriter, loc, op.getType(),
                                        decomposeMixedValues(sizes).second);
  int64_t loops = op.getType().getRank();
  rewriter.replaceOpWithNewOp<linalg::GenericOp>(
      op, op.getType(), ValueRange(), empty,
      rewriter.getMultiDimIdentityMap(loops),
      SmallVector<utils::IteratorType>(loops, utils::IteratorType::parallel),
      [&](OpBuilder &builder, Location, ValueRange) {
        auto point = llvm::map_to_vector(llvm::seq(loops), [&](int64_t loop) {
          return Value(linalg::IndexOp::create(builder, loc, loop));
        });
        Value element = tensor::ExtractOp::create(
            builder, loc, op.getSource(),
            locate(builder, loc, point, op.getIndices(), op.getGatherDims(),
                   rank));
        linalg::YieldOp::create(builder, loc, element);
      });
  return success();
}

static LogicalResult decompose(RewriterBase &rewriter, tensor::ScatterOp op) {
  Location loc = op.getLoc();
  SmallVector<Value> ends = getValueOrCreateConstantIndexOp(
      rewriter, loc, tensor::getMixedSizes(rewriter, loc, op.getSource()));
  auto repeat = [&](int64_t number) {
    return SmallVector<Value>(
        ends.size(), arith::ConstantIndexOp::create(rewriter, loc, number));
  };
  SmallVector<Value> zeros = repeat(0);
  scf::LoopNest loops = scf::buildLoopNest(
      rewriter, loc, zeros, ends, repeat(1), op.getDest(),
      [&](OpBuilder &builder, Location, ValueRange point, ValueRange target) {
        Value element =
            tensor::ExtractOp::create(builder, loc, op.getSource(), point);
        return scf::ValueVector{tensor::InsertOp::create(
            builder, loc, element, target.front(),
            locate(builder, loc, point, op.getIndices(), op.getScatterDims(),
                   op.getDestType().getRank()))};
      });
  rewriter.replaceOp(op, loops.results);
  return success();
}

static LogicalResult decompose(RewriterBase &rewriter, tensor::BitcastOp op) {
  auto source = dyn_cast<RankedTensorType>(op.getSource().getType());
  Type element = op.getType().getElementType();
  if (source && source.getElementType().isSignlessIntOrFloat() &&
      element.isSignlessIntOrFloat())
    replaceRefined(rewriter, op,
                   arith::BitcastOp::create(rewriter, op.getLoc(),
                                            source.clone(element),
                                            op.getSource())
                       .getResult());
  return success();
}

/// Upstream cannot bufferize one that joins a static 0 with a dynamic extent.
/// No such tensor has an element.
static LogicalResult decompose(RewriterBase &rewriter,
                               tensor::CollapseShapeOp op) {
  if (op.getType().hasStaticShape() ||
      !llvm::is_contained(op.getSrcType().getShape(), 0))
    return success();
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<Value> sizes;
  for (auto [axis, group] : llvm::enumerate(op.getReassociationIndices())) {
    Index size = 1;
    for (int64_t part : group)
      size = size * Index(&builder, tensor::getMixedSize(builder, op.getLoc(),
                                                         op.getSrc(), part));
    if (op.getType().isDynamicDim(axis))
      sizes.push_back(size.get(builder));
  }
  rewriter.replaceOpWithNewOp<tensor::EmptyOp>(op, op.getType(), sizes);
  return success();
}

LogicalResult red::decomposeOps(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  for (Operation *op : collectOps<Operation *>(function)) {
    rewriter.setInsertionPoint(op);
    if (failed(TypeSwitch<Operation *, LogicalResult>(op)
                   .Case<linalg::SoftmaxOp, tensor::GatherOp, tensor::ScatterOp,
                         tensor::BitcastOp, tensor::CollapseShapeOp>(
                       [&](auto typed) { return decompose(rewriter, typed); })
                   .Default(success())))
      return failure();
  }
  return success();
}
