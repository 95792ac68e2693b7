// Lifts a function of one slice to arrays of any rank, reduced over any axes.

#include "Work.h"

#include "Runtime/ArrayCheck.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// The one op of the function, and what stands behind its operands.
struct SliceOp {
  GenericOp op;
  SmallVector<size_t> arrays;
  SmallVector<Work::Scalar> scalars;
};
} // namespace

static bool reducesWholeArguments(GenericOp op) {
  return op.getFormInfo().reducesSlices && op.getLateInputs().empty() &&
         op.getStaticExtents().size() == 1 && !op.getDynamicExtents().empty() &&
         op.getDynamicExtents()[0].getDefiningOp<tensor::DimOp>() &&
         llvm::all_of(
             ArrayRef(op.getIndexingMaps()).take_front(op.getInputs().size()),
             [](AffineMap map) { return map.isIdentity(); });
}

static std::optional<SliceOp> matchSliceOp(const FusedFunction &fused) {
  Block &body = fused.function.front();
  ValueRange returned = body.getTerminator()->getOperands();
  SliceOp slice{returned.empty() ? nullptr
                                 : returned.front().getDefiningOp<GenericOp>(),
                {},
                {}};
  if (!fused.function.getBody().hasOneBlock() || !slice.op ||
      slice.op.getNumResults() != returned.size() ||
      !reducesWholeArguments(slice.op))
    return std::nullopt;

  SmallVector<Value> values(body.getArguments());
  llvm::append_range(values, returned);
  for (ValueRange group :
       {ValueRange(slice.op.getInputs()), ValueRange(slice.op.getResults())})
    for (Value value : group)
      slice.arrays.push_back(llvm::find(values, value) - values.begin());
  if (llvm::is_contained(slice.arrays, values.size()))
    return std::nullopt;
  for (Value scalar : slice.op.getScalars()) {
    if (Attribute constant;
        matchPattern(scalar, m_Constant(&constant)) && getBits(constant))
      slice.scalars.push_back({std::nullopt, *getBits(constant)});
    else if (auto argument = dyn_cast<BlockArgument>(scalar))
      slice.scalars.push_back({argument.getArgNumber()});
    else
      return std::nullopt;
  }
  return slice;
}

LogicalResult mlir::red::verifySliceFunction(const FusedFunction &fused) {
  func::FuncOp function = fused.function;
  auto refuse = [&](Type type) {
    return emitError(fused.module.get().getLoc(),
                     "expected tensor<?xT> or scalars as arguments, and "
                     "tensor<T> as results; found ")
           << type;
  };
  for (Type type : function.getArgumentTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        isa<ShapedType>(type) &&
        (!tensor || tensor.getShape() != ArrayRef(ShapedType::kDynamic)))
      return refuse(type);
  for (Type type : function.getResultTypes())
    if (auto tensor = dyn_cast<RankedTensorType>(type);
        !tensor || tensor.getRank() != 0)
      return refuse(type);
  if (matchSliceOp(fused))
    return success();
  return emitError(fused.module.get().getLoc(),
                   "expected a function that fuses into one reduction of its "
                   "arguments, found\n")
         << debugString(*function.getOperation());
}

/// Checks all arrays against the shape of the one numbered `model`.
static llvm::Error checkArrays(const FusedFunction &fused, Arrays arrays,
                               size_t model,
                               const llvm::SmallBitVector &reduced) {
  ArrayRef<int64_t> shape = getShape(*arrays[model]);
  for (auto [number, array] : llvm::enumerate(arrays)) {
    SmallVector<int64_t> expected;
    if (number >= fused.numArguments)
      expected = getResultExtents<int64_t>(
          shape, reduced, /*keepdim=*/array->rank == arrays[model]->rank, 1);
    else if (!fused.operands[number].shape.empty())
      expected.assign(shape.begin(), shape.end());
    if (llvm::Error error =
            fused.check(number, *array, expected, /*mustBeDense=*/false))
      return error;
  }
  return llvm::Error::success();
}

/// A result does not move along the reduced axes, and need not have them.
static Addressing getResultAddressing(const RedArray &result,
                                      const llvm::SmallBitVector &reduced) {
  Addressing own = getAddressing(result);
  for (unsigned axis : reduced.set_bits())
    if (static_cast<size_t>(result.rank) == reduced.size())
      own.strides[axis] = 0;
    else
      own.strides.insert(own.strides.begin() + axis, 0);
  return own;
}

llvm::Expected<Work> mlir::red::traceSlices(const FusedFunction &fused,
                                            uint64_t axes, Arrays arrays) {
  SliceOp slice = *matchSliceOp(fused);
  size_t model = slice.arrays.front();
  const RedArray &first = *arrays[model];
  if (!::red::hasReadableShape(first))
    return fused.check(model, first, ShapedType::kDynamic,
                       /*mustBeDense=*/false);
  if (first.rank < red_abi::kMaxRank && axes >> first.rank != 0)
    return createFailure(RedBadOperand, "expected axes below " +
                                            Twine(first.rank) + ", found " +
                                            Twine(llvm::Log2_64(axes)));
  llvm::SmallBitVector reduced(first.rank);
  for (int32_t axis = 0; axis < first.rank; ++axis)
    reduced[axis] = (axes >> axis & 1) != 0;
  if (llvm::Error error = checkArrays(fused, arrays, model, reduced))
    return error;

  auto walks = llvm::map_to_vector(slice.arrays, [&](size_t array) {
    return Work::Walk{array,
                      array < fused.numArguments
                          ? getAddressing(*arrays[array])
                          : getResultAddressing(*arrays[array], reduced)};
  });
  Work work(fused);
  if (llvm::Error error = work.addItem(
          slice.op, walks, getShape(first),
          llvm::to_vector_of<int64_t>(reduced.set_bits()), slice.scalars))
    return error;
  return work;
}
