// Upstream's alias analysis follows each value back through all loops and
// branches, on every query. This one gives up where it meets the first.

#include "Accesses.h"

#include "red/Dialect/RedOps.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

static bool isAllocated(Value root) {
  return isa_and_present<memref::AllocOp, memref::AllocaOp>(
      root.getDefiningOp());
}

/// Whether `root` existed before its function was called.
static bool comesFromOutside(Value root) {
  if (auto argument = dyn_cast<BlockArgument>(root))
    return argument.getOwner()->isEntryBlock() &&
           isa<func::FuncOp>(argument.getOwner()->getParentOp());
  return isa<memref::GetGlobalOp>(root.getDefiningOp());
}

bool red::mayAlias(Value a, Value b) {
  a = getRoot(a);
  b = getRoot(b);
  if (!isAllocated(a))
    std::swap(a, b);
  return a == b || !isAllocated(a) || !(isAllocated(b) || comesFromOutside(b));
}

bool red::mayConflict(Operation *a, Operation *b) {
  if (isa<cf::AssertOp, CheckOp>(a) || isa<cf::AssertOp, CheckOp>(b))
    return false;
  auto ofA = getEffectsRecursively(a);
  auto ofB = getEffectsRecursively(b);
  if (!ofA || !ofB)
    return true;
  using Effect = MemoryEffects::EffectInstance;
  auto conflict = [](const Effect &x, const Effect &y) {
    if (isa<MemoryEffects::Allocate>(x.getEffect()) ||
        isa<MemoryEffects::Allocate>(y.getEffect()) ||
        (isa<MemoryEffects::Read>(x.getEffect()) &&
         isa<MemoryEffects::Read>(y.getEffect())))
      return false;
    return !x.getValue() || !y.getValue() ||
           mayAlias(x.getValue(), y.getValue());
  };
  return llvm::any_of(*ofA, [&](const Effect &x) {
    return llvm::any_of(*ofB, [&](const Effect &y) { return conflict(x, y); });
  });
}
