#include "Arithmetic.h"

#include "red/Combiner/LaneWise.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Conversion/ComplexToStandard/ComplexToStandard.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"
#include "mlir/Transforms/DialectConversion.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

using namespace mlir;
using namespace mlir::red;

/// The first element type of an operand or a result for which `test` holds.
static Type findElementType(Operation *op, function_ref<bool(Type)> test) {
  for (TypeRange types :
       {TypeRange(op->getOperands()), TypeRange(op->getResults())})
    for (Type type : types)
      if (test(getElementTypeOrSelf(type)))
        return getElementTypeOrSelf(type);
  return nullptr;
}

/// Whether `type` is a float that neither LLVM nor red can compute on.
static bool isOnlyStored(Type type) {
  return type.isFloat() && !isSupportedElementType(type) &&
         (type.getIntOrFloatBitWidth() < 16 || type.isTF32());
}

static bool isArithmetic(Operation *op) {
  return isa_and_present<arith::ArithDialect, math::MathDialect>(
             op->getDialect()) &&
         !isa<arith::ConstantOp, arith::BitcastOp>(op);
}

/// The real part is in the low bits, as it is in memory.
static void expandBitcast(complex::BitcastOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  Value value = op.getOperand();
  if (auto source = dyn_cast<ComplexType>(value.getType())) {
    unsigned bits = source.getElementType().getIntOrFloatBitWidth();
    auto widen = [&](Value part) {
      return Lanes(builder, part)
          .bitcast()
          .cast<arith::ExtUIOp>(builder.getIntegerType(2 * bits));
    };
    Lanes low = widen(complex::ReOp::create(builder, value));
    value = low | (widen(complex::ImOp::create(builder, value)) << bits);
  }
  Lanes whole = Lanes(builder, value).bitcast();
  if (auto target = dyn_cast<ComplexType>(op.getType())) {
    unsigned bits = whole.getBits() / 2;
    auto narrow = [&](Lanes part) {
      return part.cast<arith::TruncIOp>(builder.getIntegerType(bits))
          .bitcast(target.getElementType());
    };
    Lanes real = narrow(whole);
    value =
        complex::CreateOp::create(builder, target, real, narrow(whole >> bits));
  } else {
    value = whole.bitcast(op.getType());
  }
  op.replaceAllUsesWith(value);
  op.erase();
}

static LogicalResult expandComplex(Operation *root) {
  for (complex::BitcastOp op : collectOps<complex::BitcastOp>(root))
    expandBitcast(op);
  auto ops =
      llvm::filter_to_vector(collectOps<Operation *>(root), [](Operation *op) {
        return isa_and_present<complex::ComplexDialect>(op->getDialect());
      });
  if (ops.empty())
    return success();
  RewritePatternSet patterns(root->getContext());
  populateComplexToStandardConversionPatterns(patterns);
  ConversionTarget target(*root->getContext());
  target.addLegalDialect<arith::ArithDialect, math::MathDialect>();
  target.addLegalOp<complex::ConstantOp, complex::CreateOp, complex::ImOp,
                    complex::ReOp>();
  // Upstream's folders take log(exp(z)) for z, and (a - b) + b for a.
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return applyPartialConversion(ops, target, std::move(patterns), config);
}

/// The casts of the microscaling formats are all that upstream can compute on
/// such floats.
static LogicalResult expandSmallFloats(Operation *root) {
  auto collect = [&] {
    return llvm::filter_to_vector(
        collectOps<Operation *>(root), [](Operation *op) {
          return isa<arith::ScalingExtFOp, arith::ScalingTruncFOp>(op) ||
                 (isArithmetic(op) && !isa<arith::SelectOp>(op) &&
                  findElementType(op, isOnlyStored));
        });
  };
  SmallVector<Operation *> ops = collect();
  if (ops.empty())
    return success();
  RewritePatternSet patterns(root->getContext());
  arith::populateExpandScalingExtTruncPatterns(patterns);
  arith::populateExpandF8E8M0Patterns(patterns);
  arith::populateExpandF4E2M1Patterns(patterns);
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().enableFolding(false).setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
  ops = collect();
  if (ops.empty())
    return success();
  return reportLimit(
      ops.front()->getLoc(),
      "arithmetic on f8E4M3FN, f8E5M2, f16, bf16, f32 or a wider float",
      "'" + ops.front()->getName().getStringRef() + "' on " +
          debugString(findElementType(ops.front(), isOnlyStored)));
}

/// `value` as a scalar or a vector of rank 1, with `index` as `i64`.
static Lanes toLanes(ImplicitLocOpBuilder &builder, Value value) {
  auto type = dyn_cast<VectorType>(value.getType());
  if (type && type.getNumElements() == 1)
    value = vector::ExtractOp::create(builder, value,
                                      SmallVector<int64_t>(type.getRank(), 0));
  else if (type && type.getRank() > 1)
    value = vector::ShapeCastOp::create(
        builder, getLanesType(type.getElementType(), type.getNumElements()),
        value);
  Lanes lanes(builder, value);
  return lanes.getElementType().isIndex()
             ? lanes.cast<arith::IndexCastOp>(builder.getI64Type())
             : lanes;
}

static Value fromLanes(Lanes lanes, Type type) {
  lanes = lanes.cast<arith::IndexCastOp>(getElementTypeOrSelf(type));
  if (lanes.getType() == type)
    return lanes;
  if (lanes.size() == 1)
    return vector::BroadcastOp::create(lanes.getBuilder(), type, lanes);
  return vector::ShapeCastOp::create(lanes.getBuilder(), type, lanes);
}

static void expandInPlace(Operation *op, const Instructions &instructions) {
  auto vector = dyn_cast<VectorType>(op->getResult(0).getType());
  // A `select` may also pick one of two memrefs.
  if (isa<TensorType, BaseMemRefType>(op->getResult(0).getType()) ||
      (vector && vector.isScalable()))
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  auto operands = llvm::map_to_vector<4>(op->getOperands(), [&](Value operand) {
    return toLanes(builder, operand);
  });
  Fields results =
      emitOnLanes(builder, op, operands, vector ? vector.getNumElements() : 1,
                  instructions);
  for (auto [old, own] : llvm::zip_equal(op->getResults(), results))
    old.replaceAllUsesWith(fromLanes(own, old.getType()));
  op->erase();
}

LogicalResult red::expandArithmetic(Operation *root,
                                    const Instructions &instructions,
                                    bool computesOnHalves) {
  if (failed(expandComplex(root)) || failed(expandSmallFloats(root)))
    return failure();
  // For these LLVM calls helpers that older C runtimes lack, and unrolls loops
  // as if the calls were free. Some CPUs' `bf16` conversion drops subnormals.
  auto isEmulated = [&](Type type) {
    return isNarrowFloat(type) &&
           !(type.isF16() && instructions.halfConversion && computesOnHalves);
  };
  for (Operation *op : collectOps<Operation *>(root))
    if (isArithmetic(op) && (lacksLowering(op) || isInlineFunction(op) ||
                             findElementType(op, isEmulated)))
      expandInPlace(op, instructions);
  // The conversion would leave these flags on ops that LLVM's tools then
  // refuse.
  root->walk([](Operation *op) {
    if (isa<arith::ExtFOp, arith::TruncFOp>(op))
      op->removeAttr("fastmath");
  });
  return success();
}
