#include "WrittenArguments.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace mlir::red;

static bool mayWrite(Operation *op, Value buffer) {
  // What is done with a bare address, or a stored buffer, cannot be seen.
  if (isa<memref::ExtractAlignedPointerAsIndexOp, UnrealizedConversionCastOp,
          memref::StoreOp>(op))
    return true;
  if (isMemoryEffectFree(op) || isa<memref::PrefetchOp>(op))
    return false;
  auto described = dyn_cast<MemoryEffectOpInterface>(op);
  if (!described)
    return true;
  SmallVector<MemoryEffects::EffectInstance> effects;
  described.getEffects(effects);
  return llvm::any_of(effects, [&](MemoryEffects::EffectInstance effect) {
    return isa<MemoryEffects::Write>(effect.getEffect()) &&
           (!effect.getValue() || effect.getValue() == buffer);
  });
}

void WrittenArguments::addAliases(ValueRange values) {
  for (Value value : values)
    if (isa<BaseMemRefType>(value.getType()))
      aliases.insert(value);
}

/// Adds the values that `use` passes its buffer on to. Returns whether the use
/// itself may write.
bool WrittenArguments::follow(OpOperand &use) {
  Operation *op = use.getOwner();
  unsigned number = use.getOperandNumber();
  if (auto tensor = dyn_cast<bufferization::ToTensorOp>(op))
    return tensor.getWritable();
  if (auto call = dyn_cast<func::CallOp>(op)) {
    auto callee = symbols.lookupNearestSymbolFrom<func::FuncOp>(
        call, call.getCalleeAttr());
    if (!callee.isExternal())
      aliases.insert(callee.getArgument(number));
    return callee.isExternal();
  }
  if (isa<func::ReturnOp>(op)) {
    for (Operation *caller : callers.getUsers(op->getParentOp()))
      if (isa<func::CallOp>(caller))
        aliases.insert(caller->getResult(number));
    return false;
  }
  if (auto branch = dyn_cast<BranchOpInterface>(op)) {
    if (auto target = branch.getSuccessorBlockArgument(number))
      aliases.insert(*target);
    return false;
  }
  if (auto control = dyn_cast<RegionBranchOpInterface>(
          op->hasTrait<OpTrait::IsTerminator>() ? op->getParentOp() : op)) {
    RegionBranchSuccessorMapping targets;
    control.getSuccessorOperandInputMapping(targets);
    addAliases(targets.lookup(&use));
    return false;
  }
  if (!hasEffect<MemoryEffects::Allocate>(op))
    addAliases(op->getResults());
  return mayWrite(op, use.get());
}

bool WrittenArguments::contains(func::FuncOp function, unsigned number) {
  // Bufferization leaves a tensor alone, unless this invites it.
  if (auto isWritable = function.getArgAttrOfType<BoolAttr>(
          number, bufferization::BufferizationDialect::kWritableAttrName);
      isWritable && isWritable.getValue())
    return true;
  aliases.clear();
  addAliases(function.getArgument(number));
  // The list grows on the way.
  for (size_t next = 0; next < aliases.size(); ++next)
    for (OpOperand &use : aliases[next].getUses())
      if (follow(use))
        return true;
  return false;
}
