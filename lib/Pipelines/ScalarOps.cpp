#include "ScalarOps.h"

#include "Conversion/LinalgToRed/Obstacles.h"
#include "red/Support/Emitter.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Iterators.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::red;

static constexpr const char *kTypeReason =
    "red does not take the element type of an operand or of its result";

/// For an op that only fills or copies `shaped`, which `red-map-moves` makes a
/// kernel of if it can.
static std::string explainMove(Value shaped) {
  return isSupportedElementType(getElementTypeOrSelf(shaped)) ? ""
                                                              : kTypeReason;
}

/// For an op on tensors that would be a map but for its types or its size.
static std::string explainUnmapped(Operation *op) {
  auto isSupported = [](Type type) {
    return !isa<ShapedType>(type) ||
           isSupportedElementType(getElementTypeOrSelf(type));
  };
  if (op->getNumResults() != 1)
    return "only an elementwise op with one result becomes a kernel";
  if (!llvm::all_of(op->getOperandTypes(), isSupported) ||
      !llvm::all_of(op->getResultTypes(), isSupported))
    return kTypeReason;
  auto result = cast<ShapedType>(op->getResult(0).getType());
  if (result.hasStaticShape() && result.getNumElements() <= 1)
    return "it has no more than one element";
  return "it is not an op of arith, math or linalg on plain, ranked tensors";
}

static std::string explainStructured(linalg::LinalgOp op) {
  if (isReduction(op))
    return "it was not raised: " + explainNotRaising(op);
  if (op->hasAttr(kRedoesSlicesAttrName))
    return "it runs the source's loop again for each slice whose position the "
           "kernel cannot know, such as one with a NaN";
  if (isa<linalg::FillOp>(op))
    return explainMove(op.getDpsInits().front());
  if (!op.hasPureTensorSemantics())
    return "an elementwise op becomes a kernel on tensors, not on memrefs";
  if (!isMemoryEffectFree(op))
    return "its body has side effects";
  for (Value yielded : op.getBlock()->getTerminator()->getOperands())
    if (std::string reason = explainObstacle(op, yielded); !reason.empty())
      return reason;
  if (llvm::none_of(op.getOpOperandsMatchingBBargs(), [&](OpOperand *operand) {
        return !op.isScalar(operand) && op.payloadUsesValueFromOperand(operand);
      }))
    return llvm::hasSingleElement(*op.getBlock())
               ? explainMove(op.getDpsInits().front())
               : "it only computes one value, and fills memory with it";
  for (OpOperand &operand : op->getOpOperands())
    if (AffineMap map = op.getMatchingIndexingMap(&operand);
        op.isDpsInit(&operand)
            ? !map.isPermutation()
            : !map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return "the indices of operand " +
             std::to_string(operand.getOperandNumber()) +
             " are not simply its loops";
  return explainUnmapped(op);
}

/// Whether `loop` itself, and not an op inside it, walks over elements.
static bool touchesElements(Operation *loop) {
  return loop
      ->walk<WalkOrder::PreOrder>([](Operation *op) {
        if (isa<tensor::ExtractOp, tensor::InsertOp, memref::LoadOp,
                memref::StoreOp, affine::AffineLoadOp, affine::AffineStoreOp>(
                op))
          return WalkResult::interrupt();
        return isa<linalg::LinalgOp, tensor::GenerateOp, tensor::PadOp>(op)
                   ? WalkResult::skip()
                   : WalkResult::advance();
      })
      .wasInterrupted();
}

/// Why `op` runs as scalar loops. Empty if it does not.
static std::string findReason(Operation *op) {
  if (auto structured = dyn_cast<linalg::LinalgOp>(op))
    return explainStructured(structured);
  if (auto pad = dyn_cast<tensor::PadOp>(op);
      pad && !pad.getConstantPaddingValue())
    return "it computes each element of its padding";
  if (isa<tensor::SplatOp, tensor::ConcatOp, tensor::PadOp>(op))
    return explainMove(op->getResult(0));
  if (isa<linalg::PackOp, linalg::UnPackOp>(op))
    return "it only moves data, and no kernel reads or writes that in place";
  if (isa<tensor::GenerateOp>(op))
    return "it finds each element from its indices, as a gather does";
  if (isa<LoopLikeOpInterface>(op) &&
      !op->getParentOfType<LoopLikeOpInterface>() && touchesElements(op))
    return "it is a loop over single elements, and only linalg ops are raised";
  if (OpTrait::hasElementwiseMappableTraits(op) && usesTensors(op))
    return explainUnmapped(op);
  return {};
}

void red::explainScalarOps(ModuleOp module) {
  for (auto function : module.getOps<func::FuncOp>()) {
    if (function->hasAttr(Emitter::kGeneratedAttrName))
      continue;
    function.getBody().walk<WalkOrder::PostOrder, ReverseIterator>(
        [](Operation *op) {
          if (isOpTriviallyDead(op))
            op->erase();
        });
    function.walk<WalkOrder::PreOrder>([](Operation *op) {
      if (std::string reason = findReason(op); !reason.empty())
        emitRemark(op->getLoc(), "'")
            << op->getName() << "' stays scalar, because " << reason;
      return isa<linalg::LinalgOp>(op) ? WalkResult::skip()
                                       : WalkResult::advance();
    });
  }
}
