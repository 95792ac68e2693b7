#include "Gathers.h"

#include "Merger.h"
#include "red/Runtime/Entry.h"
#include "red/Support/Lanes.h"
#include "red/Transforms/Common/Assertions.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

static bool isSupported(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  return (tensor ? !tensor.getEncoding() : !isa<ShapedType>(type)) &&
         isSupportedElementType(getTypeInBody(type));
}

/// Whether a kernel can do what `inner`, an op in the body of a gather, does.
static bool suitsKernel(Operation &inner) {
  if (!llvm::all_of(inner.getOperandTypes(), isSupported) ||
      !llvm::all_of(inner.getResultTypes(), isSupported))
    return false;
  if (isa<tensor::DimOp>(inner))
    return getConstantIntValue(inner.getOperand(1)).has_value();
  return isa<cf::AssertOp, linalg::IndexOp, tensor::ExtractOp>(inner) ||
         ((isa<arith::ConstantOp>(inner) ||
           OpTrait::hasElementwiseMappableTraits(&inner)) &&
          isMemoryEffectFree(&inner) && !usesTensors(&inner));
}

/// Whether each point of `op` writes an element of `result`, and none is left.
static bool isWrittenWhole(linalg::GenericOp op, OpResult result) {
  AffineMap map = op.getIndexingMapMatchingResult(result);
  auto type = cast<ShapedType>(result.getType());
  for (auto [index, extent] : llvm::zip(map.getResults(), type.getShape()))
    if (index == 0 && extent != 1)
      return false;
  return map.dropZeroResults().isPermutation();
}

/// Whether `op` computes where it reads: in its body, or as a flip does, in the
/// map of an input.
static bool computesIndices(linalg::GenericOp op) {
  return !op.getBody()->getOps<tensor::ExtractOp>().empty() ||
         llvm::any_of(op.getDpsInputOperands(), [&](OpOperand *input) {
           return op.payloadUsesValueFromOperand(input) &&
                  llvm::any_of(op.getMatchingIndexingMap(input).getResults(),
                               llvm::IsaPred<AffineBinaryOpExpr>);
         });
}

static bool isGather(linalg::GenericOp op) {
  return op.hasPureTensorSemantics() && op.getNumReductionLoops() == 0 &&
         op.getNumLoops() <= red_abi::kMaxRank && computesIndices(op) &&
         llvm::all_of(
             op->getResults(),
             [&](OpResult each) { return isWrittenWhole(op, each); }) &&
         llvm::all_of(op.getIndexingMapsArray(), isLinear) &&
         llvm::all_of(op->getOperandTypes(), isSupported) &&
         llvm::all_of(op.getBody()->without_terminator(), suitsKernel);
}

/// The loops of `op` along which `values` of its body may change.
static llvm::SmallBitVector findLoops(linalg::GenericOp op, ValueRange values) {
  llvm::SmallBitVector loops(op.getNumLoops());
  SetVector<Value> needed(llvm::from_range, values);
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    if (value.getParentBlock() != op.getBody())
      continue;
    if (auto argument = dyn_cast<BlockArgument>(value)) {
      OpOperand *operand = op.getMatchingOpOperand(argument);
      loops |= ~getUnusedDimsBitVector({op.getMatchingIndexingMap(operand)});
      continue;
    }
    Operation *inner = value.getDefiningOp();
    if (auto counter = dyn_cast<linalg::IndexOp>(inner))
      loops.set(counter.getDim());
    needed.insert_range(inner->getOperands());
  }
  return loops;
}

namespace {
/// Copies values of the body of a gather into a draft with the same loops. Each
/// `index` becomes an `i64`.
class GatherDraft {
public:
  /// A map computes `result`. A reduction reduces all its loops.
  GatherDraft(RewriterBase &rewriter, linalg::GenericOp op, OpResult result,
              Form form, ArrayRef<OpFoldResult> extents)
      : draft(rewriter, op, form, extents,
              llvm::to_vector(llvm::seq<int64_t>(
                  form == Form::Map ? 0 : op.getNumLoops()))),
        op(op), written(op.getIndexingMapMatchingResult(result)),
        outside(op.getLoc(), op), extents(extents), isLate(form == Form::Map) {}

  Value import(Value value) {
    if (Value copy = known.lookupOrNull(value))
      return copy;
    if (value.getParentBlock() != op.getBody())
      known.map(value, capture(value));
    else if (auto argument = dyn_cast<BlockArgument>(value))
      known.map(value, read(op.getMatchingOpOperand(argument)));
    else
      known.map(value.getDefiningOp()->getResults(),
                copy(value.getDefiningOp()));
    return known.lookup(value);
  }

  /// The indices of the result, in terms of the loops.
  Indices getWritten() { return Indices(written.getResults()); }

  /// The extents of the result.
  SmallVector<OpFoldResult> getShape() {
    return llvm::map_to_vector(
        written.getResults(), [&](AffineExpr index) -> OpFoldResult {
          auto loop = dyn_cast<AffineDimExpr>(index);
          return loop ? extents[loop.getPosition()] : outside.getIndexAttr(1);
        });
  }

  Draft draft;

private:
  Value capture(Value scalar) {
    if (scalar.getType().isIndex())
      scalar = outside.createOrFold<arith::IndexCastOp>(outside.getI64Type(),
                                                        scalar);
    return draft.capture(scalar);
  }

  Value read(OpOperand *operand) {
    if (op.isScalar(operand))
      return capture(operand->get());
    return draft.read(operand->get(),
                      Indices(op.getMatchingIndexingMap(operand).getResults()),
                      isLate);
  }

  template <typename Widen> Value resize(Operation *cast) {
    Lanes number(draft.getBuilder(), import(cast->getOperand(0)));
    Type type = getTypeInBody(cast->getResult(0).getType());
    return number.getBits() < type.getIntOrFloatBitWidth()
               ? number.cast<Widen>(type)
               : number.cast<arith::TruncIOp>(type);
  }

  SmallVector<Value> copy(Operation *inner) {
    Value special =
        TypeSwitch<Operation *, Value>(inner)
            .Case([&](tensor::ExtractOp extract) { return gather(extract); })
            .Case([&](linalg::IndexOp counter) {
              return draft.readPosition(counter.getDim());
            })
            .Case([&](arith::ConstantOp) {
              return capture(outside.clone(*inner)->getResult(0));
            })
            .Case([&](tensor::DimOp dim) {
              return capture(outside.createOrFold<tensor::DimOp>(
                  dim.getSource(), *dim.getConstantIndex()));
            })
            .Case([&](arith::IndexCastOp) {
              return resize<arith::ExtSIOp>(inner);
            })
            .Case([&](arith::IndexCastUIOp) {
              return resize<arith::ExtUIOp>(inner);
            })
            .Default(Value());
    if (special)
      return {special};
    for (Value operand : inner->getOperands())
      import(operand);
    IRMapping operands = known;
    Operation *own = draft.getBuilder().clone(*inner, operands);
    for (Value result : own->getResults())
      result.setType(getTypeInBody(result.getType()));
    return own->getResults();
  }

  /// Fails the call unless `axis` of `table` has an element at `highest`, or
  /// the gather has no points. Even a clamped index needs one element.
  void requireRoom(Value table, int64_t axis, Index highest) {
    Index extent(&outside, Extent(table, axis).get(outside));
    Condition holds = highest < extent;
    for (OpFoldResult loop : extents)
      holds = holds || Index(&outside, loop) == 0;
    if (holds.isTrue())
      return;
    std::string message = "expected an extent that is above each index along "
                          "axis " +
                          std::to_string(axis) + " of a gathered tensor, found";
    Value first = extent.get(outside);
    Value second = highest.get(outside);
    CheckOp::create(outside, holds.get(outside), first, second, message);
  }

  /// An index that is a loop's counter or a constant goes into the table's map.
  /// If all do, this is a plain read.
  Value gather(tensor::ExtractOp extract) {
    TypedValue<RankedTensorType> table = extract.getTensor();
    Indices indices;
    SmallVector<int64_t> axes;
    for (auto [axis, index] : llvm::enumerate(extract.getIndices())) {
      auto own = static_cast<int64_t>(axis);
      if (auto counter = index.getDefiningOp<linalg::IndexOp>();
          counter && counter->getParentOp() == op) {
        OpFoldResult loop = extents[counter.getDim()];
        indices.push_back(outside.getAffineDimExpr(counter.getDim()));
        if (!Extent(loop).equalsAt(Extent(table, own), op))
          requireRoom(table, own, Index(&outside, loop) - 1);
        continue;
      }
      int64_t fixed = getConstantIntValue(index).value_or(-1);
      if (fixed < 0 && table.getType().getDimSize(own) != 1)
        axes.push_back(own);
      fixed = std::max<int64_t>(fixed, 0);
      indices.push_back(outside.getAffineConstantExpr(fixed));
      requireRoom(table, own, fixed);
    }
    if (axes.empty())
      return draft.read(table, indices, isLate);
    Value standIn = readStandIn(table.getType().getElementType());
    auto computed = llvm::map_to_vector(
        axes, [&](int64_t axis) { return import(extract.getIndices()[axis]); });
    return GatherOp::create(draft.getBuilder(),
                            draft.read(table, indices, isLate), standIn,
                            computed, axes);
  }

  /// The strides of a dense tensor do not depend on its first extent, so with 0
  /// there it has those of the result, and no elements.
  Value readStandIn(Type element) {
    Value &tensor = standIns[element];
    SmallVector<OpFoldResult> shape = getShape();
    Indices indices = getWritten();
    if (shape.empty()) {
      shape.emplace_back();
      indices.push_back(outside.getAffineConstantExpr(0));
    }
    shape.front() = outside.getIndexAttr(0);
    if (!tensor)
      tensor = tensor::EmptyOp::create(outside, shape, element);
    return draft.read(tensor, indices, isLate);
  }

  linalg::GenericOp op;
  AffineMap written;
  /// Inserts before `op`.
  ImplicitLocOpBuilder outside;
  SmallVector<OpFoldResult> extents;
  bool isLate;
  IRMapping known;
  /// Gathers of one element type share theirs.
  DenseMap<Type, Value> standIns;
};
} // namespace

/// Moves the assertions of `op` ahead of it. One reduction finds for each
/// whether it holds at all points. Along a loop that no condition needs, such
/// as that over the columns of a table, it takes at most one step. Fails if
/// the conditions give that reduction nothing to read.
static LogicalResult hoistAssertions(RewriterBase &rewriter,
                                     linalg::GenericOp op,
                                     SmallVector<OpFoldResult> extents) {
  auto assertions = llvm::to_vector(op.getBody()->getOps<cf::AssertOp>());
  if (assertions.empty())
    return success();
  auto conditions = llvm::map_to_vector(
      assertions, [](cf::AssertOp each) -> Value { return each.getArg(); });
  llvm::SmallBitVector unneeded = ~findLoops(op, conditions);
  ImplicitLocOpBuilder outside(op.getLoc(), op);
  for (unsigned loop : unneeded.set_bits())
    extents[loop] = min(Index(&outside, extents[loop]), 1).getFolded(outside);

  GatherDraft check(rewriter, op, op->getOpResult(0), Form::Reduction, extents);
  Type flag = outside.getI1Type();
  for (Value condition : conditions)
    check.draft.write(
        check.draft.combine(check.import(condition), Kind::All, flag).front(),
        tensor::EmptyOp::create(outside, ArrayRef<int64_t>(), flag), {});
  if (!check.draft.readsInput())
    return failure();
  GenericOp reduction = check.draft.build();
  foldViews(rewriter, reduction);
  for (auto [assertion, holds] :
       llvm::zip_equal(assertions, reduction.getResults())) {
    assertion.getArgMutable().assign(
        tensor::ExtractOp::create(outside, holds, ValueRange()));
    assertion->setAttr(kIndexCheckAttrName, outside.getUnitAttr());
    rewriter.moveOpBefore(assertion, op);
  }
  return success();
}

static void mapGather(RewriterBase &rewriter, linalg::GenericOp op) {
  ImplicitLocOpBuilder outside(op.getLoc(), op);
  auto extents =
      llvm::map_to_vector(getLoopExtents(op), [&](const Extent &extent) {
        return extent.get(outside);
      });
  if (failed(hoistAssertions(rewriter, op, extents)))
    return;
  SmallVector<GenericOp> kernels;
  for (auto [result, yielded] : llvm::zip_equal(
           op->getResults(), op.getBody()->getTerminator()->getOperands())) {
    if (result.use_empty())
      continue;
    GatherDraft map(rewriter, op, result, Form::Map, extents);
    Value element = map.import(yielded);
    map.draft.write(element, getMapDestination(outside, result, map.getShape()),
                    map.getWritten());
    kernels.push_back(map.draft.build());
    rewriter.replaceAllUsesWith(result, kernels.back().getResult(0));
  }
  SmallVector<Value> operands = op->getOperands();
  rewriter.eraseOp(op);
  eraseIfUnread(rewriter, operands);
  for (GenericOp kernel : kernels)
    foldViews(rewriter, kernel);
}

void red::mapGathers(Operation *root) {
  IRRewriter rewriter(root->getContext());
  // In order, since each step may erase ops before it.
  for (linalg::GenericOp op : collectOps<linalg::GenericOp>(root))
    if (isGather(op) && isInHostFunction(op, root))
      mapGather(rewriter, op);
}
