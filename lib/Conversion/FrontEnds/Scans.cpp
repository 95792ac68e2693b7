// `tm_tensor.scan` becomes `red.scan`, or a loop if its merge is no known kind.

#include "Conversion/LinalgToRed/Updates.h"
#include "Importers.h"
#include "Maps.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// An inclusive scan starts with its first element, and an exclusive one with
/// `start`. Each later result merges the one before it with one element.
class ScanImporter {
public:
  ScanImporter(Operation *op, Tensor input, Tensor start, int64_t axis,
               Block *merge, bool isInclusive)
      : builder(op->getLoc(), op), input(input), start(start), axis(axis),
        merge(merge), isInclusive(isInclusive),
        element(input.getType().getElementType()),
        shape(getShape(builder, input)), length(&builder, shape[axis]) {
    for (int64_t other : llvm::seq(input.getType().getRank()))
      if (other != axis)
        otherAxes.push_back(other);
  }

  Value scan() {
    std::optional<CombinerClauses> clauses = findKind();
    if (!clauses)
      return scanInLoop();
    Value scanned = ScanOp::create(
        builder, input.getType(), input, builder.getDenseI64ArrayAttr(axis),
        /*reverse=*/false, !isInclusive, clauses->kind, clauses->isUnsigned,
        clauses->nan, /*acc=*/nullptr);
    return isInclusive ? scanned : mergeEach({start, otherAxes}, scanned);
  }

  /// The op's second result: the last of `scanned`, if any merge has run.
  Value getTotal(Value scanned) {
    auto last = [&](ValueRange) -> Value {
      SmallVector<Value> point = getPoint(builder, otherAxes.size());
      point.insert(point.begin() + axis, (length - 1).get(builder));
      return tensor::ExtractOp::create(builder, scanned, point);
    };
    return computeIf(builder, length > 1, start, [&] {
      return createMap(builder, getShape(builder, start), element, {}, last);
    });
  }

private:
  std::optional<CombinerClauses> findKind() {
    std::optional<Accumulation> found =
        Accumulation::match(Payload(merge, merge->getArguments().front()), 0);
    // With any other term, the first element would not count as it stands.
    if (!found || !llvm::hasSingleElement(found->update.steps) ||
        !found->update.steps[0]->hasTrait<OpTrait::IsCommutative>() ||
        !llvm::equal(found->update.terms, merge->getArguments().drop_front()))
      return std::nullopt;
    CombinerClauses clauses = found->getClauses();
    if (!describe(clauses.kind).canScan() || clauses.nan == NanPolicy::Ignore)
      return std::nullopt;
    return clauses;
  }

  Value mergeEach(const MapInput &earlier, Value later) {
    return createMap(builder, getShape(builder, later), element,
                     {earlier, {later}},
                     [&](ValueRange x) { return copyBody(builder, merge, x); });
  }

  /// Nothing promises that the merge is associative, so it runs in order.
  Value scanInLoop() {
    Shape sizes = shape;
    sizes[axis] = builder.getIndexAttr(1);
    Shape ones(shape.size(), builder.getIndexAttr(1));
    auto getOffsets = [&](Index place) {
      Shape offsets(shape.size(), builder.getIndexAttr(0));
      offsets[axis] = place.getFolded(builder);
      return offsets;
    };
    auto read = [&](Value tensor, Index place) -> Value {
      return tensor::ExtractSliceOp::create(builder, tensor, getOffsets(place),
                                            sizes, ones);
    };
    Value first = isInclusive
                      ? input
                      : createMap(builder, shape, element, {{start, otherAxes}},
                                  [](ValueRange x) { return x[0]; });
    Value one = Index(1).get(builder);
    auto loop =
        scf::ForOp::create(builder, one, length.get(builder), one, first);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    Index place(&builder, loop.getInductionVar());
    Value results = loop.getRegionIterArg(0);
    Value earlier = read(results, place - 1);
    Value next =
        mergeEach({earlier}, read(input, isInclusive ? place : place - 1));
    scf::YieldOp::create(
        builder, tensor::InsertSliceOp::create(builder, next, results,
                                               getOffsets(place), sizes, ones)
                     .getResult());
    return loop.getResult(0);
  }

  ImplicitLocOpBuilder builder;
  Tensor input;
  Tensor start;
  int64_t axis;
  Block *merge;
  bool isInclusive;
  Type element;
  Shape shape;
  Index length;
  SmallVector<int64_t> otherAxes;
};
} // namespace

LogicalResult red::importTmTensorScan(Operation *op) {
  FailureOr<SmallVector<Tensor>> operands = getTensors(op, 3, 3);
  if (failed(operands))
    return failure();
  Tensor input = operands->front();
  Tensor start = operands->back();
  Type element = input.getType().getElementType();
  FailureOr<int64_t> axis = getDimension(op, input);
  FailureOr<Block *> merge = getScalarBody(op, {element, element}, element);
  if (failed(axis) || failed(merge))
    return failure();
  RankedTensorType slices =
      RankedTensorType::Builder(input.getType()).dropDim(*axis);
  auto inclusive = op->getAttrOfType<BoolAttr>("inclusive");
  if (!inclusive || op->getNumResults() != 2 ||
      !tensor::CastOp::areCastCompatible(slices, start.getType()))
    return expected(op, "`inclusive`, two results, and an accumulator with an "
                        "element for each slice");
  ScanImporter importer(op, input, start, *axis, *merge, inclusive.getValue());
  Value scanned = importer.scan();
  return replace(op, {scanned, op->getResult(1).use_empty()
                                   ? nullptr
                                   : importer.getTotal(scanned)});
}
