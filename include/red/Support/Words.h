// Pieces of error messages.

#ifndef RED_SUPPORT_WORDS_H
#define RED_SUPPORT_WORDS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::red {

/// "a, b or c". There is at least one name.
inline std::string spellChoices(ArrayRef<StringRef> names) {
  return llvm::join(names.drop_back(), ", ") +
         (names.size() > 1 ? " or " : "") + names.back().str();
}

} // namespace mlir::red

#endif // RED_SUPPORT_WORDS_H
