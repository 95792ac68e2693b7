// Stand-ins for the dialects of front ends, so that MLIR can parse their text.
//
// A stand-in registers no op. It reads the custom syntax of the ops that
// `red-import` takes into unregistered ops, with the operands and attributes
// that the real ones have. Types and attributes stay opaque.

#include "Syntax.h"

#include "red/Registration.h"

#include "mlir/IR/DialectImplementation.h"
#include "mlir/IR/DialectRegistry.h"
#include "mlir/Transforms/InliningUtils.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::red;

namespace {
struct FrontEnd {
  StringLiteral dialect;
  StringLiteral recipe;
};
} // namespace

static constexpr StringLiteral kTorchRecipe =
    "lower it with torch-mlir to linalg-on-tensors, as docs/frameworks.md "
    "shows for PyTorch and for ONNX";
static constexpr StringLiteral kJaxRecipe =
    "lower it with red.jax.lower or stablehlo-legalize-to-linalg, as "
    "docs/frameworks.md shows for JAX";
static constexpr StringLiteral kOnnxRecipe =
    "import the model with torch-mlir, as docs/frameworks.md shows for ONNX";

static constexpr FrontEnd kFrontEnds[] = {
    {"torch", kTorchRecipe},     {"torch_c", kTorchRecipe},
    {"tm_tensor", kTorchRecipe}, {"stablehlo", kJaxRecipe},
    {"chlo", kJaxRecipe},        {"mhlo", kJaxRecipe},
    {"onnx", kOnnxRecipe}};

static const FrontEnd *findFrontEnd(OperationName name) {
  const FrontEnd *found = llvm::find_if(kFrontEnds, [&](const FrontEnd &each) {
    return each.dialect == name.getDialectNamespace();
  });
  return found == std::end(kFrontEnds) ? nullptr : found;
}

bool red::isOfFrontEnd(OperationName name) { return findFrontEnd(name); }

std::string red::adviseOn(OperationName name) {
  return ("expected an op that red can compile, found '" + name.getStringRef() +
          "'; " + findFrontEnd(name)->recipe)
      .str();
}

/// `%a, %b : f32, i64`, or nothing.
static ParseResult parseOperands(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::UnresolvedOperand> operands;
  SmallVector<Type> types;
  SMLoc at = parser.getCurrentLocation();
  return failure(parser.parseOperandList(operands) ||
                 (!operands.empty() && parser.parseColonTypeList(types)) ||
                 parser.resolveOperands(operands, types, at, state.operands));
}

/// An op whose results have the types of its operands.
static ParseResult parseIdentity(OpAsmParser &parser, OperationState &state) {
  if (parser.parseOptionalAttrDict(state.attributes) ||
      parseOperands(parser, state))
    return failure();
  llvm::append_range(state.types, ValueRange(state.operands).getTypes());
  return success();
}

/// Clauses such as `dimension(1)`, `ins(...)` and `outs(...)`, then a region if
/// there is one, and the types of the results.
static ParseResult parseTmTensor(OpAsmParser &parser, OperationState &state) {
  StringRef clause;
  while (clause != "outs") {
    if (parser.parseOptionalAttrDict(state.attributes) ||
        parser.parseKeyword(&clause) || parser.parseLParen())
      return failure();
    Attribute value;
    bool hasOperands = clause == "ins" || clause == "outs";
    if ((hasOperands
             ? parseOperands(parser, state)
             : parser.parseAttribute(value, clause, state.attributes)) ||
        parser.parseRParen())
      return failure();
  }
  std::unique_ptr<Region> region;
  OptionalParseResult parsed = parser.parseOptionalRegion(region);
  if (parsed.has_value() && failed(*parsed))
    return failure();
  if (region)
    state.addRegion(std::move(region));
  return failure(succeeded(parser.parseOptionalArrow()) &&
                 parser.parseTypeList(state.types));
}

/// `(%x = %start) : tensor<f32> cond {...} do {...}`
static ParseResult parseWhile(OpAsmParser &parser, OperationState &state) {
  SmallVector<OpAsmParser::Argument> carried;
  SmallVector<OpAsmParser::UnresolvedOperand> starts;
  SMLoc at = parser.getCurrentLocation();
  if (parser.parseAssignmentList(carried, starts) ||
      parser.parseOptionalColonTypeList(state.types) ||
      parser.resolveOperands(starts, state.types, at, state.operands))
    return failure();
  for (auto [argument, type] : llvm::zip_equal(carried, state.types))
    argument.type = type;
  return failure(parser.parseOptionalAttrDictWithKeyword(state.attributes) ||
                 parser.parseKeyword("cond") ||
                 parser.parseRegion(*state.addRegion(), carried) ||
                 parser.parseKeyword("do") ||
                 parser.parseRegion(*state.addRegion(), carried));
}

static ParseResult refuse(OpAsmParser &parser, OperationState &state) {
  return emitError(parser.getEncodedSourceLoc(parser.getNameLoc()),
                   adviseOn(state.name));
}

namespace {
struct AlwaysInlines final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;

  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
  bool isLegalToInline(Region *, Region *, bool, IRMapping &) const final {
    return true;
  }
};

class StandIn final : public Dialect {
public:
  StandIn(StringRef name, MLIRContext *context, TypeID id)
      : Dialect(name, context, id) {
    allowUnknownOperations();
    allowUnknownTypes();
    addInterfaces<AlwaysInlines>();
  }

  Attribute parseAttribute(DialectAsmParser &parser, Type type) const final {
    return OpaqueAttr::get(StringAttr::get(getContext(), getNamespace()),
                           parser.getFullSymbolSpec(),
                           type ? type : NoneType::get(getContext()));
  }

  std::optional<ParseOpHook> getParseOperationHook(StringRef op) const final {
    using Parse = ParseResult(OpAsmParser &, OperationState &);
    return *llvm::StringSwitch<Parse *>(op)
                .Cases({"tm_tensor.yield", "stablehlo.return"}, parseOperands)
                .Case("stablehlo.optimization_barrier", parseIdentity)
                .Case("stablehlo.while", parseWhile)
                .StartsWith("tm_tensor.", parseTmTensor)
                .Default(refuse);
  }
};
} // namespace

void red::registerFrontEnds(DialectRegistry &registry) {
  static SelfOwningTypeID ids[std::size(kFrontEnds)];
  for (auto [number, frontEnd] : llvm::enumerate(kFrontEnds)) {
    StringRef name = frontEnd.dialect;
    TypeID id = ids[number];
    if (!registry.getDialectAllocator(name))
      registry.insert(id, name, [=](MLIRContext *context) {
        return context->getOrLoadDialect(name, id, [=] {
          return std::make_unique<StandIn>(name, context, id);
        });
      });
  }
}
