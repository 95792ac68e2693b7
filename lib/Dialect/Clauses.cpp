// The text form of the public ops: a kind, an operand and clauses in any order.

#include "red/Dialect/RedOps.h"

#include <charconv>

using namespace mlir;
using namespace mlir::red;

static constexpr StringLiteral kReduceClauses[] = {
    "axis", "keepdim", "unsigned", "acc", "nan", "correction"};
static constexpr StringLiteral kArgReduceClauses[] = {"axis", "keepdim",
                                                      "unsigned", "nan", "tie"};

/// The attribute that stores a clause. `unsigned` cannot name a C++ member.
static StringRef getAttrName(StringRef clause) {
  return clause == "unsigned" ? "is_unsigned" : clause;
}

template <typename Attr>
static Attribute parseKeywordAttr(OpAsmParser &parser, StringRef expected) {
  using Enum = decltype(Attr().getValue());
  SMLoc loc = parser.getCurrentLocation();
  StringRef word;
  (void)parser.parseOptionalKeyword(&word);
  if (std::optional<Enum> value = symbolizeEnum<Enum>(word))
    return Attr::get(parser.getContext(), *value);
  InFlightDiagnostic error = parser.emitError(loc, "expected ") << expected;
  if (!word.empty())
    error << ", found '" << word << "'";
  return {};
}

static Attribute parseAxes(OpAsmParser &parser) {
  SmallVector<int64_t> axes;
  auto parseAxis = [&]() -> ParseResult {
    SMLoc loc = parser.getCurrentLocation();
    APInt axis;
    if (parser.parseInteger(axis))
      return failure();
    if (!axis.isSignedIntN(64))
      return parser.emitError(loc, "expected an axis that fits in 64 bits");
    axes.push_back(axis.getSExtValue());
    return success();
  };
  if (failed(parser.parseOptionalLSquare())) {
    if (parseAxis())
      return {};
  } else if (failed(parser.parseOptionalRSquare())) {
    if (parser.parseCommaSeparatedList(parseAxis) || parser.parseRSquare())
      return {};
  }
  return parser.getBuilder().getDenseI64ArrayAttr(axes);
}

/// Takes `1` as well as `1.0`, which `parseFloat` does not.
static Attribute parseNumber(OpAsmParser &parser) {
  bool negative = succeeded(parser.parseOptionalMinus());
  APInt integer;
  double value = 0;
  OptionalParseResult wasInteger = parser.parseOptionalInteger(integer);
  if (wasInteger.has_value() ? *wasInteger : parser.parseFloat(value))
    return {};
  if (wasInteger.has_value())
    value = integer.signedRoundToDouble();
  return parser.getBuilder().getF64FloatAttr(negative ? -value : value);
}

static Attribute parseClauseValue(OpAsmParser &parser, StringRef clause) {
  if (clause == "keepdim" || clause == "unsigned")
    return parser.getBuilder().getUnitAttr();
  if (parser.parseEqual())
    return {};
  if (clause == "axis")
    return parseAxes(parser);
  if (clause == "nan")
    return parseKeywordAttr<NanPolicyAttr>(parser, "propagate or ignore");
  if (clause == "tie")
    return parseKeywordAttr<TieAttr>(parser, "first or last");
  if (clause == "correction")
    return parseNumber(parser);
  Type acc;
  return parser.parseType(acc) ? Attribute() : TypeAttr::get(acc);
}

static ParseResult parseReduction(OpAsmParser &parser, OperationState &state,
                                  StringRef kinds,
                                  ArrayRef<StringLiteral> clauses) {
  Attribute kind = parseKeywordAttr<KindAttr>(parser, kinds);
  OpAsmParser::UnresolvedOperand input;
  if (!kind || parser.parseOperand(input))
    return failure();
  state.addAttribute("kind", kind);

  SMLoc loc = parser.getCurrentLocation();
  for (StringRef clause; succeeded(parser.parseOptionalKeyword(&clause));
       loc = parser.getCurrentLocation()) {
    if (!llvm::is_contained(clauses, clause))
      return parser.emitError(loc, "expected one of the clauses ")
             << llvm::join(clauses, ", ") << "; found '" << clause << "'";
    if (state.attributes.get(getAttrName(clause)))
      return parser.emitError(loc, "expected `")
             << clause << "` once, found it again";
    Attribute value = parseClauseValue(parser, clause);
    if (!value)
      return failure();
    state.addAttribute(getAttrName(clause), value);
  }

  Type inputType;
  if (parser.parseOptionalAttrDict(state.attributes) ||
      state.name
          .verifyInherentAttrs(state.attributes,
                               [&] { return parser.emitError(loc); })
          .failed() ||
      parser.parseColonType(inputType) || parser.parseArrow() ||
      parser.parseType(state.types.emplace_back()))
    return failure();
  return parser.resolveOperand(input, inputType, state.operands);
}

/// The shortest text that parses back to `value`.
static void printNumber(OpAsmPrinter &printer, double value) {
  // Room for any double without an exponent, which would need a point.
  char text[400];
  char *end = std::to_chars(std::begin(text), std::end(text), value,
                            std::chars_format::fixed)
                  .ptr;
  printer << StringRef(text, end - text);
}

static void printClause(OpAsmPrinter &printer, StringRef clause,
                        Attribute value) {
  if (auto nan = dyn_cast<NanPolicyAttr>(value)) {
    if (nan.getValue() != NanPolicy::Propagate)
      printer << " nan = " << stringifyEnum(nan.getValue());
    return;
  }
  if (auto tie = dyn_cast<TieAttr>(value)) {
    if (tie.getValue() != Tie::First)
      printer << " tie = " << stringifyEnum(tie.getValue());
    return;
  }
  printer << ' ' << clause << (isa<UnitAttr>(value) ? "" : " = ");
  if (auto acc = dyn_cast<TypeAttr>(value))
    printer << acc.getValue();
  else if (auto number = dyn_cast<FloatAttr>(value))
    printNumber(printer, number.getValueAsDouble());
  else if (auto axes = dyn_cast<DenseI64ArrayAttr>(value)) {
    printer << (axes.size() == 1 ? "" : "[");
    llvm::interleaveComma(axes.asArrayRef(), printer);
    printer << (axes.size() == 1 ? "" : "]");
  }
}

static void printReduction(OpAsmPrinter &printer, Operation *op, Kind kind,
                           ArrayRef<StringLiteral> clauses) {
  printer << ' ' << stringifyKind(kind) << ' ' << op->getOperand(0);
  for (StringRef clause : clauses)
    if (Attribute value = op->getAttr(getAttrName(clause)))
      printClause(printer, clause, value);
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " : " << op->getOperand(0).getType() << " -> "
          << op->getResult(0).getType();
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseReduction(parser, result,
                        "sum, prod, min, max, mean, sum_sq, l1, l2, log_sum, "
                        "logsumexp, var, std, any or all",
                        kReduceClauses);
}

ParseResult ArgReduceOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseReduction(parser, result, "min or max", kArgReduceClauses);
}

void ReduceOp::print(OpAsmPrinter &p) {
  printReduction(p, *this, getKind(), kReduceClauses);
}

void ArgReduceOp::print(OpAsmPrinter &p) {
  printReduction(p, *this, getKind(), kArgReduceClauses);
}
