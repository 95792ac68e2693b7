// A front end's sort puts several tensors into the order that a comparator
// defines. Here `red.argsort` or `red.topk` finds the order of the comparator's
// keys, and gathers then move the tensors.

#include "Comparators.h"
#include "Importers.h"
#include "Maps.h"
#include "red/Dialect/ElementTypes.h"
#include "red/Dialect/RedOps.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Elementwise.h"
#include "red/Transforms/Common/Extents.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

/// The type in which red sorts keys of `type`. Null if there is none.
static Type getSortedType(Type type) {
  if (isSupportedElementType(type) && !type.isInteger(1))
    return getCombinerType(type);
  if (type.getIntOrFloatBitWidth() > 64)
    return nullptr;
  Builder builder(type.getContext());
  return type.isFloat() ? Type(builder.getF32Type()) : builder.getI64Type();
}

namespace {
class Sorter {
public:
  /// Checks `op`, which sorts `operands` by its region.
  static FailureOr<Sorter> read(Operation *op, ArrayRef<Tensor> operands) {
    SmallVector<Type> types;
    for (Tensor operand : operands)
      types.append(2, operand.getType().getElementType());
    FailureOr<int64_t> axis = getDimension(op, operands.front());
    FailureOr<Block *> comparator =
        getScalarBody(op, types, IntegerType::get(op->getContext(), 1));
    if (failed(axis) || failed(comparator))
      return failure();
    std::optional<SmallVector<SortKey>> keys = findSortKeys(*comparator);
    if (!keys || !llvm::all_of(*keys, [](const SortKey &key) {
          return getSortedType(key.value.getType());
        }))
      return reportLimit(op->getLoc(), "a comparator that compares keys",
                         "another");
    return Sorter{{op->getLoc(), op},
                  llvm::to_vector(operands),
                  *comparator,
                  *axis,
                  *keys};
  }

  /// With several keys, each sort keeps the order of the one before it where
  /// its own keys are equal. So the most significant comes last.
  void sortAll() {
    for (const SortKey &key : llvm::reverse(keys)) {
      Tensor values = computeKeys(key);
      Tensor order = ArgSortOp::create(
          builder, values.getType().clone(builder.getI64Type()),
          positions ? takeAlong(builder, values, positions, axis) : values,
          builder.getDenseI64ArrayAttr(axis), key.isUnsigned, key.isDescending,
          /*axes=*/nullptr);
      positions =
          positions ? takeAlong(builder, positions, order, axis) : order;
    }
  }

  /// Finds just the first `count` elements. The comparator must have one key.
  void sortFirst(OpFoldResult count) {
    const SortKey &key = keys.front();
    sortedSource = computeKeys(key);
    std::optional<int64_t> known = getConstantIntValue(count);
    RankedTensorType type = getResizedType(sortedSource, axis, count);
    Type counts = type.clone(builder.getI64Type());
    Kind kind = key.isDescending ? Kind::Max : Kind::Min;
    DenseI64ArrayAttr along = builder.getDenseI64ArrayAttr(axis);
    Operation *top =
        known ? TopKOp::create(builder, type, counts, sortedSource, kind,
                               *known, along, key.isUnsigned, /*axes=*/nullptr)
              : DynamicTopKOp::create(builder, type, counts, sortedSource,
                                      cast<Value>(count), kind, along,
                                      key.isUnsigned);
    sortedKeys = cast<Tensor>(top->getResult(0));
    positions = cast<Tensor>(top->getResult(1));
  }

  /// The elements of `tensor` in the order that was found.
  Tensor arrange(Tensor tensor) {
    return tensor == sortedSource ? sortedKeys
                                  : takeAlong(builder, tensor, positions, axis);
  }

  Tensor computeKeys(const SortKey &key) {
    Type type = getSortedType(key.value.getType());
    if (auto argument = dyn_cast<BlockArgument>(key.value);
        argument && argument.getOwner() == comparator &&
        argument.getType() == type)
      return operands[argument.getArgNumber() / 2];
    auto inputs = llvm::map_to_vector(
        operands, [](Tensor operand) { return MapInput{operand}; });
    auto compute = [&](ValueRange elements) -> Value {
      IRMapping known;
      for (auto [number, element] : llvm::enumerate(elements))
        known.map(comparator->getArgument(2 * number), element);
      Lanes value(builder, copyValue(builder, comparator, key.value, known));
      return value.isFloat()
                 ? convertFloat(value, type)
                 : convertInteger(builder, value, type, key.isUnsigned);
    };
    return createMap(builder, getShape(builder, operands.front()), type, inputs,
                     compute);
  }

  ImplicitLocOpBuilder builder;
  SmallVector<Tensor> operands;
  Block *comparator;
  int64_t axis;
  SmallVector<SortKey> keys;

  Tensor positions = nullptr;
  /// What a `topk` has read, and the values that it gives.
  Tensor sortedSource = nullptr;
  Tensor sortedKeys = nullptr;
};

/// All that is read of a sort's results, if that is only slices.
struct Prefix {
  SmallVector<tensor::ExtractSliceOp> slices;
  /// The elements along the sorted axis that they need.
  OpFoldResult length;
};
} // namespace

/// The index behind the last that `slice` reads along `axis`. Null if that
/// would have to be computed.
static OpFoldResult findEnd(tensor::ExtractSliceOp slice, int64_t axis) {
  std::optional<int64_t> offset =
      getConstantIntValue(slice.getMixedOffsets()[axis]);
  OpFoldResult size = slice.getMixedSizes()[axis];
  if (!offset || !isOneInteger(slice.getMixedStrides()[axis]))
    return nullptr;
  if (std::optional<int64_t> known = getConstantIntValue(size))
    return getAsIndexOpFoldResult(slice.getContext(), *offset + *known);
  return *offset == 0 ? size : nullptr;
}

static std::optional<Prefix> findPrefix(Operation *sort, int64_t axis) {
  Prefix prefix;
  for (Operation *user : sort->getUsers()) {
    auto slice = dyn_cast<tensor::ExtractSliceOp>(user);
    OpFoldResult end = slice && slice->getBlock() == sort->getBlock()
                           ? findEnd(slice, axis)
                           : nullptr;
    if (!end)
      return std::nullopt;
    if (prefix.length && end != prefix.length) {
      std::optional<int64_t> own = getConstantIntValue(end);
      std::optional<int64_t> other = getConstantIntValue(prefix.length);
      if (!own || !other)
        return std::nullopt;
      end = *own > *other ? end : prefix.length;
    }
    prefix.length = end;
    prefix.slices.push_back(slice);
  }
  llvm::sort(prefix.slices,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return prefix.length ? std::optional(prefix) : std::nullopt;
}

LogicalResult red::importSort(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 1, 64);
  if (failed(operands))
    return failure();
  if (op->getOperandTypes() != op->getResultTypes() ||
      failed(verifyCompatibleShapes(op->getOperandTypes())))
    return expected(op, "operands of one shape, and results of their types");
  FailureOr<Sorter> sorter = Sorter::read(op, *operands);
  if (failed(sorter))
    return failure();
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses()))
    if (isa<tensor::DimOp>(use.getOwner()))
      use.set(operands->front());

  std::optional<Prefix> prefix =
      sorter->keys.size() == 1 ? findPrefix(op, sorter->axis) : std::nullopt;
  if (prefix) {
    // A length that is not constant may be computed after the sort.
    sorter->builder.setInsertionPoint(prefix->slices.front());
    sorter->sortFirst(prefix->length);
  } else {
    sorter->sortAll();
  }
  SmallVector<Value> results;
  for (auto [operand, result] : llvm::zip_equal(*operands, op->getResults()))
    results.push_back(result.use_empty() ? nullptr : sorter->arrange(operand));
  if (prefix)
    for (tensor::ExtractSliceOp slice : prefix->slices)
      slice.getSourceMutable().set(
          results[cast<OpResult>(slice.getSource()).getResultNumber()]);
  return replace(op, results);
}

/// Whether `tensor` has no elements yet, or only ones that any element beats.
static bool holdsNoCandidates(Value tensor, const SortKey &key) {
  Attribute splat;
  auto fill = tensor.getDefiningOp<linalg::FillOp>();
  if (!matchPattern(fill ? fill.value() : tensor, m_Constant(&splat)))
    return tensor.getDefiningOp<tensor::EmptyOp>();
  APFloat real(0.0);
  APInt whole;
  if (matchPattern(splat, m_ConstantFloat(&real)))
    return real.isNegative() == key.isDescending &&
           (real.isInfinity() || real.isLargest());
  if (!matchPattern(splat, m_ConstantInt(&whole)))
    return false;
  whole = key.isDescending ? ~whole : whole;
  return key.isUnsigned ? whole.isMaxValue() : whole.isMaxSignedValue();
}

LogicalResult red::importTmTensorTopK(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 3, 4);
  if (failed(operands))
    return failure();
  Tensor input = operands->front();
  Tensor best = operands->end()[-2];
  Type position = operands->back().getType().getElementType();
  FailureOr<Sorter> sorter = Sorter::read(op, input);
  if (failed(sorter))
    return failure();
  if (!position.isInteger() || llvm::any_of(*operands, [&](Tensor each) {
        return each.getType().getRank() != input.getType().getRank();
      }))
    return expected(op, "operands of one rank, and integers as indices");
  if (sorter->keys.size() != 1 || !holdsNoCandidates(best, sorter->keys[0]))
    return reportLimit(op->getLoc(),
                       "a top-k of one key that starts from the worst value",
                       "another");

  ImplicitLocOpBuilder &builder = sorter->builder;
  sorter->sortFirst(getShape(builder, best)[sorter->axis]);
  Tensor values = sorter->arrange(input);
  if (operands->size() == 4)
    return replace(op, {values, sorter->arrange((*operands)[1])});
  Tensor positions = createMap(
      builder, getShape(builder, values), position, {{sorter->positions}},
      [&](ValueRange x) { return convertInteger(builder, x[0], position); });
  return replace(op, {values, positions});
}
