#include "Reshaping.h"

#include "Merger.h"
#include "red/Transforms/Common/Reshape.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

Value red::skipReshapes(Value tensor) {
  while (isa_and_present<tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
      tensor.getDefiningOp()))
    tensor = tensor.getDefiningOp()->getOperand(0);
  return tensor;
}

/// Whether `map` takes each element of an operand once, in row-major order.
static bool walksInOrder(GenericOp map, unsigned operand) {
  auto type = cast<ShapedType>(map->getOperand(operand).getType());
  ArrayRef<int64_t> space = map.getStaticExtents();
  if (!type.hasStaticShape() ||
      type.getNumElements() != ShapedType::getNumElements(space))
    return false;
  MLIRContext *context = map.getContext();
  Indices loops;
  for (auto [loop, extent] : llvm::enumerate(space))
    loops.push_back(extent == 1 ? getAffineConstantExpr(0, context)
                                : getAffineDimExpr(loop, context));
  AffineExpr offset =
      linearize(context, map.getIndexingMaps()[operand].getResults(),
                computeStrides(type.getShape()));
  AffineExpr gap = offset.replaceDimsAndSymbols(loops, {}) -
                   linearize(context, loops, computeStrides(space));
  return simplifyAffineExpr(gap, space.size(), 0) == 0;
}

/// Each of the loops `from` in terms of the loops `to`, or null unless it is a
/// run of whole ones.
static Indices express(ArrayRef<int64_t> from, ArrayRef<int64_t> to,
                       MLIRContext *context) {
  SmallVector<int64_t> steps = computeStrides(to);
  Indices loops;
  for (auto [extent, step] : llvm::zip_equal(from, computeStrides(from))) {
    AffineExpr loop = getAffineConstantExpr(0, context);
    int64_t covered = 1;
    for (size_t own = to.size(); own-- > 0;)
      if (to[own] > 1 && steps[own] == step * covered && covered < extent) {
        loop = getAffineDimExpr(own, context) * covered + loop;
        covered *= to[own];
      }
    loops.push_back(covered == extent ? loop : AffineExpr());
  }
  return loops;
}

GenericOp red::createReshapedMap(RewriterBase &rewriter, GenericOp map,
                                 ArrayRef<int64_t> shape) {
  ArrayRef<int64_t> space = map.getStaticExtents();
  unsigned output = getReadOperands(map).size();
  if (!ShapedType::isStaticShape(space) || !ShapedType::isStaticShape(shape) ||
      ShapedType::getNumElements(space) != ShapedType::getNumElements(shape) ||
      ShapedType::getNumElements(space) < 2 || !map.getSymbols().empty() ||
      !map.getBody()->getOps<PositionOp>().empty() ||
      !map.getOutputs().front().getDefiningOp<tensor::EmptyOp>() ||
      !walksInOrder(map, output))
    return nullptr;
  Indices loops = express(space, shape, map.getContext());
  for (unsigned operand = 0; operand < output; ++operand)
    for (auto [number, loop] : llvm::enumerate(loops))
      if (!loop && map.getIndexingMaps()[operand].isFunctionOfDim(number) &&
          !walksInOrder(map, operand))
        return nullptr;

  Draft draft(rewriter, map, Form::Map,
              getAsIndexOpFoldResult(map.getContext(), shape), {});
  draft.align(map, loops);
  Indices whole(rewriter.getMultiDimIdentityMap(shape.size()).getResults());
  IRMapping known;
  for (OpOperand &read : getReadOperands(map)) {
    unsigned operand = read.getOperandNumber();
    if (!walksInOrder(map, operand))
      continue;
    Value source = skipReshapes(read.get());
    if (!cast<ShapedType>(source.getType()).hasStaticShape())
      source = read.get();
    known.map(
        map.getBody()->getArgument(operand),
        draft.read(reshape(rewriter, source, shape), whole, /*isLate=*/true));
  }
  draft.write(draft.append(map, known).front(),
              tensor::EmptyOp::create(rewriter, map.getLoc(), shape,
                                      getElementTypeOrSelf(map.getResult(0))),
              whole);
  return draft.build();
}
