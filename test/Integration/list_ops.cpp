// Prints each `arith` and `math` op that MLIR has, and below it each signature
// on red's element types and `index` that its verifier accepts.

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Verifier.h"
#include "llvm/Support/InterleavedRange.h"

using namespace mlir;

static bool isValid(RegisteredOperationName name, TypeRange operands,
                    TypeRange results) {
  OpBuilder builder(name.getContext());
  Block block;
  OperationState state(builder.getUnknownLoc(), name);
  for (Type type : operands)
    state.addOperands(block.addArgument(type, state.location));
  state.addTypes(results);
  if (name.getStringRef().starts_with("arith.cmp"))
    state.addAttribute("predicate", builder.getI64IntegerAttr(0));
  return succeeded(verify(*OwningOpRef<Operation *>(Operation::create(state))));
}

/// Each list of up to `longest` types in which at most two differ.
static SmallVector<SmallVector<Type>> listSignatures(ArrayRef<Type> types,
                                                     size_t longest) {
  SmallVector<SmallVector<Type>> lists(1);
  for (size_t i = 0; lists[i].size() < longest; ++i)
    for (Type type : types) {
      SmallVector<Type> longer = lists[i];
      longer.push_back(type);
      if (DenseSet<Type>(llvm::from_range, longer).size() <= 2)
        lists.push_back(longer);
    }
  return lists;
}

int main() {
  MLIRContext context(MLIRContext::Threading::DISABLED);
  context.loadDialect<arith::ArithDialect, math::MathDialect>();
  context.printOpOnDiagnostic(false);
  context.getDiagEngine().registerHandler([](Diagnostic &) {});
  Builder builder(&context);
  SmallVector<Type> types{builder.getF16Type(), builder.getBF16Type(),
                          builder.getF32Type(), builder.getF64Type(),
                          builder.getIndexType()};
  for (unsigned bits : {1, 8, 16, 32, 64})
    types.push_back(builder.getIntegerType(bits));

  SmallVector<SmallVector<Type>> signatures = listSignatures(types, 4);
  for (RegisteredOperationName name : context.getRegisteredOperations()) {
    if (!isa<arith::ArithDialect, math::MathDialect>(name.getDialect()))
      continue;
    llvm::outs() << name << '\n';
    for (ArrayRef<Type> all : signatures)
      for (size_t results = 1; results <= 2 && results < all.size(); ++results)
        if (isValid(name, all.drop_back(results), all.take_back(results)))
          llvm::outs() << "  " << llvm::interleaved(all.drop_back(results), " ")
                       << " -> "
                       << llvm::interleaved(all.take_back(results), " ")
                       << '\n';
  }
}
