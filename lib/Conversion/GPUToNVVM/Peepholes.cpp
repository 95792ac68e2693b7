// Rewrites that LLVM misses, each of which saves an instruction for each
// element or load.

#include "Steps.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/Matchers.h"
#include "red/Support/Emitter.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

/// A `bf16` is widened by a shift. For one half of a loaded word, that or a
/// mask is all that it takes, but LLVM would first move it to a register of its
/// own.
static void widenHalvesInWords(gpu::GPUModuleOp kernels) {
  for (LLVM::ShlOp shift : collectOps<LLVM::ShlOp>(kernels)) {
    auto extended = shift.getLhs().getDefiningOp<LLVM::ZExtOp>();
    auto half = extended
                    ? extended.getArg().getDefiningOp<LLVM::ExtractElementOp>()
                    : nullptr;
    APInt lane;
    if (!half || !shift.getType().isInteger(32) ||
        !half.getType().isInteger(16) ||
        getConstantIntValue(shift.getRhs()) != 16 ||
        !matchPattern(half.getPosition(), m_ConstantInt(&lane)) ||
        half.getVector().getType().getNumElements() % 2 != 0)
      continue;
    ImplicitLocOpBuilder builder(shift.getLoc(), shift);
    auto getNumber = [&](int64_t number) -> Value {
      return LLVM::ConstantOp::create(builder, shift.getType(), number);
    };
    Value words = LLVM::BitcastOp::create(
        builder,
        VectorType::get(half.getVector().getType().getNumElements() / 2,
                        shift.getType()),
        half.getVector());
    Value word = LLVM::ExtractElementOp::create(
        builder, words, getNumber(lane.getSExtValue() / 2));
    if (lane[0])
      shift.replaceAllUsesWith(
          Value(LLVM::AndOp::create(builder, word, getNumber(-0x10000))));
    else
      shift.replaceAllUsesWith(
          Value(LLVM::ShlOp::create(builder, word, shift.getRhs())));
    shift.erase();
  }
}

/// Splits the low 32 bits of `sum` into `terms` and a constant, which it gives.
static uint32_t splitSum(Value sum, SmallVectorImpl<Value> &terms) {
  if (std::optional<int64_t> constant = getConstantIntValue(sum))
    return static_cast<uint32_t>(*constant);
  Operation *op = sum.getDefiningOp();
  if (isa_and_present<LLVM::AddOp>(op)) {
    uint32_t first = splitSum(op->getOperand(0), terms);
    return first + splitSum(op->getOperand(1), terms);
  }
  if (isa_and_present<LLVM::SExtOp>(op) &&
      op->getOperand(0).getType().isInteger(32))
    return splitSum(op->getOperand(0), terms);
  terms.push_back(sum);
  return 0;
}

/// The positions of a thread's elements differ by constants. So in place of
/// `first + 5 == label`, `label - first == 5` needs one difference for them
/// all.
static void comparePositionsWithConstants(gpu::GPUModuleOp kernels) {
  for (LLVM::ICmpOp compare : collectOps<LLVM::ICmpOp>(kernels)) {
    auto position = compare.getLhs().getDefiningOp<LLVM::TruncOp>();
    if (compare.getPredicate() != LLVM::ICmpPredicate::eq || !position ||
        !position.getType().isInteger(32) ||
        !position.getArg().getDefiningOp<LLVM::SExtOp>())
      continue;
    ImplicitLocOpBuilder builder(compare.getLoc(), compare);
    SmallVector<Value> terms;
    uint32_t constant = splitSum(position.getArg(), terms);
    if (!llvm::all_of(terms,
                      [](Value term) { return term.getType().isInteger(32); }))
      continue;
    Value rest = compare.getRhs();
    for (Value term : terms)
      rest = LLVM::SubOp::create(builder, rest, term);
    compare->setOperands(
        {rest, LLVM::ConstantOp::create(builder, rest.getType(),
                                        static_cast<int32_t>(constant))});
  }
}

/// A load or a store can add a constant to its address. LLVM will not move one
/// out of a 32-bit index, whose sum might wrap; those of our kernels do not.
static void moveConstantsOutOfIndices(gpu::GPUModuleOp kernels) {
  for (LLVM::GEPOp address : collectOps<LLVM::GEPOp>(kernels)) {
    if (!address->getParentOp()->hasAttr(Emitter::kGeneratedAttrName) ||
        address.getIndices().size() != 1 ||
        address.getDynamicIndices().size() != 1)
      continue;
    auto sum = address.getDynamicIndices().front().getDefiningOp<LLVM::AddOp>();
    if (!sum || !sum.getType().isInteger(32) ||
        !getConstantIntValue(sum.getRhs()))
      continue;
    ImplicitLocOpBuilder builder(address.getLoc(), address);
    Value moved = address.getBase();
    for (Value term : sum.getOperands())
      moved = LLVM::GEPOp::create(builder, address.getType(),
                                  address.getElemType(), moved, term);
    address.replaceAllUsesWith(moved);
    address.erase();
  }
}

void red::saveInstructions(gpu::GPUModuleOp kernels) {
  widenHalvesInWords(kernels);
  moveConstantsOutOfIndices(kernels);
  comparePositionsWithConstants(kernels);
}
