// The text form of the public ops: a kind, operands and clauses in any order.

#include "red/Dialect/RedOps.h"

#include "llvm/ADT/StringSwitch.h"

#include <charconv>

using namespace mlir;
using namespace mlir::red;

static constexpr StringLiteral kReduceClauses[] = {
    "axis", "keepdim", "unsigned", "acc", "nan", "correction"};
static constexpr StringLiteral kArgReduceClauses[] = {"axis", "keepdim",
                                                      "unsigned", "nan", "tie"};

static constexpr StringLiteral kSortClauses[] = {"axis", "descending",
                                                 "unsigned"};
static constexpr StringLiteral kTopKClauses[] = {"axis", "k", "unsigned"};
static constexpr StringLiteral kDynamicTopKClauses[] = {"axis", "unsigned"};

static constexpr StringLiteral kSoftmaxClauses[] = {"axis", "log", "masked"};
static constexpr StringLiteral kSoftmaxGradClauses[] = {"axis", "log"};
static constexpr StringLiteral kNormalizeClauses[] = {"axis", "eps"};
static constexpr StringLiteral kLossClauses[] = {"axis", "ignore"};

static constexpr StringLiteral kPartialClauses[] = {
    "axis", "keepdim", "k", "unsigned", "nan", "tie"};
static constexpr StringLiteral kMergeClauses[] = {"axis", "k", "unsigned",
                                                  "nan", "tie"};
static constexpr StringLiteral kFinishClauses[] = {
    "axis", "k", "unsigned", "nan", "tie", "correction", "quantized"};

static constexpr StringLiteral kReduceWithClauses[] = {
    "axis", "keepdim", "commutative", "identity"};

static constexpr StringLiteral kScanClauses[] = {
    "axis", "reverse", "exclusive", "unsigned", "acc", "nan"};
static constexpr StringLiteral kScanWithClauses[] = {"axis", "reverse",
                                                     "exclusive", "identity"};

static constexpr StringLiteral kWindowClauses[] = {
    "axis",       "size",      "stride",        "dilation", "before", "after",
    "ceil",       "min_count", "count_padding", "unsigned", "acc",    "nan",
    "correction", "tie"};
static constexpr StringLiteral kWindowWithClauses[] = {
    "axis",  "size", "stride",    "dilation", "before",
    "after", "ceil", "min_count", "identity"};

static constexpr StringLiteral kGroupClauses[] = {
    "axis", "partial", "unsigned", "acc", "nan", "correction", "tie"};

static constexpr StringLiteral kSelectClauses[] = {"axis", "keepdim",
                                                   "unsigned", "nan", "clamp"};
static constexpr StringLiteral kQuantileClauses[] = {
    "axis", "keepdim", "method", "unsigned", "nan", "clamp"};
static constexpr StringLiteral kWindowQuantileClauses[] = {
    "axis", "size",      "stride", "dilation", "before", "after",
    "ceil", "min_count", "method", "unsigned", "nan",    "clamp"};

/// For the number of an op's operands.
static constexpr int kAnyNumber = -1;

static StringRef spellValueKinds() {
  static const std::string kinds = spellKinds(
      [](const KindInfo &info) { return info.offeredBy == OfferedBy::Reduce; });
  return kinds;
}

static StringRef spellPublicKinds() {
  static const std::string kinds = spellKinds([](const KindInfo &info) {
    return info.offeredBy != OfferedBy::InternalOps;
  });
  return kinds;
}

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

static ParseResult parseInt64(OpAsmParser &parser, StringRef what,
                              int64_t &value) {
  SMLoc loc = parser.getCurrentLocation();
  APInt parsed;
  if (parser.parseInteger(parsed))
    return failure();
  if (!parsed.isSignedIntN(64))
    return parser.emitError(loc, "expected ")
           << what << " that fits in 64 bits";
  value = parsed.getSExtValue();
  return success();
}

/// One integer, or a list of them. `what` names one of them in a message.
static Attribute parseIntegers(OpAsmParser &parser, StringRef what) {
  SmallVector<int64_t> numbers;
  auto parseOne = [&] {
    return parseInt64(parser, what, numbers.emplace_back());
  };
  if (failed(parser.parseOptionalLSquare())) {
    if (parseOne())
      return {};
  } else if (failed(parser.parseOptionalRSquare())) {
    if (parser.parseCommaSeparatedList(parseOne) || parser.parseRSquare())
      return {};
  }
  return parser.getBuilder().getDenseI64ArrayAttr(numbers);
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
  if (clause == "axis")
    return parseIntegers(parser, "an axis");
  if (llvm::is_contained<StringRef>(
          {"size", "stride", "dilation", "before", "after"}, clause))
    return parseIntegers(parser, "a number");
  if (clause == "nan")
    return parseKeywordAttr<NanPolicyAttr>(parser, "propagate or ignore");
  if (ArrayAttr constants; clause == "identity")
    return parser.parseAttribute(constants) ? Attribute() : constants;
  if (clause == "tie")
    return parseKeywordAttr<TieAttr>(parser, "first or last");
  if (clause == "masked")
    return parseKeywordAttr<MaskedAttr>(parser, "nan or zero");
  if (clause == "method")
    return parseKeywordAttr<QuantileMethodAttr>(
        parser, "one of NumPy's methods for quantiles, such as linear");
  if (clause == "correction" || clause == "eps")
    return parseNumber(parser);
  StringRef what = StringSwitch<StringRef>(clause)
                       .Case("k", "a k")
                       .Case("ignore", "a label")
                       .Case("min_count", "a count")
                       .Default({});
  if (int64_t number = 0; !what.empty())
    return parseInt64(parser, what, number)
               ? Attribute()
               : parser.getBuilder().getI64IntegerAttr(number);
  Type type;
  return parser.parseType(type) ? Attribute() : TypeAttr::get(type);
}

/// Adds an attribute to `state`, or else gives `axes` a value.
static ParseResult parseClause(OpAsmParser &parser, StringRef clause,
                               OperationState &state,
                               SmallVectorImpl<Value> &axes) {
  Attribute value = parser.getBuilder().getUnitAttr();
  if (!llvm::is_contained<StringRef>(
          {"keepdim", "unsigned", "descending", "log", "commutative", "reverse",
           "exclusive", "ceil", "count_padding", "partial", "clamp"},
          clause)) {
    if (parser.parseEqual())
      return failure();
    OpAsmParser::UnresolvedOperand operand;
    Type type;
    if (OptionalParseResult wasOperand =
            clause == "axis" ? parser.parseOptionalOperand(operand)
                             : std::nullopt;
        wasOperand.has_value())
      return failure(*wasOperand || parser.parseColonType(type) ||
                     parser.resolveOperand(operand, type, axes));
    value = parseClauseValue(parser, clause);
  }
  if (value)
    state.addAttribute(getAttrName(clause), value);
  return failure(!value);
}

/// So that the op equals one without the clause. On a kind that takes none it
/// stays, for the verifier to refuse.
static void dropZeroCorrection(NamedAttrList &attributes) {
  auto correction =
      dyn_cast_if_present<FloatAttr>(attributes.get("correction"));
  if (correction && correction.getValue().isZero() &&
      describe(cast<KindAttr>(attributes.get("kind")).getValue()).merge ==
          Merge::Moments)
    attributes.erase("correction");
}

/// An op without `kinds` has no kind.
static ParseResult parsePublicOp(OpAsmParser &parser, OperationState &state,
                                 StringRef kinds,
                                 ArrayRef<StringLiteral> clauses,
                                 int numOperands = 1,
                                 bool takesAxesOperand = true) {
  if (!kinds.empty()) {
    Attribute kind = parseKeywordAttr<KindAttr>(parser, kinds);
    if (!kind)
      return failure();
    state.addAttribute("kind", kind);
  }
  SmallVector<OpAsmParser::UnresolvedOperand, 2> operands;
  if (parser.parseOperandList(operands, numOperands))
    return failure();

  SmallVector<Value, 1> axes;
  llvm::SmallDenseSet<StringRef> seen;
  SMLoc loc = parser.getCurrentLocation();
  for (StringRef clause; succeeded(parser.parseOptionalKeyword(&clause));
       loc = parser.getCurrentLocation()) {
    if (!llvm::is_contained(clauses, clause))
      return parser.emitError(loc, "expected one of the clauses ")
             << llvm::join(clauses, ", ") << "; found '" << clause << "'";
    if (!seen.insert(clause).second)
      return parser.emitError(loc, "expected `")
             << clause << "` once, found it again";
    if (parseClause(parser, clause, state, axes))
      return failure();
  }
  dropZeroCorrection(state.attributes);
  StringRef name = state.name.getStringRef();
  for (auto [op, clause] : {std::pair(TopKOp::getOperationName(), "k"),
                            {ReduceWithOp::getOperationName(), "identity"},
                            {WindowOp::getOperationName(), "size"},
                            {WindowQuantileOp::getOperationName(), "size"},
                            {WindowWithOp::getOperationName(), "size"},
                            {WindowWithOp::getOperationName(), "identity"}})
    if (name == op && !seen.contains(clause))
      return parser.emitError(loc, "expected the clause `") << clause << '`';
  if (!axes.empty() && !takesAxesOperand)
    return parser.emitError(parser.getNameLoc(),
                            "expected numbers as the axes, found an operand");

  SmallVector<Type, 2> types;
  if (parser.parseOptionalAttrDict(state.attributes) ||
      state.name
          .verifyInherentAttrs(state.attributes,
                               [&] { return parser.emitError(loc); })
          .failed() ||
      parser.parseColonTypeList(types) || parser.parseArrow() ||
      parser.parseTypeList(state.types) ||
      parser.resolveOperands(operands, types, loc, state.operands))
    return failure();
  state.addOperands(axes);
  return success();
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
  if (auto masked = dyn_cast<MaskedAttr>(value)) {
    if (masked.getValue() != Masked::Nan)
      printer << " masked = " << stringifyEnum(masked.getValue());
    return;
  }
  if (auto tie = dyn_cast<TieAttr>(value)) {
    if (tie.getValue() != Tie::First)
      printer << " tie = " << stringifyEnum(tie.getValue());
    return;
  }
  if (auto method = dyn_cast<QuantileMethodAttr>(value)) {
    if (method.getValue() != QuantileMethod::Linear)
      printer << " method = " << stringifyEnum(method.getValue());
    return;
  }
  printer << ' ' << clause << (isa<UnitAttr>(value) ? "" : " = ");
  if (auto type = dyn_cast<TypeAttr>(value))
    printer << type.getValue();
  else if (auto number = dyn_cast<FloatAttr>(value))
    printNumber(printer, number.getValueAsDouble());
  else if (auto k = dyn_cast<IntegerAttr>(value))
    printer << k.getInt();
  else if (isa<ArrayAttr>(value))
    printer << value;
  else if (auto axes = dyn_cast<DenseI64ArrayAttr>(value)) {
    printer << (axes.size() == 1 ? "" : "[");
    llvm::interleaveComma(axes.asArrayRef(), printer);
    printer << (axes.size() == 1 ? "" : "]");
  }
}

static void printPublicOp(OpAsmPrinter &printer, Operation *op, Value axes,
                          ArrayRef<StringLiteral> clauses) {
  if (auto kind = dyn_cast_if_present<KindAttr>(
          op->getInherentAttr("kind").value_or(nullptr)))
    printer << ' ' << stringifyKind(kind.getValue());
  OperandRange operands = op->getOperands().drop_back(axes ? 1 : 0);
  printer << ' ' << operands;
  if (axes)
    printer << " axis = " << axes << " : " << axes.getType();
  for (StringRef clause : clauses)
    if (Attribute value = op->getAttr(getAttrName(clause)))
      printClause(printer, clause, value);
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
  printer << " : " << operands.getTypes() << " -> " << op->getResultTypes();
}

static ParseResult parseLayerOp(OpAsmParser &parser, OperationState &state,
                                ArrayRef<StringLiteral> clauses,
                                int numOperands) {
  return parsePublicOp(parser, state, "", clauses, numOperands,
                       /*takesAxesOperand=*/false);
}

static ParseResult parseStateOp(OpAsmParser &parser, OperationState &state,
                                ArrayRef<StringLiteral> clauses,
                                int numOperands) {
  return parsePublicOp(parser, state, spellPublicKinds(), clauses, numOperands,
                       /*takesAxesOperand=*/false);
}

static ParseResult parseNormOp(OpAsmParser &parser, OperationState &state,
                               int numOperands) {
  Attribute norm = parseKeywordAttr<NormAttr>(parser, "standard or rms");
  if (!norm)
    return failure();
  state.addAttribute("norm", norm);
  return parseLayerOp(parser, state, kNormalizeClauses, numOperands);
}

ParseResult ReduceOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result, spellValueKinds(), kReduceClauses);
}

void ReduceOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, getAxes(), kReduceClauses);
}

ParseResult ArgReduceOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result, "min or max", kArgReduceClauses);
}

void ArgReduceOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, getAxes(), kArgReduceClauses);
}

ParseResult ReduceGradOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result, spellValueKinds(), kReduceClauses,
                       /*numOperands=*/2);
}

void ReduceGradOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, getAxes(), kReduceClauses);
}

ParseResult ArgSortOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result, "", kSortClauses);
}

void ArgSortOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, getAxes(), kSortClauses);
}

ParseResult TopKOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result, "min or max", kTopKClauses);
}

void TopKOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, getAxes(), kTopKClauses);
}

ParseResult DynamicTopKOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result, "min or max", kDynamicTopKClauses,
                       /*numOperands=*/2, /*takesAxesOperand=*/false);
}

void DynamicTopKOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kDynamicTopKClauses);
}

ParseResult SoftmaxOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseLayerOp(parser, result, kSoftmaxClauses, /*numOperands=*/1);
}

void SoftmaxOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kSoftmaxClauses);
}

ParseResult SoftmaxGradOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseLayerOp(parser, result, kSoftmaxGradClauses, /*numOperands=*/2);
}

void SoftmaxGradOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kSoftmaxGradClauses);
}

ParseResult NormalizeOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseNormOp(parser, result, /*numOperands=*/1);
}

void NormalizeOp::print(OpAsmPrinter &p) {
  p << ' ' << stringifyEnum(getNorm());
  printPublicOp(p, *this, nullptr, kNormalizeClauses);
}

ParseResult NormalizeGradOp::parse(OpAsmParser &parser,
                                   OperationState &result) {
  return parseNormOp(parser, result, /*numOperands=*/2);
}

void NormalizeGradOp::print(OpAsmPrinter &p) {
  p << ' ' << stringifyEnum(getNorm());
  printPublicOp(p, *this, nullptr, kNormalizeClauses);
}

ParseResult CrossEntropyOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseLayerOp(parser, result, kLossClauses, /*numOperands=*/2);
}

void CrossEntropyOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kLossClauses);
}

ParseResult CrossEntropyGradOp::parse(OpAsmParser &parser,
                                      OperationState &result) {
  return parseLayerOp(parser, result, kLossClauses, /*numOperands=*/3);
}

void CrossEntropyGradOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kLossClauses);
}

ParseResult PartialOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseStateOp(parser, result, kPartialClauses, /*numOperands=*/1);
}

void PartialOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kPartialClauses);
}

ParseResult MergeOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseStateOp(parser, result, kMergeClauses, kAnyNumber);
}

void MergeOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kMergeClauses);
}

ParseResult FinishOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseStateOp(parser, result, kFinishClauses, kAnyNumber);
}

void FinishOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kFinishClauses);
}

ParseResult ReduceWithOp::parse(OpAsmParser &parser, OperationState &result) {
  return failure(parseLayerOp(parser, result, kReduceWithClauses, kAnyNumber) ||
                 parser.parseRegion(*result.addRegion()));
}

void ReduceWithOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kReduceWithClauses);
  p << ' ';
  p.printRegion(getMerge());
}

ParseResult ScanOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result,
                       spellKinds(std::mem_fn(&KindInfo::canScan)),
                       kScanClauses, /*numOperands=*/1,
                       /*takesAxesOperand=*/false);
}

void ScanOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kScanClauses);
}

ParseResult ScanWithOp::parse(OpAsmParser &parser, OperationState &result) {
  return failure(parseLayerOp(parser, result, kScanWithClauses, kAnyNumber) ||
                 parser.parseRegion(*result.addRegion()));
}

void ScanWithOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kScanWithClauses);
  p << ' ';
  p.printRegion(getMerge());
}

ParseResult WindowOp::parse(OpAsmParser &parser, OperationState &result) {
  return parsePublicOp(parser, result, spellPublicKinds(), kWindowClauses,
                       /*numOperands=*/1, /*takesAxesOperand=*/false);
}

void WindowOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kWindowClauses);
}

ParseResult WindowWithOp::parse(OpAsmParser &parser, OperationState &result) {
  return failure(parseLayerOp(parser, result, kWindowWithClauses, kAnyNumber) ||
                 parser.parseRegion(*result.addRegion()));
}

void WindowWithOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kWindowWithClauses);
  p << ' ';
  p.printRegion(getMerge());
}

ParseResult GroupedOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseStateOp(parser, result, kGroupClauses, kAnyNumber);
}

void GroupedOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kGroupClauses);
}

ParseResult SegmentedOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseStateOp(parser, result, kGroupClauses, /*numOperands=*/2);
}

void SegmentedOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kGroupClauses);
}

ParseResult SortOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseLayerOp(parser, result, kSortClauses, /*numOperands=*/1);
}

void SortOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kSortClauses);
}

ParseResult SelectOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseLayerOp(parser, result, kSelectClauses, /*numOperands=*/2);
}

void SelectOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kSelectClauses);
}

ParseResult QuantileOp::parse(OpAsmParser &parser, OperationState &result) {
  return parseLayerOp(parser, result, kQuantileClauses, /*numOperands=*/2);
}

void QuantileOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kQuantileClauses);
}

ParseResult WindowQuantileOp::parse(OpAsmParser &parser,
                                    OperationState &result) {
  return parseLayerOp(parser, result, kWindowQuantileClauses,
                      /*numOperands=*/2);
}

void WindowQuantileOp::print(OpAsmPrinter &p) {
  printPublicOp(p, *this, nullptr, kWindowQuantileClauses);
}
