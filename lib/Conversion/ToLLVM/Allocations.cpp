// What follows each allocation on the heap: a check, and a hint to the kernel.

#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/CallingConvention.h"
#include "Steps.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "red/Runtime/Entry.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

static void askForHugePages(Emitter &emitter, SymbolTable &symbols,
                            memref::AllocOp alloc, Index address) {
  constexpr int32_t kLinuxAdviseHugePages = 14;
  Type element = alloc.getType().getElementType();
  Type i32 = emitter.getI32Type();
  Type index = emitter.getIndexType();
  Operation *declared = symbols.lookup("madvise");
  auto function = dyn_cast_if_present<func::FuncOp>(declared);
  if (!element.isIntOrFloat() ||
      (declared &&
       (!function || function.getFunctionType() !=
                         emitter.getFunctionType({index, index, i32}, i32))))
    return;
  Index bytes =
      countDenseBytes(emitter, alloc.getType(), alloc.getMixedSizes());
  emitter.when(bytes >= red_abi::kFewestHugePageBytes, [&] {
    emitter.callExternal(
        "madvise", i32,
        {roundUp(address, red_abi::kLargestPage).get(emitter),
         (bytes - 2 * red_abi::kLargestPage).get(emitter),
         Lanes::number(emitter, i32, 1, kLinuxAdviseHugePages)});
  });
}

static void checkAllocation(memref::AllocOp alloc, SymbolTable &symbols) {
  Emitter emitter(alloc, symbols);
  Condition isHuge = isTooLarge(emitter, alloc.getMixedSizes());
  Condition isEmpty = false;
  for (OpFoldResult size : alloc.getMixedSizes())
    isEmpty = isEmpty || emitter.index(size) == 0;

  emitter.setInsertionPointAfter(alloc);
  Index address = emitter.index(
      memref::ExtractAlignedPointerAsIndexOp::create(emitter, alloc)
          .getResult());
  emitStatusCheck(emitter, select(isHuge || (address == 0 && !isEmpty),
                                  RedOutOfMemory, RedSuccess));
  // In an entry, the runtime allocates, and asks by itself.
  if (!symbols.getOp()->hasAttr(kExportedAttrName))
    askForHugePages(emitter, symbols, alloc, address);
}

void red::checkAllocations(ModuleOp module) {
  SymbolTable symbols(module);
  for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
    for (memref::AllocOp alloc : collectOps<memref::AllocOp>(function))
      checkAllocation(alloc, symbols);
}
