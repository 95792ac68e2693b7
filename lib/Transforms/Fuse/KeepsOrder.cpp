#include "KeepsOrder.h"

#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// One input of an op.
struct Read {
  Read(GenericOp op, unsigned input)
      : tensor(op.getInputs()[input]), map(op.getIndexingMaps()[input]) {}

  bool operator==(const Read &other) const {
    return tensor == other.tensor && map == other.map;
  }

  ArrayRef<int64_t> getShape() const {
    return cast<ShapedType>(tensor.getType()).getShape();
  }

  /// Whether its buffer will be row-major and without gaps.
  bool isDense() const {
    if (auto view = tensor.getDefiningOp<bufferization::ToTensorOp>())
      return cast<MemRefType>(view.getBuffer().getType())
          .getLayout()
          .isIdentity();
    return !isa<BlockArgument>(tensor) ||
           !takesAnyStrides(tensor.getParentRegion()->getParentOp());
  }

  /// Its indices from the first to the last that move with one of `loops`.
  ArrayRef<AffineExpr> getIndicesAround(ArrayRef<int64_t> loops) const {
    auto moves = [&](AffineExpr index) {
      return llvm::any_of(
          loops, [&](int64_t loop) { return index.isFunctionOfDim(loop); });
    };
    ArrayRef<AffineExpr> indices = map.getResults().drop_until(moves);
    while (!indices.empty() && !moves(indices.back()))
      indices = indices.drop_back();
    return indices;
  }

  mutable Value tensor;
  AffineMap map;
};
} // namespace

/// Whether reading `other` too leaves the reduced groups of `first` as they
/// are.
static bool keepsGroups(GenericOp op, const Read &first, const Read &other,
                        ArrayRef<int64_t> reduced) {
  if (other == first)
    return true;
  bool areDense = first.isDense() && other.isDense();
  // It may take the first one's place.
  if (coversSpace(op, other.map))
    return areDense && other.map == first.map &&
           other.getShape() == first.getShape();
  // A broadcast that `op` reads too, such as the weights of two sums, has
  // already had its effect on the groups.
  if (llvm::any_of(llvm::seq<unsigned>(op.getInputs().size()),
                   [&](unsigned input) { return Read(op, input) == other; }))
    return true;
  ArrayRef<AffineExpr> indices = other.getIndicesAround(reduced);
  return reduced.size() <= 1 || indices.empty() ||
         (areDense && indices == first.getIndicesAround(reduced));
}

/// Positions keep apart the axes that are not in their logical order in memory.
static bool isInLogicalOrder(const Read &read, ArrayRef<int64_t> reduced) {
  SmallVector<int64_t> inMemory;
  for (AffineExpr index : read.map.getResults())
    for (int64_t loop : reduced)
      if (index.isFunctionOfDim(loop))
        inMemory.push_back(loop);
  return read.isDense() && inMemory == reduced;
}

bool red::keepsOrder(GenericOp op, GenericOp sibling) {
  auto hasAny = [](GenericOp each,
                   function_ref<bool(CombinerOpInterface)> test) {
    return llvm::any_of(each.getCombiners(), test);
  };
  if (!hasAny(op, [](CombinerOpInterface each) { return !each.isExact(); }))
    return true;
  auto reduced = llvm::filter_to_vector(op.getReducedDims(), [&](int64_t loop) {
    return op.getStaticExtents()[loop] != 1;
  });
  Read first(op, 0);
  if (reduced.size() > 1 && !isInLogicalOrder(first, reduced) &&
      hasAny(sibling,
             [](CombinerOpInterface each) { return each.findsPosition(); }))
    return false;
  return llvm::all_of(
      llvm::seq<unsigned>(sibling.getInputs().size()), [&](unsigned input) {
        return keepsGroups(op, first, Read(sibling, input), reduced);
      });
}
