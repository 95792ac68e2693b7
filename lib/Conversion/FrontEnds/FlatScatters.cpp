// torch-mlir spells `x.scatter_add(0, index, source)` as a list of single
// elements. One loop runs through all of `index`, splits its counter into
// digits, and stores an update and all its coordinates:
//
//   i, j = n / columns, n % columns
//   coordinates[n] = [index[i, j], j];  updates[n] = source[i, j]
//
// This finds `index` and `source` again. If `index` is the same along j, as in
// the messages of a graph network, whole rows then share one label.

#include "Scatters.h"

#include "red/Transforms/Common/Reshape.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

/// What the loop `list` yields for `tensor`, if that is one of its results.
static Value findYielded(linalg::GenericOp list, Value tensor) {
  if (tensor.getDefiningOp() != list)
    return nullptr;
  auto result = cast<OpResult>(tensor);
  return list.getIndexingMapMatchingResult(result).getResult(0) ==
                 getAffineDimExpr(0, list.getContext())
             ? list.getBody()->back().getOperand(result.getResultNumber())
             : nullptr;
}

/// The columns that were inserted into `indices` one after another, or nothing.
static SmallVector<Value> findColumns(Tensor indices) {
  SmallVector<Value> columns(indices.getType().getDimSize(1));
  int64_t rows = indices.getType().getDimSize(0);
  Value rest = indices;
  for (int64_t column :
       llvm::reverse(llvm::seq(indices.getType().getDimSize(1)))) {
    auto insertion = rest.getDefiningOp<tensor::InsertSliceOp>();
    if (!insertion ||
        insertion.getStaticOffsets() != ArrayRef<int64_t>{0, column} ||
        insertion.getStaticSizes() != ArrayRef<int64_t>{rows, 1} ||
        !insertion.hasUnitStride())
      return {};
    columns[column] = insertion.getSource();
    rest = insertion.getDest();
  }
  return columns;
}

/// The shape whose indices `digits` are, as a loop of so many `trips` counts
/// through it in row-major order. Empty if they are anything else.
static SmallVector<int64_t> findShape(ValueRange digits, int64_t trips) {
  SmallVector<int64_t> shape(digits.size(), 1);
  arith::RemSIOp faster;
  for (auto [digit, extent] : llvm::reverse(llvm::zip_equal(digits, shape))) {
    if (isZeroInteger(digit))
      continue;
    auto own = digit.getDefiningOp<arith::RemSIOp>();
    if (!own)
      return {};
    extent = getConstantIntValue(own.getRhs()).value_or(0);
    Operation *counter = own.getLhs().getDefiningOp();
    bool follows = faster ? isa_and_present<arith::DivSIOp>(counter) &&
                                counter->getOperands() == faster->getOperands()
                          : isa_and_present<linalg::IndexOp>(counter);
    if (!follows || extent < 1 || trips % extent != 0)
      return {};
    trips /= extent;
    faster = own;
  }
  return faster && trips == 1 ? shape : SmallVector<int64_t>();
}

/// Whether `coordinate` is just `digit`, which is below `extent`.
static bool isDigit(Value coordinate, Value digit, int64_t extent) {
  if (!llvm::isIntN(coordinate.getType().getIntOrFloatBitWidth(), extent))
    return false;
  if (auto narrowed = coordinate.getDefiningOp<arith::TruncIOp>())
    coordinate = narrowed.getIn();
  auto converted = coordinate.getDefiningOp<arith::IndexCastOp>();
  return converted ? converted.getIn() == digit
                   : isZeroInteger(coordinate) && extent == 1;
}

/// The corner of `tensor` that has this `shape`.
static Tensor takeCorner(OpBuilder &builder, Tensor tensor,
                         ArrayRef<int64_t> shape) {
  auto repeat = [&](int64_t number) {
    return SmallVector<OpFoldResult>(shape.size(),
                                     builder.getIndexAttr(number));
  };
  return cast<Tensor>(builder.createOrFold<tensor::ExtractSliceOp>(
      tensor.getLoc(), tensor, repeat(0),
      getAsIndexOpFoldResult(builder.getContext(), shape), repeat(1)));
}

void red::unflatten(OpBuilder &builder, Scatter &scatter) {
  int64_t rank = scatter.target.getType().getRank();
  if (!scatter.indices.getType().hasStaticShape() ||
      scatter.updates.getType().getRank() != 1 ||
      !scatter.updates.getType().hasStaticShape() ||
      !llvm::equal(scatter.coordinateAxes, llvm::seq(rank)))
    return;
  SmallVector<Value> coordinates = findColumns(scatter.indices);
  auto list = coordinates.empty()
                  ? nullptr
                  : coordinates.front().getDefiningOp<linalg::GenericOp>();
  if (!list || list.getNumLoops() != 1 || list.getNumReductionLoops() != 0)
    return;
  auto findRead = [&](Value yielded) {
    auto read = yielded ? yielded.getDefiningOp<tensor::ExtractOp>() : nullptr;
    return read && read.getTensor().getParentBlock() != list.getBody()
               ? read
               : nullptr;
  };
  for (Value &coordinate : coordinates)
    coordinate = findYielded(list, coordinate);
  int64_t along = llvm::find_if(coordinates, findRead) - coordinates.begin();
  if (along == rank || llvm::is_contained(coordinates, nullptr))
    return;
  tensor::ExtractOp index = findRead(coordinates[along]);
  ValueRange digits = index.getIndices();
  SmallVector<int64_t> shape =
      findShape(digits, scatter.indices.getType().getDimSize(0));
  if (shape.size() != coordinates.size() ||
      !llvm::all_of(llvm::seq(rank), [&](int64_t axis) {
        return axis == along ||
               isDigit(coordinates[axis], digits[axis], shape[axis]);
      }))
    return;

  tensor::ExtractOp source = findRead(findYielded(list, scatter.updates));
  scatter.updates =
      source && source.getIndices() == digits
          ? takeCorner(builder, source.getTensor(), shape)
          : cast<Tensor>(reshape(builder, scatter.updates, shape));
  scatter.indices = takeCorner(builder, index.getTensor(), shape);
  scatter.indexAxes = scatter.windowAxes = llvm::to_vector(llvm::seq(rank));
  scatter.windowAxes[along] = Scatter::kNone;
  scatter.coordinateAxes = {along};
}

void red::skipBroadcast(Scatter &scatter) {
  auto view = scatter.indices.getDefiningOp<linalg::LinalgOp>();
  if (!isView(view) || !view.getIndexingMapsArray().back().isIdentity())
    return;
  AffineMap map = view.getIndexingMapsArray().front();
  for (auto [axis, own] : llvm::enumerate(scatter.indexAxes))
    if (!map.isFunctionOfDim(axis) &&
        (own == Scatter::kNone || !llvm::is_contained(scatter.windowAxes, own)))
      return;
  if (!map.isProjectedPermutation())
    return;
  scatter.indices = cast<Tensor>(view.getDpsInputOperand(0)->get());
  scatter.indexAxes = applyPermutationMap<int64_t>(map, scatter.indexAxes);
}
