// Reads the scatter of each front end into one description.

#include "Importers.h"
#include "Scatters.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kNone = Scatter::kNone;

static LogicalResult replaceWithMerge(Operation *op, Scatter scatter) {
  Type element = scatter.target.getType().getElementType();
  FailureOr<Block *> merge = getScalarBody(op, {element, element}, element);
  if (failed(merge))
    return failure();
  scatter.merge = *merge;
  return replaceByScatter(op, scatter);
}

/// The indices have a row for each place. The first axis of the updates runs
/// through those, and the others move along the last axes of the target.
LogicalResult red::importTmTensorScatter(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 3, 3);
  if (failed(operands))
    return failure();
  auto axes = op->getAttrOfType<DenseI64ArrayAttr>("dimension_map");
  if (!axes)
    return expected(op, "a `dimension_map`");
  Scatter scatter{(*operands)[2], (*operands)[1], (*operands)[0]};
  scatter.indexAxes = {0, kNone};
  scatter.coordinateAxes.assign(axes.asArrayRef());
  int64_t rank = scatter.target.getType().getRank();
  for (int64_t axis : llvm::seq(rank)) {
    int64_t own = axis - rank + scatter.updates.getType().getRank();
    scatter.windowAxes.push_back(own > 0 ? own : kNone);
  }
  scatter.currentArgument = 1;
  scatter.followsPyTorch = true;
  return replaceWithMerge(op, scatter);
}

/// The target is [N, K, C], the indices are [N, W], and the updates [N, W, C].
LogicalResult red::importTosaScatter(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 3, 3);
  if (failed(operands))
    return failure();
  Scatter scatter{(*operands)[0], (*operands)[1], (*operands)[2]};
  scatter.indexAxes = {0, 1};
  scatter.coordinateAxes = {1};
  scatter.windowAxes = {0, kNone, 2};
  return replaceByScatter(op, scatter);
}

/// The fields of an attribute such as `#stablehlo.scatter<a = [0], b = 1>`. Its
/// text is the same in the real dialect and in the stand-in.
static DictionaryAttr parseFields(Attribute attribute) {
  std::string text = attribute ? debugString(attribute) : "";
  StringRef fields = text;
  if (!fields.consume_front("#stablehlo.scatter<") || !fields.consume_back(">"))
    return nullptr;
  return dyn_cast_if_present<DictionaryAttr>(
      parseAttribute(("{" + fields + "}").str(), attribute.getContext()));
}

LogicalResult red::importStableHloScatter(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 3, 3);
  if (failed(operands))
    return failure();
  DictionaryAttr fields = parseFields(op->getAttr("scatter_dimension_numbers"));
  if (!fields)
    return expected(op, "`scatter_dimension_numbers`");
  // A field is left out if it is empty or 0.
  auto getNumber = [](Attribute number) {
    return number ? getConstantIntValue(number).value_or(kNone) : 0;
  };
  auto getList = [&](StringRef name) {
    auto list = fields.getAs<ArrayAttr>(name);
    return list ? llvm::map_to_vector(list, getNumber) : SmallVector<int64_t>();
  };
  Scatter scatter{(*operands)[0], (*operands)[1], (*operands)[2]};
  scatter.coordinateAxes = getList("scatter_dims_to_operand_dims");

  // The axes of the updates that make up no window run through the indices.
  SmallVector<int64_t> window = getList("update_window_dims");
  for (int64_t axis : llvm::seq(scatter.updates.getType().getRank()))
    if (!llvm::is_contained(window, axis))
      scatter.indexAxes.push_back(axis);
  size_t listing = getNumber(fields.get("index_vector_dim"));
  if (listing <= scatter.indexAxes.size() &&
      static_cast<int64_t>(listing) < scatter.indices.getType().getRank())
    scatter.indexAxes.insert(scatter.indexAxes.begin() + listing, kNone);

  DenseMap<int64_t, int64_t> batches;
  for (auto [ofTarget, ofIndices] :
       llvm::zip(getList("input_batching_dims"),
                 getList("scatter_indices_batching_dims")))
    if (static_cast<size_t>(ofIndices) < scatter.indexAxes.size())
      batches[ofTarget] = scatter.indexAxes[ofIndices];
  SmallVector<int64_t> inserted = getList("inserted_window_dims");
  ArrayRef<int64_t> waiting = window;
  for (int64_t axis : llvm::seq(scatter.target.getType().getRank())) {
    bool takesWindow = !batches.contains(axis) &&
                       !llvm::is_contained(inserted, axis) && !waiting.empty();
    scatter.windowAxes.push_back(takesWindow ? waiting.consume_front()
                                             : batches.lookup_or(axis, kNone));
  }
  return replaceWithMerge(op, scatter);
}
