#include "Inlining.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::red;

/// A module may grow to this many ops, or else by this factor.
static constexpr uint64_t kMostInlinedOps = 20'000;
static constexpr uint64_t kMostGrowth = 4;

namespace {
class InlinedSizes {
public:
  explicit InlinedSizes(ModuleOp module) : symbols(module) {}

  /// The ops of `function` once its calls are inlined. A recursive call adds
  /// none.
  uint64_t count(Operation *function) {
    if (auto [known, isNew] = sizes.try_emplace(function, 0); !isNew)
      return known->second;
    uint64_t size = 0;
    function->walk([&](Operation *op) {
      auto call = dyn_cast<func::CallOp>(op);
      Operation *callee = call ? symbols.lookup(call.getCallee()) : nullptr;
      size = llvm::SaturatingAdd(size, callee ? count(callee) : 1);
    });
    return sizes[function] = size;
  }

private:
  SymbolTable symbols;
  DenseMap<Operation *, uint64_t> sizes;
};
} // namespace

void red::addInlining(OpPassManager &passes, ModuleOp module) {
  uint64_t before = 0;
  bool hasCalls = false;
  module.walk([&](Operation *op) {
    ++before;
    hasCalls |= isa<func::CallOp>(op);
  });
  if (!hasCalls)
    return;

  // A private function is erased once it has been inlined everywhere.
  InlinedSizes sizes(module);
  uint64_t after = 0;
  for (auto function : module.getOps<func::FuncOp>()) {
    uint64_t size = sizes.count(function);
    after = function.isPublic() ? llvm::SaturatingAdd(after, size)
                                : std::max(after, size);
  }
  // By default the inliner canonicalizes, and some of those patterns change
  // what a program means.
  if (after <= std::max(kMostInlinedOps, kMostGrowth * before))
    passes.addPass(createInlinerPass({}, [](OpPassManager &) {}));
}
