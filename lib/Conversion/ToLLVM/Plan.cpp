// The plan of an entry: the same function with all work on data taken out.

#include "Conversion/Common/CallingConvention.h"
#include "Steps.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Interfaces/ControlFlowInterfaces.h"

using namespace mlir;
using namespace mlir::red;

/// A core then only makes its checks, for which it needs no scalar.
static void onlyCheck(func::CallOp call, func::FuncOp core) {
  ImplicitLocOpBuilder builder(call.getLoc(), call);
  for (OpOperand &operand : call->getOpOperands())
    if (Type type = operand.get().getType(); type.isIntOrFloat())
      operand.set(Lanes::number(builder, type, 1, 0));
  auto threads =
      cast<BlockArgument>(findMarkedArgument(core, kThreadsAttrName));
  call->setOperand(threads.getArgNumber(), Index(kOnlyCheck).get(builder));
}

/// Replaces each comparison that a plan takes as true, and erases the loads and
/// the arithmetic that only it needed.
static void assumeTrue(func::FuncOp plan) {
  SetVector<Operation *> unneeded;
  for (auto test : collectOps<arith::CmpIOp>(plan))
    if (test->hasAttr(kTrueInPlanAttrName)) {
      ImplicitLocOpBuilder builder(test.getLoc(), test);
      test.replaceAllUsesWith(Condition(true).get(builder));
      unneeded.insert(test);
    }
  while (!unneeded.empty())
    if (Operation *op = unneeded.pop_back_val();
        op->use_empty() &&
        (isa<memref::LoadOp>(op) || isMemoryEffectFree(op))) {
      for (Value operand : op->getOperands())
        if (Operation *maker = operand.getDefiningOp())
          unneeded.insert(maker);
      op->erase();
    }
}

namespace {
class Stripper {
public:
  Stripper(func::FuncOp plan, SymbolTable &symbols, bool keepsChecks)
      : plan(plan), symbols(symbols), keepsChecks(keepsChecks) {}

  /// Fails if an allocation or an extent needs data.
  LogicalResult strip() {
    assumeTrue(plan);
    bool callsUsersCode = false;
    plan.walk([&](func::CallOp call) {
      func::FuncOp callee = getCallee(call);
      if (findMarkedArgument(callee, kThreadsAttrName))
        onlyCheck(call, callee);
      callsUsersCode |= !callee.isExternal() && !isBookkeeping(call);
    });
    bool needsData = false;
    plan.getBody().walk<WalkOrder::PostOrder, ReverseIterator>(
        [&](Operation *op) {
          bool isControl = op->hasTrait<OpTrait::IsTerminator>() ||
                           isa<RegionBranchOpInterface>(op);
          if (isOpTriviallyDead(op) ||
              (op->use_empty() && !isControl && !isBookkeeping(op)))
            op->erase();
        });
    plan.getBody().walk([&](Operation *op) {
      needsData |= !isa<RegionBranchOpInterface>(op) && !isBookkeeping(op) &&
                   !isMemoryEffectFree(op);
    });
    return failure(callsUsersCode || needsData);
  }

private:
  func::FuncOp getCallee(func::CallOp call) {
    return symbols.lookup<func::FuncOp>(call.getCallee());
  }

  /// Whether `op` is about memory or extents, and not about what is stored.
  bool isBookkeeping(Operation *op) {
    if (auto call = dyn_cast<func::CallOp>(op))
      return getCallee(call)->hasAttr(Emitter::kGeneratedAttrName) ||
             llvm::is_contained<StringRef>(
                 {kFailFunctionName, "redGetThreadCount", "redCallSetExtent",
                  "redCallGetResult"},
                 call.getCallee());
    if (isa<CheckOp>(op))
      return keepsChecks;
    if (auto load = dyn_cast<LLVM::LoadOp>(op)) {
      auto word = load.getAddr().getDefiningOp<LLVM::GEPOp>();
      return word && word.getBase() == plan.getArgument(0);
    }
    return isa<memref::AllocOp, memref::AllocaOp, memref::DeallocOp,
               gpu::AllocOp, gpu::DeallocOp>(op);
  }

  func::FuncOp plan;
  SymbolTable &symbols;
  bool keepsChecks;
};
} // namespace

func::FuncOp red::createPlan(func::FuncOp entry, SymbolTable &symbols) {
  // If a check of extents needs data, all are left to the call itself.
  for (bool keepsChecks : {true, false}) {
    func::FuncOp plan = entry.clone();
    plan.setName((entry.getName() + ".plan").str());
    symbols.insert(plan);
    if (succeeded(Stripper(plan, symbols, keepsChecks).strip()))
      return plan;
    symbols.erase(plan);
  }
  return nullptr;
}
