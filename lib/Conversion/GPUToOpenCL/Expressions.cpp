#include "Expressions.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::red;
using llvm::formatv;

static StringRef getName(Operation *op) { return op->getName().stripDialect(); }

static Type getOperandType(Operation *op) {
  return getElementTypeOrSelf(op->getOperand(0));
}

static Type getResultType(Operation *op) {
  return getElementTypeOrSelf(op->getResult(0));
}

bool red::needsNativeDoubles(Operation *op) {
  bool lacksSoftForm = isa<arith::RemFOp>(op) ||
                       (isa_and_present<math::MathDialect>(op->getDialect()) &&
                        !isa<math::AbsFOp, math::CopySignOp>(op));
  return lacksSoftForm && getOperandType(op).isF64();
}

/// The smallest signed type of C that holds so many bits.
static std::string spellSigned(unsigned bits) {
  return bits <= 8    ? "char"
         : bits <= 16 ? "short"
         : bits <= 32 ? "int"
                      : "long";
}

static bool fillsType(unsigned bits) {
  return bits >= 8 && llvm::isPowerOf2_32(bits);
}

unsigned Expressions::getBits(Type type) const {
  return type.isIndex() ? indexBits : type.getIntOrFloatBitWidth();
}

std::string Expressions::spellType(Type type) const {
  if (!type.isIntOrIndexOrFloat() || getBits(type) > 64 || type.isTF32())
    return "";
  if (type.isF32() || (type.isF64() && hasNativeDoubles))
    return type.isF32() ? "float" : "double";
  return type.isInteger(1) ? "bool" : "u" + spellSigned(getBits(type));
}

static std::string spellBits(uint64_t bits, unsigned width) {
  constexpr uint64_t kLongestDecimal = 1'000'000'000;
  return (bits < kLongestDecimal ? std::to_string(bits)
                                 : "0x" + llvm::utohexstr(bits)) +
         (width > 32 ? "ul" : "u");
}

std::string Expressions::spellConstant(TypedAttr constant) const {
  Type type = constant.getType();
  unsigned width = getBits(type);
  if (auto integer = dyn_cast<IntegerAttr>(constant))
    return width == 1
               ? llvm::toStringRef(!integer.getValue().isZero()).str()
               : spellBits(integer.getValue().sextOrTrunc(width).getZExtValue(),
                           width);
  APFloat number = cast<FloatAttr>(constant).getValue();
  if (width < 32 || isSoft(type) || !number.isFinite())
    return fromBits(type,
                    spellBits(number.bitcastToAPInt().getZExtValue(), width));
  // So many digits give the same float back.
  std::string text;
  llvm::raw_string_ostream(text)
      << llvm::format(width == 32 ? "%.9g" : "%.17g", number.convertToDouble());
  text += StringRef(text).find_first_of(".e") == StringRef::npos ? ".0" : "";
  text += width == 32 ? "f" : "";
  return number.isNegative() ? "(" + text + ")" : text;
}

std::string Expressions::toSigned(Type type, const std::string &value) const {
  unsigned bits = getBits(type);
  if (fillsType(bits))
    return formatv("({0}){1}", spellSigned(bits), value);
  return formatv("((long)((ulong){0} << {1}) >> {1})", value, 64 - bits);
}

/// C would promote a narrow integer to `int`, which may overflow.
std::string Expressions::toUnsigned(Type type, const std::string &value) const {
  return getBits(type) < 32 ? "(uint)" + value : value;
}

/// Keeps the bits that `type` has. An assignment does that for a type of C.
std::string Expressions::wrap(Type type, const std::string &value) const {
  unsigned bits = getBits(type);
  if (fillsType(bits))
    return value;
  return formatv("({0}) & {1}", value, spellBits(llvm::maxUIntN(bits), bits));
}

std::string Expressions::toBits(Type type, const std::string &value) const {
  if (!type.isFloat() || getBits(type) < 32 || isSoft(type))
    return value;
  return formatv("as_u{0}({1})", spellSigned(getBits(type)), value);
}

std::string Expressions::fromBits(Type type, const std::string &bits) const {
  if (!type.isFloat() || getBits(type) < 32 || isSoft(type))
    return bits;
  return formatv("as_{0}({1})", spellType(type), bits);
}

std::string Expressions::isNan(Type type, const std::string &value) const {
  return formatv("{0}isnan({1})", isSoft(type) ? "f64_" : "", value);
}

/// False if either is NaN.
std::string Expressions::compareFloats(Type type, StringRef relation,
                                       const std::string &a,
                                       const std::string &b) const {
  if (!isSoft(type))
    return formatv("{0} {1} {2}", a, relation, b);
  return formatv("f64_are_numbers({0}, {2}) && f64_rank({0}) {1} f64_rank({2})",
                 a, relation, b);
}

/// That of a predicate such as `sle` or `oeq`.
static StringRef getRelation(StringRef predicate) {
  return llvm::StringSwitch<StringRef>(predicate.take_back(2))
      .Case("eq", "==")
      .Case("ne", "!=")
      .Case("lt", "<")
      .Case("le", "<=")
      .Case("gt", ">")
      .Default(">=");
}

std::string Expressions::convert(Operation *op,
                                 const std::string &value) const {
  Type from = getOperandType(op);
  Type to = getResultType(op);
  if (isa<arith::BitcastOp>(op))
    return fromBits(to, toBits(from, value));
  if (from.isF16() || to.isF16())
    return formatv(from.isF16() ? "f16_to_float({0})" : "f16_from_float({0})",
                   value);
  bool isSigned = isa<arith::ExtSIOp, arith::IndexCastOp, arith::SIToFPOp>(op);
  std::string source = isSigned ? toSigned(from, value) : value;
  if (isSoft(to))
    return formatv("f64_from_{0}({1})",
                   from.isFloat() ? "float"
                   : isSigned     ? "long"
                                  : "ulong",
                   source);
  if (isSoft(from))
    source =
        formatv("f64_to_{0}({1})", to.isFloat() ? "float" : "ulong", value);
  else if (isa<arith::FPToSIOp>(op))
    source = formatv("({0}){1}", spellSigned(getBits(to)), value);
  if (to.isFloat() || fillsType(getBits(to)))
    return formatv("({0}){1}", spellType(to), source);
  return wrap(to, "(ulong)" + source);
}

Expressions::Texts
Expressions::computeOnIntegers(Operation *op,
                               ArrayRef<std::string> operands) const {
  Type type = getOperandType(op);
  unsigned bits = getBits(type);
  std::string a = toUnsigned(type, operands.front());
  std::string b = toUnsigned(type, operands.back());
  std::string signedA = toSigned(type, operands.front());
  std::string signedB = toSigned(type, operands.back());
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    StringRef predicate = arith::stringifyCmpIPredicate(compare.getPredicate());
    bool isSigned = predicate.starts_with("s");
    return {formatv("{0} {1} {2}", isSigned ? signedA : operands[0],
                    getRelation(predicate), isSigned ? signedB : operands[1])};
  }
  if (isa<arith::AddUIExtendedOp>(op))
    return {wrap(type, a + " + " + b),
            formatv("{0} > {1} - {2}", a, spellBits(llvm::maxUIntN(bits), bits),
                    b)};

  // {0} and {1} are the operands, {2} and {3} the same with their signs, and
  // {4} is the number of bits.
  StringRef high = bits > 32 ? "mul_hi({0}, {1})" : "(ulong){0} * {1} >> {4}";
  StringRef signedHigh =
      bits > 32 ? "mul_hi({2}, {3})" : "(long){2} * {3} >> {4}";
  StringRef form = llvm::StringSwitch<StringRef>(getName(op))
                       .Case("addi", "{0} + {1}")
                       .Case("subi", "{0} - {1}")
                       .Case("muli", "{0} * {1}")
                       .Case("divui", "{0} / {1}")
                       .Case("remui", "{0} % {1}")
                       .Case("divsi", "{2} / {3}")
                       .Case("remsi", "{2} % {3}")
                       .Case("andi", "{0} & {1}")
                       .Case("ori", "{0} | {1}")
                       .Case("xori", "{0} ^ {1}")
                       .Case("shli", "{0} << {1}")
                       .Case("shrui", "{0} >> {1}")
                       .Case("shrsi", "{2} >> {1}")
                       .Case("minui", "min({0}, {1})")
                       .Case("maxui", "max({0}, {1})")
                       .Case("minsi", "min({2}, {3})")
                       .Case("maxsi", "max({2}, {3})")
                       .Case("absi", "abs({2})")
                       .Case("ctpop", "popcount({0})")
                       .Case("ctlz", "clz((ulong){0}) - (64 - {4})")
                       .Case("cttz", "{0} ? popcount(({0} & -{0}) - 1) : {4}")
                       .Case("mului_extended", high)
                       .Case("mulsi_extended", signedHigh)
                       .Default("");
  if (form.empty() || (op->getNumResults() == 2 && bits > 32 && bits < 64))
    return {};
  if (bits == 1 && isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(op))
    return {formatv(false, form.str().c_str(), operands[0], operands[1])};
  Texts results{wrap(type, formatv(/*Validate=*/false, form.str().c_str(), a, b,
                                   signedA, signedB, bits))};
  if (op->getNumResults() == 2)
    results.insert(results.begin(), wrap(type, a + " * " + b));
  return results;
}

std::string Expressions::computeOnFloats(Operation *op,
                                         ArrayRef<std::string> operands) const {
  Type type = getOperandType(op);
  const std::string &a = operands.front();
  const std::string &b = operands.back();
  auto compare = [&](StringRef relation) {
    return compareFloats(type, relation, a, b);
  };
  if (auto comparison = dyn_cast<arith::CmpFOp>(op)) {
    StringRef predicate =
        arith::stringifyCmpFPredicate(comparison.getPredicate());
    std::string hasNan =
        a == b ? isNan(type, a) : isNan(type, a) + " || " + isNan(type, b);
    return llvm::StringSwitch<std::string>(predicate)
        .Cases({"false", "true"}, predicate.str())
        .Case("uno", hasNan)
        .Case("ord", "!(" + hasNan + ")")
        .Case("one", "(" + compare("<") + ") || (" + compare(">") + ")")
        .StartsWith("o", compare(getRelation(predicate)))
        .Default(hasNan + " || (" + compare(getRelation(predicate)) + ")");
  }
  StringRef name = getName(op);
  if (name.starts_with("min") || name.starts_with("max")) {
    bool isMin = name.starts_with("min");
    // The bits of two zeros tell which is the lower.
    std::string ofEqual =
        fromBits(type, formatv("{0} {1} {2}", toBits(type, a),
                               isMin ? "|" : "&", toBits(type, b)));
    return formatv("{0} ? {1} : {2} || ({3}) ? {4} : {5}", compare("=="),
                   ofEqual, isNan(type, name.ends_with("numf") ? b : a),
                   compare(isMin ? "<" : ">"), a, b);
  }
  // The second of each is for software.
  using Forms = std::pair<StringRef, StringRef>;
  auto [native, soft] =
      llvm::StringSwitch<Forms>(name)
          .Case("addf", {"{0} + {1}", "f64_add({0}, {1})"})
          .Case("subf", {"{0} - {1}", "f64_add({0}, f64_negate({1}))"})
          .Case("mulf", {"{0} * {1}", "f64_multiply({0}, {1})"})
          .Case("divf", {"{0} / {1}", "f64_divide({0}, {1})"})
          .Case("negf", {"-{0}", "f64_negate({0})"})
          .Case("absf", {"fabs({0})", "f64_magnitude({0})"})
          .Case("copysign",
                {"copysign({0}, {1})", "f64_magnitude({0}) | f64_sign({1})"})
          .Case("remf", {"fmod({0}, {1})", ""})
          .Case("powf", {"pow({0}, {1})", ""})
          .Case("roundeven", {"rint({0})", ""})
          .Default({});
  if (!native.empty())
    return formatv(/*Validate=*/false,
                   (isSoft(type) ? soft : native).str().c_str(), a, b);
  // All other functions have the names of C.
  if (isa<math::MathDialect>(op->getDialect()))
    return formatv("{0}({1})", name, llvm::join(operands, ", "));
  return "";
}

Expressions::Texts Expressions::compute(Operation *op,
                                        ArrayRef<std::string> operands) const {
  if (!isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
    return {};
  if (isa<arith::SelectOp>(op))
    return {formatv("{0} ? {1} : {2}", operands[0], operands[1], operands[2])};
  if (isa<CastOpInterface>(op))
    return {convert(op, operands.front())};
  if (!getOperandType(op).isFloat())
    return computeOnIntegers(op, operands);
  std::string result = computeOnFloats(op, operands);
  return result.empty() ? Texts() : Texts{result};
}
