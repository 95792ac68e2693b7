// The attributes, and a combiner's type rules. Schedule/ checks the schedules.

#include "Constraints.h"

#include "mlir/Dialect/Quant/IR/QuantTypes.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

#include "red/Dialect/RedEnums.cpp.inc"

/// The end of a CPU schedule: `, versions = [...]`, `, tiles = <...>` or
/// nothing. A declarative format cannot tell two clauses apart that both start
/// with a comma.
static ParseResult parseVersionsOrTiles(AsmParser &parser,
                                        SmallVector<CpuVersionAttr> &versions,
                                        CpuTilesAttr &tiles) {
  if (failed(parser.parseOptionalComma()))
    return success();
  if (succeeded(parser.parseOptionalKeyword("tiles")))
    return failure(parser.parseEqual() ||
                   parser.parseCustomAttributeWithFallback(tiles));
  auto parseVersion = [&] {
    return parser.parseCustomAttributeWithFallback(versions.emplace_back());
  };
  return failure(parser.parseKeyword("versions") || parser.parseEqual() ||
                 parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                                parseVersion));
}

static void printVersionsOrTiles(AsmPrinter &printer,
                                 ArrayRef<CpuVersionAttr> versions,
                                 CpuTilesAttr tiles) {
  if (tiles) {
    printer << ", tiles = ";
    printer.printStrippedAttrOrType(tiles);
  } else if (!versions.empty()) {
    printer << ", versions = [";
    printer.printStrippedAttrOrType(versions);
    printer << "]";
  }
}

#define GET_ATTRDEF_CLASSES
#include "red/Dialect/RedAttrs.cpp.inc"

void RedDialect::registerAttributes() {
  addAttributes<
#define GET_ATTRDEF_LIST
#include "red/Dialect/RedAttrs.cpp.inc"
      >();
}

static unsigned bits(Type type) { return type.getIntOrFloatBitWidth(); }

/// The type of the terms that are merged.
static Type getTermType(const KindInfo &info, Type input) {
  return info.term == Term::IsNonzero ? IntegerType::get(input.getContext(), 1)
                                      : input;
}

Type red::getDefaultAccumulator(Kind kind, Type input, Type result) {
  Builder builder(input.getContext());
  // The verifier reports these.
  if (!input.isIntOrFloat() || !result.isIntOrFloat())
    return input;
  KindInfo info = describe(kind);
  if (info.result == ResultRule::Position)
    return input;
  if (info.result == ResultRule::Number)
    input = getTermType(info, input);
  if (input.isFloat() || result.isFloat()) {
    bool wide = input.isF64() || result.isF64() ||
                (input.isInteger() && bits(input) >= 32);
    return wide ? Type(builder.getF64Type()) : builder.getF32Type();
  }
  if (info.finish == Finish::DivideByCount)
    return builder.getI64Type();
  return bits(input) > bits(result) ? input : result;
}

LogicalResult red::verifyElementType(ErrorFn error, Type type, StringRef role) {
  if (isSupportedElementType(type))
    return success();
  if (isa<quant::QuantizedType>(type))
    return error() << "expected a plain " << role << " type, found " << type
                   << "; only min, max, sum and mean of a quantized input take "
                      "such types";
  if (type.isSignedInteger() || type.isUnsignedInteger())
    return error() << "expected a signless " << role << " type, found " << type
                   << "; integers are signed unless the op says `unsigned`";
  return error() << "expected the " << role << " type to be "
                 << spellElementTypes(isSupportedElementType, type.getContext())
                 << ", found " << type;
}

LogicalResult red::verifyPositionType(ErrorFn error, StringRef purpose,
                                      Type input, Type position) {
  if (position.isIndex() || (position.isInteger() && bits(position) >= 8))
    return success();
  return error() << "expected an i8, i16, i32, i64 or index result for "
                 << purpose << " of " << input << ", found " << position;
}

LogicalResult red::verifySignedness(ErrorFn error, Type input,
                                    bool isUnsigned) {
  if (isUnsigned && input.isFloat())
    return error() << "expected an integer input for `unsigned`, found "
                   << input;
  return success();
}

/// (C5) to (C7), and the types in (C10).
static LogicalResult verifyResultType(ErrorFn error, Kind kind, Type input,
                                      Type result) {
  KindInfo info = describe(kind);
  auto expect = [&](bool holds, StringRef what) -> LogicalResult {
    if (holds)
      return success();
    return error() << "expected " << what << " for " << stringifyKind(kind)
                   << " of " << input << ", found " << result;
  };
  bool losesFloats = getTermType(info, input).isFloat() && !result.isFloat();
  switch (info.result) {
  case ResultRule::Number:
    return losesFloats ? expect(false, "a float result")
                       : expect(!result.isInteger(1), "a result wider than i1");
  case ResultRule::Float:
    return expect(result.isFloat(), "a float result");
  case ResultRule::Widened:
    return losesFloats
               ? expect(false, "a float result")
               : expect(holdsEveryValue(result, input),
                        "a result that keeps or widens the input's type");
  case ResultRule::SameInteger:
    return expect(input.isInteger() && result == input,
                  "one integer type throughout");
  case ResultRule::Boolean:
    return expect(result.isInteger(1), "an i1 result");
  case ResultRule::Position:
    return verifyPositionType(error, stringifyKind(kind), input, result);
  }
  llvm_unreachable("every rule has a check");
}

LogicalResult red::verifyAccumulator(ErrorFn error, Kind kind, Type input,
                                     Type acc, Type result) {
  Type narrowest = getDefaultAccumulator(kind, input, result);
  if (acc.isFloat() == narrowest.isFloat() && holdsEveryValue(acc, narrowest))
    return success();
  return error() << "expected `acc` to be " << narrowest << " or a wider "
                 << (narrowest.isFloat() ? "float" : "integer") << ", found "
                 << acc;
}

LogicalResult CombinerAttr::verify(ErrorFn error, Kind kind, Type input,
                                   Type acc, Type result, bool isUnsigned,
                                   NanPolicy, Tie, FloatAttr correction,
                                   bool withElement, bool isPartial) {
  KindInfo info = describe(kind);
  bool isIndexPosition =
      result.isIndex() && info.result == ResultRule::Position;
  if (failed(verifyElementType(error, input, "input")) ||
      (!isIndexPosition &&
       failed(verifyElementType(error, result, "result"))) ||
      failed(verifyElementType(error, acc, "accumulator")) ||
      failed(verifyResultType(error, kind, input, result)))
    return failure();

  bool staysNarrow = info.isPlainArithmetic() && acc == input && acc == result;
  if (!staysNarrow &&
      failed(verifyAccumulator(error, kind, input, acc, result)))
    return failure();
  if (withElement && (info.finish != Finish::Locate ||
                      bits(input) < (input.isFloat() ? 32 : 8)))
    return error() << "expected argmin or argmax of f32, f64 or a wide integer "
                      "for `with_element`, found "
                   << stringifyKind(kind) << " of " << input;

  if (isPartial && (withElement || info.offeredBy == OfferedBy::InternalOps))
    return error() << "expected a public kind and no `with_element` for "
                      "`partial`, found "
                   << stringifyKind(kind);

  // (C9)
  if (failed(verifySignedness(error, input, isUnsigned)))
    return failure();
  if (correction && info.merge != Merge::Moments)
    return error() << "expected var or std for `correction`, found "
                   << stringifyKind(kind);
  if (correction && !correction.getValue().isFinite())
    return error() << "expected a finite `correction`, found "
                   << correction.getValueAsDouble();
  return success();
}

bool CombinerAttr::findsPosition() const {
  return getInfo().finish == Finish::Locate;
}

bool CombinerAttr::isExact() const {
  switch (getInfo().merge) {
  case Merge::Add:
  case Merge::Multiply:
  case Merge::LogAddExp:
  case Merge::Moments:
    return !getAcc().isFloat();
  case Merge::Min:
  case Merge::Max:
  case Merge::And:
  case Merge::Or:
  case Merge::Xor:
    return true;
  }
  llvm_unreachable("every merge has a case");
}

bool CombinerAttr::prefersLarger() const {
  return getInfo().merge == Merge::Max;
}

bool CombinerAttr::ignoresNan() const {
  return getNan() == NanPolicy::Ignore && getInput().isFloat();
}

bool CombinerAttr::zeroExtends() const {
  return getIsUnsigned() || getInput().isInteger(1);
}

double CombinerAttr::getCorrectionValue() const {
  return getCorrection() ? getCorrection().getValueAsDouble() : 0.0;
}

TypedAttr CombinerAttr::getNeutralElement(Type type) const {
  if (ignoresNan())
    return FloatAttr::get(type, std::numeric_limits<double>::quiet_NaN());
  return getIdentity(getInfo().merge, type, zeroExtends());
}

CombinerAttr CombinerAttr::withCombinerTypes() const {
  // A total is rounded to an 8-bit result from its accumulator, and so only
  // once.
  Type result =
      getResult().isFloat() && getCombinerType(getResult()) != getResult()
          ? getAcc()
          : getResult();
  return get(getContext(), getKind(), getCombinerType(getInput()),
             getCombinerType(getAcc()), getCombinerType(result),
             getIsUnsigned(), getNan(), getTie(), getCorrection(),
             getWithElement(), getPartial());
}

bool CombinerAttr::hasRangeField() const {
  return !isExact() && (getAcc().isF32() || getAcc().isF64());
}

SmallVector<Type, 2> CombinerAttr::getStateTypes() const {
  Type i64 = IntegerType::get(getContext(), 64);
  switch (getInfo().merge) {
  case Merge::Add:
  case Merge::Multiply:
    if (hasRangeField())
      return {i64, getAcc(), i64};
    return {i64, getAcc()};
  case Merge::LogAddExp:
    return {i64, getAcc(), getAcc(), getAcc()};
  case Merge::Moments:
    return {i64, getAcc(), getAcc(), getAcc(), i64};
  case Merge::Min:
  case Merge::Max:
    if (findsPosition())
      return {i64, getInput(), i64};
    [[fallthrough]];
  case Merge::And:
  case Merge::Or:
  case Merge::Xor:
    return {i64, getResult()};
  }
  llvm_unreachable("every merge has a state");
}

SmallVector<Type, 2> CombinerAttr::getResultTypes() const {
  if (getPartial())
    return getStateTypes();
  if (getInfo().finish == Finish::AppendCount)
    return {getResult(), Float64Type::get(getContext())};
  if (getWithElement())
    return {getResult(), getInput()};
  return {getResult()};
}
