// Upstream's conversion of `scf` and many of LLVM's passes take time that grows
// faster than the length of a function. So parts of a long one become functions
// that are never inlined, and equal parts, as in a model's layers, share one.

#include "Steps.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "red/Support/Emitter.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

/// A function with fewer linalg ops is quick to compile as it is.
static constexpr size_t kFewestOutlinedOps = 32;
/// Enough work that a call costs nothing beside it.
static constexpr int64_t kOpsPerPiece = 300;

/// With no loop, a function with this many calls spends its time in them.
static constexpr size_t kFewestCallsOfGlue = 16;

/// Keeps LLVM from inlining `function`, and from optimizing it if it only calls
/// others: scheduling the moves of thousands of arguments would take minutes.
static void keepApart(func::FuncOp function) {
  SmallVector<StringRef> attributes{"noinline"};
  if (collectOps<LoopLikeOpInterface>(function).empty() &&
      collectOps<func::CallOp>(function).size() >= kFewestCallsOfGlue)
    attributes.push_back("optnone");
  function->setAttr("passthrough",
                    Builder(function).getStrArrayAttr(attributes));
}

namespace {
class Outliner {
public:
  explicit Outliner(ModuleOp module) : symbols(module) {}

  /// Replaces `ops` by a call just before `next`.
  void outline(ArrayRef<Operation *> ops, Operation *next) {
    Emitter emitter(next, symbols);
    func::FuncOp function = emitter.createFunction("red.part", {}, {});
    // Its loops are the user's, which LLVM should optimize.
    function->removeAttr(Emitter::kGeneratedAttrName);
    SmallVector<Value> results;
    SmallVector<Value> captures = emitter.isolate(function.getBody(), [&] {
      Block *block = emitter.getInsertionBlock();
      for (Operation *op : ops)
        op->moveBefore(block, block->end());
      for (Operation *op : ops)
        for (Value result : op->getResults())
          if (llvm::any_of(result.getUsers(), [&](Operation *user) {
                return !block->findAncestorOpInBlock(*user);
              }))
            results.push_back(result);
      func::ReturnOp::create(emitter, results);
    });
    function.setFunctionType(emitter.getFunctionType(
        ValueRange(captures).getTypes(), ValueRange(results).getTypes()));

    keepApart(function);
    func::FuncOp shared = findEqual(function);
    auto call = func::CallOp::create(emitter, shared, captures);
    for (auto [inner, outer] : llvm::zip_equal(results, call.getResults()))
      inner.replaceUsesWithIf(outer, [&](OpOperand &use) {
        return !function->isAncestor(use.getOwner());
      });
    if (shared != function)
      symbols.erase(function);
  }

private:
  /// The first function with the body of `function`, which may be that itself.
  func::FuncOp findEqual(func::FuncOp function) {
    llvm::hash_code hash = mlir::hash_value(function.getFunctionType());
    function.getBody().walk([&](Operation *op) {
      hash = llvm::hash_combine(hash,
                                OperationEquivalence::computeHash(
                                    op, OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::ignoreHashValue,
                                    OperationEquivalence::IgnoreLocations));
    });
    SmallVector<func::FuncOp, 1> &similar = functions[hash];
    for (func::FuncOp other : similar)
      if (OperationEquivalence::isRegionEquivalentTo(
              &other.getBody(), &function.getBody(),
              OperationEquivalence::IgnoreLocations))
        return other;
    return similar.emplace_back(function);
  }

  SymbolTable symbols;
  DenseMap<llvm::hash_code, SmallVector<func::FuncOp, 1>> functions;
};
} // namespace

static SmallVector<func::FuncOp> listUsersFunctions(ModuleOp module) {
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(), [](func::FuncOp function) {
        return !function->hasAttr(Emitter::kGeneratedAttrName);
      });
}

/// Stack memory would end with the part, wherever in it it was allocated.
static bool canMove(Operation *op) {
  return !op->walk([](Operation *inner) {
              return isa<memref::AllocaOp, LLVM::AllocaOp>(inner)
                         ? WalkResult::interrupt()
                         : WalkResult::advance();
            }).wasInterrupted();
}

void red::shareRepeatedOps(ModuleOp module) {
  Outliner outliner(module);
  for (func::FuncOp function : listUsersFunctions(module)) {
    // Inside a loop, an op may be too small to pay for a call.
    auto ops = llvm::filter_to_vector(
        llvm::make_pointer_range(function.getOps()),
        llvm::IsaPred<linalg::LinalgOp, memref::AllocOp>);
    if (static_cast<size_t>(llvm::count_if(
            ops, llvm::IsaPred<linalg::LinalgOp>)) < kFewestOutlinedOps)
      continue;
    for (Operation *op : ops)
      if (canMove(op))
        outliner.outline(op, op->getNextNode());
  }
}

static int64_t countOps(Operation *op) {
  int64_t count = 0;
  op->walk([&](Operation *) { ++count; });
  return count;
}

static void split(Block &block, Outliner &outliner) {
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(block.without_terminator()));
  int64_t total = 0;
  for (Operation *op : ops)
    total += countOps(op);
  if (total < 4 * kOpsPerPiece)
    return;

  SmallVector<Operation *> piece;
  int64_t size = 0;
  for (Operation *op : ops) {
    // Those without operands stay ahead of the piece, so constants stay known.
    if (op->getNumOperands() == 0 && op->getNumRegions() == 0 &&
        (isMemoryEffectFree(op) || isa<memref::AllocaOp>(op)))
      continue;
    bool moves = canMove(op);
    if (size >= kOpsPerPiece || !moves) {
      if (size >= kOpsPerPiece / 10)
        outliner.outline(piece, op);
      piece.clear();
      size = 0;
    }
    if (moves) {
      piece.push_back(op);
      size += countOps(op);
    }
  }
  if (auto function = dyn_cast<func::FuncOp>(block.getParentOp());
      function && !function->hasAttr("passthrough"))
    keepApart(function);
}

void red::splitLongBlocks(ModuleOp module) {
  Outliner outliner(module);
  for (func::FuncOp function : listUsersFunctions(module)) {
    // Inner blocks come first, and then count as their few calls.
    SmallVector<Block *> blocks;
    function.walk([&](Block *block) { blocks.push_back(block); });
    for (Block *block : blocks)
      if (isa<func::FuncOp, scf::ForOp, scf::IfOp, scf::WhileOp, scf::ForallOp,
              scf::ParallelOp, scf::IndexSwitchOp, scf::ExecuteRegionOp>(
              block->getParentOp()))
        split(*block, outliner);
  }
}
