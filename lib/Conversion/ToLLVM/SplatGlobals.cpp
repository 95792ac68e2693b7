// A large global with one value would be written out in the object file. It is
// filled at its first use instead.

#include "Conversion/Common/Buffers.h"
#include "Steps.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

/// A function that fills `global`, and the `pthread_once_t` that guards it.
static std::pair<func::FuncOp, LLVM::GlobalOp>
createFiller(Emitter &emitter, memref::GlobalOp global, TypedAttr element) {
  func::FuncOp filler =
      emitter.createFunction((global.getName() + ".fill").str(), {}, {});
  emitter.define(filler, [&](ValueRange) {
    Value value = arith::ConstantOp::create(emitter, element);
    linalg::FillOp::create(emitter, value,
                           Value(memref::GetGlobalOp::create(
                               emitter, global.getType(), global.getName())));
    func::ReturnOp::create(emitter);
  });
  OpBuilder detached(emitter.getContext());
  auto guard = LLVM::GlobalOp::create(
      detached, global.getLoc(), detached.getI32Type(), /*isConstant=*/false,
      LLVM::Linkage::Private, (global.getName() + ".once").str(),
      detached.getI32IntegerAttr(0));
  emitter.addSymbol(guard);
  global.setConstant(false);
  global.setInitialValueAttr(detached.getUnitAttr());
  return {filler, guard};
}

void red::fillSplatGlobalsLazily(ModuleOp module) {
  SymbolTable symbols(module);
  DenseMap<Operation *, std::pair<func::FuncOp, LLVM::GlobalOp>> fillers;
  for (memref::GetGlobalOp use : collectOps<memref::GetGlobalOp>(module)) {
    auto global = symbols.lookup<memref::GlobalOp>(use.getName());
    Emitter emitter(use, symbols);
    // Code outside the module could read a public one before it is filled.
    if (auto splat = dyn_cast_if_present<SplatElementsAttr>(
            global.getInitialValueAttr());
        splat && global.isPrivate() &&
        splat.getElementType().isIntOrIndexOrFloat() &&
        splat.getNumElements() > kLargestStoredSplat)
      fillers[global] =
          createFiller(emitter, global, splat.getSplatValue<TypedAttr>());
    if (auto [filler, guard] = fillers.lookup(global); filler)
      emitter.callExternal(
          "pthread_once", emitter.getI32Type(),
          {LLVM::AddressOfOp::create(emitter, guard),
           func::ConstantOp::create(emitter, filler.getFunctionType(),
                                    filler.getName())});
  }
}
