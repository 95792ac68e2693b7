#include "FusedFunction.h"

#include "Driver/Inlining.h"
#include "Runtime/ArrayCheck.h"
#include "Transforms/Prepare/Steps.h"
#include "red/Dialect/ElementTypes.h"
#include "red/Passes.h"
#include "red/Pipelines/Pipelines.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/DebugStringHelper.h"
#include "mlir/Transforms/Passes.h"
#include "mlir/Transforms/RegionUtils.h"

using namespace mlir;
using namespace mlir::red;
using ::red::ExpectedArray;

static LogicalResult fuse(ModuleOp module, FunctionForm form,
                          const CompileOptions &options) {
  PassManager passes(module.getContext());
  if (form == FunctionForm::OfSlice) {
    stripSignedness(module);
    passes.addPass(createRedStripQuantizedTypes());
    passes.addPass(createRedFuse());
  } else {
    module->setAttr(kAnyStridesAttrName, UnitAttr::get(module.getContext()));
    addInlining(passes, module);
    addFusion(passes, options.pipeline.raising, options.pipeline.fuse,
              Staging::On);
  }
  passes.addPass(createCSEPass());
  if (failed(passes.run(module)))
    return failure();
  // CSE leaves what only unused ops needed, such as the 2 of `x ** 2`. Such a
  // tensor would keep the function from being traced.
  IRRewriter rewriter(module.getContext());
  (void)runRegionDCE(rewriter, module->getRegions());
  return success();
}

LogicalResult FusedFunction::read(Session &session, FunctionForm form,
                                  StringRef source,
                                  const CompileOptions &options) {
  session.getContext()->loadDialect<bufferization::BufferizationDialect>();
  module = session.parse(source, options.sourceName);
  if (!module || failed(fuse(*module, form, options)))
    return failure();
  // A function of a slice has always been allowed to be private.
  auto functions = llvm::filter_to_vector(
      llvm::to_vector(module->getOps<func::FuncOp>()), [&](func::FuncOp each) {
        return !each.isExternal() &&
               (each.isPublic() || form == FunctionForm::OfSlice);
      });
  if (functions.size() != 1)
    return emitError(
               module->getLoc(),
               "expected one function that is public and has a body, found ")
           << functions.size();
  function = functions.front();
  numArguments = function.getNumArguments();

  for (Type type : llvm::concat<const Type>(function.getArgumentTypes(),
                                            function.getResultTypes())) {
    auto shaped = dyn_cast<ShapedType>(type);
    std::optional<RedType> element = toRedType(getElementTypeOrSelf(type));
    if (!element || (shaped && (!isa<RankedTensorType, MemRefType>(type) ||
                                shaped.getRank() > red_abi::kMaxRank)))
      return emitError(function.getLoc(),
                       "expected ranked tensors or scalars of an element type "
                       "that red takes, found ")
             << type;
    operands.push_back(
        {*element, shaped ? shaped.getShape() : ArrayRef<int64_t>()});
  }
  return success();
}

llvm::Error FusedFunction::check(size_t number, const RedArray &array,
                                 ArrayRef<int64_t> shape,
                                 bool mustBeDense) const {
  std::string mismatch = ::red::findMismatch(
      {operands[number].type, static_cast<int32_t>(shape.size()), shape.data(),
       mustBeDense ? ExpectedArray::Dense : ExpectedArray::AnyStrides},
      array);
  if (mismatch.empty())
    return llvm::Error::success();
  return createFailure(
      RedBadOperand, (number < numArguments
                          ? "argument " + std::to_string(number)
                          : "result " + std::to_string(number - numArguments)) +
                         ": " + mismatch);
}

/// Makes `argument` a memref, and the tensor that it was a view of that.
/// Strides of 0 and 1 are static, since they give better code.
static void takeStrided(BlockArgument argument, const RedArray &array) {
  auto tensor = cast<RankedTensorType>(argument.getType());
  auto strides = llvm::map_to_vector(
      ArrayRef(array.strides, array.rank), [](int64_t stride) {
        return stride == 0 || stride == 1 ? stride : ShapedType::kDynamic;
      });
  argument.setType(MemRefType::get(
      tensor.getShape(), tensor.getElementType(),
      StridedLayoutAttr::get(tensor.getContext(), /*offset=*/0, strides)));
  auto builder = OpBuilder::atBlockBegin(argument.getOwner());
  auto view = bufferization::ToTensorOp::create(
      builder, argument.getLoc(), tensor, argument, /*restrict=*/true);
  argument.replaceAllUsesExcept(view, view);
}

std::string FusedFunction::specialize(Arrays arguments) const {
  OwningOpRef<ModuleOp> copy = module.get().clone();
  // The function may call itself, so a caller of its own takes the memrefs.
  SymbolTable symbols(*copy);
  auto callee = symbols.lookup<func::FuncOp>(function.getName());
  callee.setPrivate();
  ImplicitLocOpBuilder builder(callee.getLoc(), callee.getContext());
  auto caller =
      func::FuncOp::create(builder, callee.getName(), callee.getFunctionType());
  symbols.insert(caller);
  Block *body = caller.addEntryBlock();
  builder.setInsertionPointToStart(body);
  func::ReturnOp::create(
      builder,
      func::CallOp::create(builder, callee, body->getArguments()).getResults());

  for (auto [argument, array] :
       llvm::zip_equal(body->getArguments(), arguments))
    if (isa<TensorType>(argument.getType()) &&
        !::red::findMismatch({array->type, array->rank, array->shape}, *array)
             .empty())
      takeStrided(argument, *array);
  caller.setFunctionType(builder.getFunctionType(body->getArgumentTypes(),
                                                 callee.getResultTypes()));
  return debugString(*copy->getOperation());
}
