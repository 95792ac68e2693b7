// A front end may spell a strided view as a gather, with a constant table for
// each index. torch-mlir does so for the scales of a group norm.

#include "Steps.h"
#include "red/Support/Evaluator.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Common/Reshape.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

/// Whether `test` holds for each entry of a constant table of `i64`, and its
/// number.
static bool allEntries(Value table, function_ref<bool(int64_t, int64_t)> test) {
  auto check = [&](auto entries) {
    int64_t number = 0;
    for (int64_t entry : entries)
      if (!test(entry, number++))
        return false;
    return number == cast<ShapedType>(table.getType()).getNumElements();
  };
  Attribute constant;
  if (!matchPattern(table, m_Constant(&constant)))
    return false;
  if (auto resource = dyn_cast<DenseI64ResourceElementsAttr>(constant))
    return check(resource.tryGetAsArrayRef().value_or(ArrayRef<int64_t>()));
  auto dense = dyn_cast<DenseIntElementsAttr>(constant);
  return dense && dense.getElementType().isSignlessInteger(64) &&
         check(dense.getValues<int64_t>());
}

/// Whether `index` follows from the entry of `table` alone, and is at point n
/// the digit n / `step` % `extent`.
static bool countsInOrder(linalg::GenericOp op, OpOperand *table, Value index,
                          int64_t step, int64_t extent) {
  Value argument = op.getMatchingBlockArgument(table);
  std::map<int64_t, std::optional<int64_t>> indices;
  auto evaluate = [&](int64_t entry) -> std::optional<int64_t> {
    auto assume = [&](Value value) -> Attribute {
      return value == argument ? IntegerAttr::get(value.getType(), entry)
                               : nullptr;
    };
    Attribute found = Evaluator(assume).evaluate(index);
    return found ? getConstantIntValue(found) : std::nullopt;
  };
  return allEntries(table->get(), [&](int64_t entry, int64_t point) {
    auto [known, isNew] = indices.try_emplace(entry);
    if (isNew)
      known->second = evaluate(entry);
    return known->second == point / step % extent;
  });
}

/// The tensor that `op` only gives another shape, or null.
static Value findReshapedSource(linalg::GenericOp op) {
  if (!op.hasPureTensorSemantics() || op.getNumResults() != 1 ||
      op.getNumReductionLoops() != 0 || !isMemoryEffectFree(op) ||
      !llvm::all_of(op.getIndexingMapsArray(),
                    [](AffineMap map) { return map.isIdentity(); }))
    return nullptr;
  auto gather = op.getBody()
                    ->getTerminator()
                    ->getOperand(0)
                    .getDefiningOp<tensor::ExtractOp>();
  if (!gather ||
      op->isAncestor(gather.getTensor().getParentBlock()->getParentOp()))
    return nullptr;
  RankedTensorType source = gather.getTensor().getType();
  auto result = cast<RankedTensorType>(op.getType(0));
  if (!source.hasStaticShape() || !result.hasStaticShape() ||
      source.getNumElements() != result.getNumElements() ||
      source.getNumElements() < 2)
    return nullptr;
  SmallVector<int64_t> steps = computeStrides(source.getShape());
  // A table that is a splat fails early on the fastest axis. An axis of one
  // element has but one valid index.
  for (int64_t axis : llvm::reverse(llvm::seq(source.getRank())))
    if (source.getDimSize(axis) > 1 &&
        llvm::none_of(op.getDpsInputOperands(), [&](OpOperand *table) {
          return countsInOrder(op, table, gather.getIndices()[axis],
                               steps[axis], source.getDimSize(axis));
        }))
      return nullptr;
  return gather.getTensor();
}

void red::replaceInOrderGathers(func::FuncOp function) {
  IRRewriter rewriter(function.getContext());
  for (linalg::GenericOp op : collectOps<linalg::GenericOp>(function))
    if (Value source = findReshapedSource(op)) {
      rewriter.setInsertionPoint(op);
      rewriter.replaceOp(op,
                         reshape(rewriter, source,
                                 cast<ShapedType>(op.getType(0)).getShape()));
    }
}
