// A host may link the real dialect of a front end.

#include "red/Passes.h"
#include "red/Registration.h"

#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Support/DebugStringHelper.h"
#include "gtest/gtest.h"

using namespace mlir;

namespace {
struct SortOp : Op<SortOp> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(SortOp)
  using Op::Op;
  static StringRef getOperationName() { return "tm_tensor.sort"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
};

struct YieldOp : Op<YieldOp, OpTrait::IsTerminator> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(YieldOp)
  using Op::Op;
  static StringRef getOperationName() { return "tm_tensor.yield"; }
  static ArrayRef<StringRef> getAttributeNames() { return {}; }
};

struct HostDialect : Dialect {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(HostDialect)
  explicit HostDialect(MLIRContext *context)
      : Dialect(getDialectNamespace(), context, TypeID::get<HostDialect>()) {
    addOperations<SortOp, YieldOp>();
  }
  static StringRef getDialectNamespace() { return "tm_tensor"; }
};
} // namespace

static constexpr StringLiteral kSource = R"(
func.func @f(%x: tensor<9xi32>) -> tensor<9xi32> {
  %y = "tm_tensor.sort"(%x) ({
  ^bb0(%a: i32, %b: i32):
    %stays = arith.cmpi sge, %a, %b : i32
    "tm_tensor.yield"(%stays) : (i1) -> ()
  }) {dimension = 0} : (tensor<9xi32>) -> tensor<9xi32>
  return %y : tensor<9xi32>
})";

static void expectImport(const DialectRegistry &registry) {
  MLIRContext context(registry);
  OwningOpRef<ModuleOp> module = parseSourceString<ModuleOp>(kSource, &context);
  ASSERT_TRUE(module);
  EXPECT_TRUE(OperationName("tm_tensor.sort", &context).isRegistered());
  PassManager passes(&context);
  passes.addPass(red::createRedImport());
  ASSERT_TRUE(succeeded(passes.run(*module)));
  EXPECT_TRUE(StringRef(debugString(*module->getOperation()))
                  .contains("red.argsort %arg0 axis = 0 descending"));
}

TEST(FrontEnd, TheRealDialectMayComeAfterRed) {
  DialectRegistry registry;
  red::registerAll(registry);
  registry.insert<HostDialect>();
  expectImport(registry);
}

TEST(FrontEnd, AStandInLeavesTheRealDialectAlone) {
  DialectRegistry registry;
  registry.insert<HostDialect>();
  red::registerAll(registry);
  red::registerFrontEnds(registry);
  expectImport(registry);
}
