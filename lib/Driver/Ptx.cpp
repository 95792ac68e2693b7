#include "Ptx.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

using namespace mlir;
using namespace mlir::red;

/// Of kernels, functions and variables. LLVM indents all that is inside them.
static llvm::StringSet<> findDefinedNames(StringRef ptx) {
  llvm::Regex definition(
      R"(^(\.visible |\.weak )?\.(entry|func|global|const|shared) +)"
      R"((\([^)]*\) *|\.[a-z0-9]+ +|[0-9]+ +)*([A-Za-z_$][A-Za-z0-9_$]*))");
  llvm::StringSet<> names;
  SmallVector<StringRef> groups;
  for (StringRef line : llvm::split(ptx, '\n'))
    if (line.starts_with(".") && definition.match(line, &groups))
      names.insert(groups.back());
  return names;
}

static bool isInName(char letter) {
  return llvm::isAlnum(letter) || StringRef("_$%.").contains(letter);
}

std::string red::joinPtx(ModuleOp module) {
  std::string joined;
  llvm::StringSet<> earlier;
  for (auto [number, global] :
       llvm::enumerate(module.getOps<LLVM::GlobalOp>())) {
    auto text = dyn_cast_if_present<StringAttr>(global.getValueOrNull());
    if (!text || !global.getName().ends_with(".ptx"))
      continue;
    StringRef ptx = text.getValue().rtrim('\0');
    // The header ends with this line, and is the same in each module.
    if (!joined.empty())
      ptx = ptx.split("\n.address_size").second.split('\n').second;

    // Each module has its own copy of what it uses of libdevice.
    llvm::StringSet<> own = findDefinedNames(ptx);
    while (!ptx.empty()) {
      StringRef word = ptx.take_while(isInName);
      joined += word;
      if (own.contains(word) && earlier.contains(word))
        joined += "$" + std::to_string(number);
      joined += ptx.substr(word.size(), 1);
      ptx = ptx.substr(word.size() + 1);
    }
    earlier.insert_range(own.keys());
  }
  return joined;
}
