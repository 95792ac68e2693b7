// Which of its arguments a function may write.

#ifndef RED_LIB_DRIVER_WRITTENARGUMENTS_H
#define RED_LIB_DRIVER_WRITTENARGUMENTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::red {

/// For a module as its author wrote it, before any lowering. An argument that
/// reaches code which cannot be seen counts as written.
class WrittenArguments {
public:
  explicit WrittenArguments(ModuleOp module) : callers(symbols, module) {}

  bool contains(func::FuncOp function, unsigned number);

private:
  bool follow(OpOperand &use);
  void addAliases(ValueRange values);

  SymbolTableCollection symbols;
  SymbolUserMap callers;
  /// The values that may share memory with the argument.
  SetVector<Value> aliases;
};

} // namespace mlir::red

#endif // RED_LIB_DRIVER_WRITTENARGUMENTS_H
