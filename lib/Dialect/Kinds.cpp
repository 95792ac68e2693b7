#include "red/Dialect/Kinds.h"

#include "red/Support/Words.h"
#include "llvm/ADT/APSInt.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

KindInfo red::describe(Kind kind) {
  constexpr OfferedBy kReduce = OfferedBy::Reduce;
  constexpr OfferedBy kInternal = OfferedBy::InternalOps;
  switch (kind) {
  case Kind::Sum:
    return {kReduce,         Term::Value,        Merge::Add,
            Finish::Nothing, ResultRule::Number, GradientRule::OfSum};
  case Kind::Prod:
    return {kReduce,         Term::Value,        Merge::Multiply,
            Finish::Nothing, ResultRule::Number, GradientRule::OfProduct};
  case Kind::Min:
    return {kReduce,         Term::Value,         Merge::Min,
            Finish::Nothing, ResultRule::Widened, GradientRule::OfExtreme};
  case Kind::Max:
    return {kReduce,         Term::Value,         Merge::Max,
            Finish::Nothing, ResultRule::Widened, GradientRule::OfExtreme};
  case Kind::Mean:
    return {kReduce,
            Term::Value,
            Merge::Add,
            Finish::DivideByCount,
            ResultRule::Number,
            GradientRule::OfMean};
  case Kind::SumSq:
    return {kReduce,         Term::Square,       Merge::Add,
            Finish::Nothing, ResultRule::Number, GradientRule::OfSquares};
  case Kind::L1:
    return {kReduce,         Term::Magnitude,    Merge::Add,
            Finish::Nothing, ResultRule::Number, GradientRule::OfMagnitudes};
  case Kind::L2:
    return {kReduce,           Term::Square,
            Merge::Add,        Finish::SquareRoot,
            ResultRule::Float, GradientRule::OfLength};
  case Kind::LogSum:
    return {kReduce,           Term::Value,       Merge::Add,
            Finish::Logarithm, ResultRule::Float, GradientRule::OfLogSum};
  case Kind::LogSumExp:
    return {kReduce,         Term::Value,       Merge::LogAddExp,
            Finish::Nothing, ResultRule::Float, GradientRule::OfLogSumExp};
  case Kind::Var:
    return {kReduce,         Term::Value,       Merge::Moments,
            Finish::Nothing, ResultRule::Float, GradientRule::OfSpread};
  case Kind::Std:
    return {kReduce,           Term::Value,
            Merge::Moments,    Finish::SquareRoot,
            ResultRule::Float, GradientRule::OfSpread};
  case Kind::Any:
    return {kReduce,         Term::IsNonzero,     Merge::Or,
            Finish::Nothing, ResultRule::Boolean, GradientRule::None};
  case Kind::All:
    return {kReduce,         Term::IsNonzero,     Merge::And,
            Finish::Nothing, ResultRule::Boolean, GradientRule::None};
  case Kind::ArgMin:
    return {OfferedBy::ArgReduce, Term::Value,          Merge::Min,
            Finish::Locate,       ResultRule::Position, GradientRule::None};
  case Kind::ArgMax:
    return {OfferedBy::ArgReduce, Term::Value,          Merge::Max,
            Finish::Locate,       ResultRule::Position, GradientRule::None};
  case Kind::BitAnd:
    return {kInternal,
            Term::Value,
            Merge::And,
            Finish::Nothing,
            ResultRule::SameInteger,
            GradientRule::None};
  case Kind::BitOr:
    return {kInternal,
            Term::Value,
            Merge::Or,
            Finish::Nothing,
            ResultRule::SameInteger,
            GradientRule::None};
  case Kind::BitXor:
    return {kInternal,
            Term::Value,
            Merge::Xor,
            Finish::Nothing,
            ResultRule::SameInteger,
            GradientRule::None};
  case Kind::SumAndCount:
    return {kInternal,           Term::Value,        Merge::Add,
            Finish::AppendCount, ResultRule::Number, GradientRule::None};
  case Kind::CountNonzero:
    return {kReduce,         Term::IsNonzero,    Merge::Add,
            Finish::Nothing, ResultRule::Number, GradientRule::None};
  }
  llvm_unreachable("every kind has a description");
}

double red::getFloatIdentity(Merge merge) {
  switch (merge) {
  case Merge::Add:
  case Merge::Or:
  case Merge::Xor:
  case Merge::Moments:
    return 0;
  case Merge::Multiply:
  case Merge::And:
    return 1;
  case Merge::Min:
    return HUGE_VAL;
  case Merge::Max:
  case Merge::LogAddExp:
    return -HUGE_VAL;
  }
  llvm_unreachable("every merge has an identity");
}

APInt red::getIntegerIdentity(Merge merge, unsigned bits, bool isUnsigned) {
  if (merge == Merge::And)
    return APInt::getAllOnes(bits);
  double identity = getFloatIdentity(merge);
  if (std::isfinite(identity))
    return {bits, static_cast<uint64_t>(identity)};
  return identity < 0 ? APSInt::getMinValue(bits, isUnsigned)
                      : APSInt::getMaxValue(bits, isUnsigned);
}

TypedAttr red::getIdentity(Merge merge, Type type, bool isUnsigned) {
  if (type.isFloat())
    return FloatAttr::get(type, getFloatIdentity(merge));
  return IntegerAttr::get(
      type,
      getIntegerIdentity(merge, type.getIntOrFloatBitWidth(), isUnsigned));
}

SmallVector<Kind> red::listKinds(function_ref<bool(const KindInfo &)> test) {
  SmallVector<Kind> kinds;
  for (uint32_t number = 0; number <= getMaxEnumValForKind(); ++number)
    if (std::optional<Kind> kind = symbolizeKind(number);
        kind && test(describe(*kind)))
      kinds.push_back(*kind);
  return kinds;
}

std::string red::spellKinds(function_ref<bool(const KindInfo &)> test) {
  return spellChoices(llvm::map_to_vector(listKinds(test), stringifyKind));
}
