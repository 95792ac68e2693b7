// The source of a JIT function, after fusion and before it has seen any array.

#ifndef RED_LIB_JIT_FUSEDFUNCTION_H
#define RED_LIB_JIT_FUSEDFUNCTION_H

#include "Driver/Compile.h"
#include "Driver/Session.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::red {

enum class FunctionForm : uint8_t {
  /// It takes whole arrays; see red-c/Jit.h.
  OfArrays,
  /// It says what becomes of one slice; see red-c/Reducer.h.
  OfSlice,
};

/// The arrays of a call: the arguments, and then the results.
using Arrays = ArrayRef<const RedArray *>;

inline ArrayRef<int64_t> getShape(const RedArray &array) {
  return {array.shape, static_cast<size_t>(array.rank)};
}

struct FusedFunction {
  struct Operand {
    RedType type;
    /// Empty for a scalar.
    ArrayRef<int64_t> shape;
  };

  /// Reports errors to `session`.
  LogicalResult read(Session &session, FunctionForm form, StringRef source,
                     const CompileOptions &options);

  size_t countResults() const { return operands.size() - numArguments; }
  /// Checks array `number` of a call, which must have `shape`.
  llvm::Error check(size_t number, const RedArray &array,
                    ArrayRef<int64_t> shape, bool mustBeDense) const;

  /// The whole module as text, with each argument that is not dense taken as a
  /// strided memref.
  std::string specialize(Arrays arguments) const;

  OwningOpRef<ModuleOp> module;
  mutable func::FuncOp function;
  /// The arguments, and then the results.
  SmallVector<Operand> operands;
  size_t numArguments = 0;
};

} // namespace mlir::red

#endif // RED_LIB_JIT_FUSEDFUNCTION_H
