// `red.sort`, `red.select` and the quantiles become a `red.generic` with a
// `red.order`. Its epilogue computes ranks, picks their elements, and
// interpolates. So the kernels know nothing of quantiles.

#include "Expand.h"
#include "Quantiles.h"
#include "red/Support/Evaluator.h"
#include "red/Transforms/Common/Assertions.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// The body of the op that one of those becomes.
class OrderedSlice {
public:
  OrderedSlice(const Slices &slices, Form form, bool isUnsigned,
               NanPolicy nan = NanPolicy::Ignore)
      : draft(slices.draft(form)), slices(slices),
        ignoresNan(nan == NanPolicy::Ignore) {
    Lanes element =
        wrap(draft.read(slices.input, slices.whole, /*isLate=*/false));
    order = OrderOp::create(
        draft.getBuilder(),
        element.cast<arith::ExtFOp>(getCombinerType(element.getType())),
        isUnsigned);
  }

  Lanes wrap(Value value) { return {draft.getBuilder(), value}; }
  /// How many elements have a rank.
  Lanes getCount() {
    return wrap(ignoresNan ? order.getNumbers() : order.getElements());
  }
  Lanes pick(Value rank, bool descends = false) {
    return wrap(PickOp::create(draft.getBuilder(), order.getTerm().getType(),
                               order.getNumbers(), rank, descends));
  }
  /// The rank or the quantile that the second operand has for this result.
  Lanes readWanted() {
    Value wanted = slices.op->getOperand(1);
    size_t axes = cast<ShapedType>(wanted.getType()).getRank();
    return wrap(draft.read(wanted,
                           Indices(ArrayRef(slices.result).take_front(axes)),
                           /*isLate=*/true));
  }
  /// `value`, or NaN if the slice has one that counts, or has fewer than
  /// `least` elements that do.
  Lanes orNan(Lanes value, int64_t least) {
    if (!value.isFloat())
      return value;
    Lanes numbers = wrap(order.getNumbers());
    Lanes needed = numbers.like(static_cast<double>(least));
    if (!ignoresNan)
      needed = plainMax(needed, getCount());
    Lanes nan = value.like(NAN);
    return select(numbers < needed, nan, value);
  }

  void replaceOp(Lanes value) {
    slices.writeResult(draft, value,
                       getElementTypeOrSelf(slices.op->getResult(0)));
    replaceRefined(slices.rewriter, slices.op, draft.build().getResults());
  }

  Draft draft;
  OrderOp order;

private:
  const Slices &slices;
  bool ignoresNan;
};
} // namespace

/// The space of an op with a list of ranks or quantiles, or with just one.
template <typename Op> static Slices sliceFor(RewriterBase &rewriter, Op op) {
  Slices slices(rewriter, op, op.getReducedAxes(), op.getKeepdim());
  SmallVector<OpFoldResult> wanted =
      tensor::getMixedSizes(rewriter, op.getLoc(), op->getOperand(1));
  if (wanted.empty())
    slices.extents.push_back(rewriter.getIndexAttr(1));
  else
    slices.addResultLoop(wanted.front(), 0);
  return slices;
}

/// Fails the call unless `isValid` holds of each element of the second operand
/// of `op`.
static void requireEach(RewriterBase &rewriter, Operation *op,
                        function_ref<Lanes(Draft &, Lanes)> isValid) {
  Value wanted = op->getOperand(1);
  size_t axes = cast<ShapedType>(wanted.getType()).getRank();
  Slices all(rewriter, op, llvm::SmallBitVector(axes, true), /*keepdim=*/false,
             wanted);
  Draft draft = all.draftReduction();
  Lanes holds =
      isValid(draft, {draft.getBuilder(),
                      draft.read(wanted, all.whole, /*isLate=*/false)});
  all.writeResult(draft, draft.combine(holds, Kind::All, holds.getType())[0]);
  ImplicitLocOpBuilder outside(op->getLoc(), op);
  assertOfData(outside, draft.build().getResult(0), RedBadRank);
}

void red::expandSelection(RewriterBase &rewriter, SortOp op) {
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/false);
  int64_t axis = slices.reducedDims.front();
  slices.addResultLoop(slices.extents[axis], axis);
  OrderedSlice slice(slices, Form::Select, op.getIsUnsigned());
  slice.replaceOp(slice.pick(nullptr, op.getDescending()));
}

void red::expandSelection(RewriterBase &rewriter, SelectOp op) {
  Slices slices = sliceFor(rewriter, op);
  ImplicitLocOpBuilder outside(op.getLoc(), op);
  Type wide = outside.getI64Type();
  Index elements = slices.countElements(outside);
  if (!op.getClamp()) {
    Value length = Lanes::index(outside, wide, 1, elements);
    requireEach(rewriter, op, [&](Draft &draft, Lanes given) {
      Lanes rank = given.cast<arith::ExtSIOp>(wide);
      Lanes fromEnd = plainMax(rank, ~rank);
      return fromEnd < Lanes(draft.getBuilder(), draft.capture(length));
    });
  } else if (!op.getType().getElementType().isFloat()) {
    assertOrFail(outside, elements != 0, RedBadRank);
  }

  OrderedSlice slice(slices, Form::Select, op.getIsUnsigned(), op.getNan());
  Lanes rank = slice.readWanted().cast<arith::ExtSIOp>(wide);
  Lanes zero = rank.like(0);
  Lanes all = slice.wrap(slice.order.getElements());
  Lanes fromEnd = plainMax(rank, zero - all) + slice.getCount();
  // A rank below the first number takes the last element, which is then a NaN.
  fromEnd = select(fromEnd < zero, all, fromEnd);
  slice.replaceOp(
      slice.orNan(slice.pick(select(rank < zero, fromEnd, rank)), 0));
}

static bool areKnownFractions(Value q) {
  auto known =
      dyn_cast_if_present<DenseFPElementsAttr>(Evaluator().evaluate(q));
  return known &&
         llvm::all_of(
             llvm::seq(known.isSplat() ? 1 : known.size()), [&](int64_t i) {
               double each = known.getValues<APFloat>()[i].convertToDouble();
               return each >= 0 && each <= 1;
             });
}

/// Replaces `op`. A slice needs at `least` so many elements that count.
template <typename Op>
static void finishQuantile(OrderedSlice &slice, RewriterBase &rewriter, Op op,
                           int64_t least) {
  if (!op.getClamp() && !areKnownFractions(op.getQ()))
    requireEach(rewriter, op, [](Draft &, Lanes q) {
      Lanes isNotBelow = q.like(0) <= q;
      return isNotBelow & (q <= q.like(1));
    });
  Type input = getElementTypeOrSelf(op.getInput());
  Type result = op.getType().getElementType();
  Type working = input.isFloat() && !input.isF64() && !result.isF64()
                     ? rewriter.getF32Type()
                     : rewriter.getF64Type();
  auto pick = [&](Lanes rank) {
    Lanes element = slice.pick(rank);
    if (!result.isFloat())
      return element;
    if (element.isFloat())
      return convertFloat(element, working);
    return op.getIsUnsigned() || input.isInteger(1)
               ? element.cast<arith::UIToFPOp>(working)
               : element.cast<arith::SIToFPOp>(working);
  };
  Lanes q = convertFloat(slice.readWanted(), rewriter.getF64Type());
  q = plainMax(q, q.like(0));
  q = plainMin(q, q.like(1));
  rewriter.setInsertionPoint(op);
  slice.replaceOp(slice.orNan(
      computeQuantile(op.getMethod(), q, slice.getCount(), pick), least));
}

void red::expandSelection(RewriterBase &rewriter, QuantileOp op) {
  Slices slices = sliceFor(rewriter, op);
  if (!op.getType().getElementType().isFloat()) {
    ImplicitLocOpBuilder outside(op.getLoc(), op);
    assertOrFail(outside, slices.countElements(outside) != 0, RedBadRank);
  }
  OrderedSlice slice(slices, Form::Select, op.getIsUnsigned(), op.getNan());
  finishQuantile(slice, rewriter, op, 1);
}

void red::expandSelection(RewriterBase &rewriter, WindowQuantileOp op) {
  WindowAttr window = op.getWindow();
  Slices slices(rewriter, op, op.getReducedAxes(), /*keepdim=*/true);
  slices.addWindowLoops(window);
  OrderedSlice slice(slices, Form::WindowSelect, op.getIsUnsigned(),
                     op.getNan());
  slice.order->setAttr(kWindowAttrName, window);
  finishQuantile(slice, rewriter, op,
                 std::max<int64_t>(window.getMinCount(), 1));
}
