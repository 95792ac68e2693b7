// The prologue turns padding into a term that changes nothing, so that whole
// tiles load as vectors. The epilogue then corrects counts and positions.

#include "Padding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"

using namespace mlir;
using namespace mlir::red;

/// A larger mask is computed, so that code does not grow with extents.
static constexpr int64_t kLargestConstantMask = 4096;

namespace {
class Masker {
public:
  Masker(Draft &draft, ImplicitLocOpBuilder &outside, CombinerAttr combiner,
         Lanes isReal, ArrayRef<PaddedExtent> extents)
      : draft(draft), builder(draft.getBuilder()), outside(outside),
        combiner(combiner), isReal(isReal), extents(extents) {}

  SmallVector<Value> emit(Lanes term) {
    Kind kind = combiner.getKind();
    KindInfo info = combiner.getInfo();
    bool isSpread = info.merge == Merge::Moments;
    // No integer is neutral to these.
    if (!term.isFloat() && (isSpread || info.merge == Merge::LogAddExp))
      term = combiner.zeroExtends()
                 ? term.cast<arith::UIToFPOp>(combiner.getAcc())
                 : term.cast<arith::SIToFPOp>(combiner.getAcc());
    if (isSpread && !combiner.ignoresNan())
      return {spread(term)};
    if (info.finish == Finish::DivideByCount && !combiner.ignoresNan())
      return {mean(term)};

    Type result = combiner.getResult();
    SmallVector<Value> results = combine(
        term, kind, combiner.findsPosition() ? builder.getI64Type() : result,
        combiner.getNan());
    if (combiner.findsPosition())
      results[0] =
          removePadding({builder, results[0]}).cast<arith::TruncIOp>(result);
    if (info.finish == Finish::AppendCount)
      results[1] = getNumber(builder.getF64Type(), countElements());
    return results;
  }

private:
  ValueRange combine(Lanes term, Kind kind, Type result, NanPolicy nan) {
    auto own = CombinerAttr::get(
        builder.getContext(), kind, term.getType(), combiner.getAcc(), result,
        combiner.getIsUnsigned() && !term.isFloat(), nan, combiner.getTie(),
        combiner.getCorrection(), combiner.getWithElement(), false);
    Lanes neutral =
        Lanes::constant(builder, own.getNeutralElement(term.getType()), 1);
    return CombineOp::create(builder, select(isReal, term, neutral), own)
        .getResults();
  }

  Lanes getNumber(Type type, Index number) {
    return {builder, draft.capture(Lanes::index(outside, type, 1, number))};
  }

  Index countElements() {
    Index elements = 1;
    for (const PaddedExtent &extent : extents)
      elements = elements * extent.real;
    return elements;
  }

  /// Padding counts as an ignored NaN, so real ones are looked for apart.
  Value spread(Lanes term) {
    Lanes result(builder, combine(term, combiner.getKind(),
                                  combiner.getResult(), NanPolicy::Ignore)[0]);
    Lanes hasNan(builder, draft.combine(isReal & ~isNumber(term), Kind::Any,
                                        builder.getI1Type())[0]);
    return select(hasNan, result.like(std::nan("")), result);
  }

  /// The kind with the same terms, which only adds them up.
  Kind getTotalKind() {
    return listKinds([&](const KindInfo &other) {
             return other.term == combiner.getInfo().term &&
                    other.merge == Merge::Add &&
                    other.finish == Finish::Nothing;
           })
        .front();
  }

  Value mean(Lanes term) {
    Type acc = combiner.getAcc();
    Lanes total(builder,
                combine(term, getTotalKind(), acc, NanPolicy::Propagate)[0]);
    Index elements = countElements();
    if (!total.isFloat()) {
      Lanes divisor = getNumber(acc, max(elements, 1));
      return (combiner.zeroExtends() ? total.apply<arith::DivUIOp>(divisor)
                                     : total.apply<arith::DivSIOp>(divisor))
          .cast<arith::TruncIOp>(combiner.getResult());
    }
    Type wide = (elements <= 1 << 24).isTrue() ? acc : builder.getF64Type();
    return convertFloat(
        convertFloat(convertFloat(total, wide) / getNumber(wide, elements),
                     acc),
        combiner.getResult());
  }

  /// Padding wins only if all tie and the last is wanted. Each index is then
  /// the last of its padded extent, and becomes the last of its real one.
  Lanes removePadding(Lanes position) {
    Type type = position.getType();
    Lanes real = position.like(0);
    Index weight = 1;
    for (const PaddedExtent &extent : llvm::reverse(extents)) {
      Lanes index = position;
      if (&extent != &extents.front()) {
        Lanes padded = getNumber(type, max(extent.padded, 1));
        index = position.apply<arith::RemUIOp>(padded);
        position = position.apply<arith::DivUIOp>(padded);
      }
      real = real + plainMin(index, getNumber(type, extent.real - 1)) *
                        getNumber(type, weight);
      weight = weight * extent.real;
    }
    return real;
  }

  Draft &draft;
  ImplicitLocOpBuilder &builder;
  ImplicitLocOpBuilder &outside;
  CombinerAttr combiner;
  Lanes isReal;
  ArrayRef<PaddedExtent> extents;
};
} // namespace

SmallVector<Value> red::combineWithoutPadding(Draft &draft,
                                              ImplicitLocOpBuilder &outside,
                                              CombinerAttr combiner, Lanes term,
                                              Lanes isReal,
                                              ArrayRef<PaddedExtent> extents) {
  return Masker(draft, outside, combiner, isReal, extents).emit(term);
}

Value red::createPaddingMask(ImplicitLocOpBuilder &builder,
                             ArrayRef<OpFoldResult> sizes, size_t blockAxis,
                             size_t laneAxis, Index extent) {
  auto type = RankedTensorType::get(decomposeMixedValues(sizes).first,
                                    builder.getI8Type());
  auto isReal = [&](Index block, Index lane) {
    return block * type.getDimSize(laneAxis) + lane < extent;
  };
  if (type.hasStaticShape() && extent.getConstant() &&
      type.getNumElements() <= kLargestConstantMask) {
    SmallVector<int64_t> strides = computeSuffixProduct(type.getShape());
    auto bytes = llvm::map_to_vector(
        llvm::seq(type.getNumElements()), [&](int64_t number) {
          SmallVector<int64_t> indices = delinearize(number, strides);
          return static_cast<int8_t>(
              isReal(indices[blockAxis], indices[laneAxis]).isTrue());
        });
    return arith::ConstantOp::create(
        builder, DenseElementsAttr::get(type, ArrayRef(bytes)));
  }
  Value empty = tensor::EmptyOp::create(builder, sizes, builder.getI8Type());
  auto body = [&](OpBuilder &, Location, ValueRange) {
    auto getIndex = [&](size_t axis) {
      return Index(&builder, Value(linalg::IndexOp::create(builder, axis)));
    };
    Index block = getIndex(blockAxis);
    Lanes bit(builder, isReal(block, getIndex(laneAxis)).get(builder));
    linalg::YieldOp::create(
        builder, Value(bit.cast<arith::ExtUIOp>(builder.getI8Type())));
  };
  return linalg::GenericOp::create(
             builder, type, ValueRange(), empty,
             builder.getMultiDimIdentityMap(sizes.size()),
             SmallVector<utils::IteratorType>(sizes.size(),
                                              utils::IteratorType::parallel),
             body)
      .getResult(0);
}
