// A small compiler that adopts `red` without changing its front end.
//
//   postfix x x mul sum sqrt
//
// prints an LLVM module whose `main` computes that on x = [1, 2, ..., 8]. The
// front end emits only upstream's ops; the pipeline raises and fuses them.

#include "red/Registration.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"

using namespace mlir;

template <typename Op>
static Value reduce(ImplicitLocOpBuilder &builder, Value input, float start) {
  auto type = RankedTensorType::get({}, builder.getF32Type());
  Value init =
      arith::ConstantOp::create(builder, DenseElementsAttr::get(type, start));
  return linalg::ReduceOp::create(
             builder, input, init, ArrayRef<int64_t>{0},
             [](OpBuilder &inner, Location loc, ValueRange pair) {
               Value next = Op::create(inner, loc, pair[0], pair[1]);
               linalg::YieldOp::create(inner, loc, next);
             })
      .getResult(0);
}

/// Returns the value of `words`, or null if they give no single number.
static Value emitWords(ImplicitLocOpBuilder &builder, ArrayRef<char *> words) {
  auto type = RankedTensorType::get(8, builder.getF32Type());
  Value x = arith::ConstantOp::create(
      builder,
      DenseElementsAttr::get(type, ArrayRef<float>{1, 2, 3, 4, 5, 6, 7, 8}));
  SmallVector<Value> stack;
  for (StringRef word : words) {
    if (word == "x") {
      stack.push_back(x);
      continue;
    }
    if (stack.empty())
      return nullptr;
    Value top = stack.pop_back_val();
    bool isPair = !stack.empty() && stack.back().getType() == top.getType();
    if (word == "sqrt")
      top = math::SqrtOp::create(builder, top);
    else if (word == "add" && isPair)
      top = arith::AddFOp::create(builder, stack.pop_back_val(), top);
    else if (word == "mul" && isPair)
      top = arith::MulFOp::create(builder, stack.pop_back_val(), top);
    else if (word == "sum" && top.getType() == type)
      top = reduce<arith::AddFOp>(builder, top, 0);
    else if (word == "max" && top.getType() == type)
      top = reduce<arith::MaximumFOp>(builder, top, -HUGE_VALF);
    else
      return nullptr;
    stack.push_back(top);
  }
  if (stack.size() != 1 || stack.back().getType() == type)
    return nullptr;
  return tensor::ExtractOp::create(builder, stack.back(), ValueRange());
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  red::registerAll(registry);
  MLIRContext context(registry);
  context.loadDialect<func::FuncDialect, linalg::LinalgDialect,
                      math::MathDialect, vector::VectorDialect>();

  ImplicitLocOpBuilder builder(UnknownLoc::get(&context), &context);
  OwningOpRef<ModuleOp> module(ModuleOp::create(builder));
  builder.setInsertionPointToStart(module->getBody());
  auto function =
      func::FuncOp::create(builder, "main", builder.getFunctionType({}, {}));
  builder.setInsertionPointToStart(function.addEntryBlock());
  Value result = emitWords(builder, ArrayRef(argv, argc).drop_front());
  if (!result) {
    llvm::errs() << "expected x, add, mul, sqrt, sum and max, in an order that "
                    "leaves one number\n";
    return EXIT_FAILURE;
  }
  vector::PrintOp::create(builder, result);
  func::ReturnOp::create(builder);

  PassManager passes(&context);
  if (failed(parsePassPipeline("red-to-cpu", passes)) ||
      failed(passes.run(*module)))
    return EXIT_FAILURE;
  module->print(llvm::outs());
  return EXIT_SUCCESS;
}
