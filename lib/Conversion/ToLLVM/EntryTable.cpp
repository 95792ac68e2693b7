// The last step of exporting, in the LLVM dialect.

#include "Conversion/Common/Buffers.h"
#include "Steps.h"

using namespace mlir;
using namespace mlir::red;

static void redirect(SymbolTable &symbols, StringRef name, StringRef target) {
  auto function = symbols.lookup<LLVM::LLVMFuncOp>(name);
  if (function && function.isExternal())
    (void)symbols.rename(function, target);
}

void red::finishExports(ModuleOp module) {
  SymbolTable symbols(module);
  redirect(symbols, "malloc", "redCallAllocate");
  redirect(symbols, "free", "redCallFree");
  redirect(symbols, "redGpuAllocate", "redCallGpuAllocate");
  redirect(symbols, "redGpuFree", "redCallGpuFree");
  redirect(symbols, "redOpenClAllocate", "redCallOpenClAllocate");
  redirect(symbols, "redOpenClFree", "redCallOpenClFree");

  // The symbols that the fields of each RedEntry point to. Null stays null.
  constexpr size_t kFields = 4;
  SmallVector<StringAttr> fields;
  ImplicitLocOpBuilder builder(module.getLoc(), module.getContext());
  for (auto entry : llvm::to_vector(module.getOps<LLVM::LLVMFuncOp>())) {
    auto marks = cast_if_present<ArrayAttr>(entry->removeAttr(kEntryAttrName));
    if (!marks)
      continue;
    auto words = cast<DenseIntElementsAttr>(marks[1]);
    auto signature = LLVM::GlobalOp::create(
        builder, LLVM::LLVMArrayType::get(builder.getI64Type(), words.size()),
        /*isConstant=*/true, LLVM::Linkage::Private, "red.signature", words,
        /*alignment=*/8);
    fields.append({addBytes(symbols, entry.getLoc(), "red.name",
                            cast<StringAttr>(marks[0]).str() + '\0')
                       .getSymNameAttr(),
                   symbols.insert(signature), entry.getSymNameAttr(),
                   marks.size() > 2 ? cast<StringAttr>(marks[2]) : nullptr});
  }

  Type pointer = LLVM::LLVMPointerType::get(module.getContext());
  Type type = LLVM::LLVMArrayType::get(pointer, fields.size() + kFields);
  auto table = LLVM::GlobalOp::create(builder, type, /*isConstant=*/true,
                                      LLVM::Linkage::External, "redEntries",
                                      Attribute());
  symbols.insert(table);
  builder.createBlock(&table.getInitializerRegion());
  Value value = LLVM::ZeroOp::create(builder, type);
  for (auto [i, field] : llvm::enumerate(fields))
    if (field)
      value = LLVM::InsertValueOp::create(
          builder, value,
          LLVM::AddressOfOp::create(builder, pointer, field.getValue()),
          static_cast<int64_t>(i));
  LLVM::ReturnOp::create(builder, value);
}
