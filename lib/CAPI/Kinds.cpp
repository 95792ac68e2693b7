#include "Kinds.h"

#include "red/Dialect/Kinds.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/JSON.h"

using namespace mlir;
using namespace mlir::red;

static StringRef getName(Merge merge) {
  switch (merge) {
  case Merge::Add:
    return "add";
  case Merge::Multiply:
    return "multiply";
  case Merge::Min:
    return "min";
  case Merge::Max:
    return "max";
  case Merge::And:
    return "and";
  case Merge::Or:
    return "or";
  case Merge::Xor:
    return "xor";
  case Merge::LogAddExp:
    return "log_add_exp";
  case Merge::Moments:
    return "moments";
  }
  llvm_unreachable("every merge has a name");
}

static StringRef getName(ResultRule rule) {
  switch (rule) {
  case ResultRule::Number:
    return "number";
  case ResultRule::Float:
    return "float";
  case ResultRule::Widened:
    return "widened";
  case ResultRule::SameInteger:
    return "same_integer";
  case ResultRule::Boolean:
    return "boolean";
  case ResultRule::Position:
    return "position";
  }
  llvm_unreachable("every rule has a name");
}

/// As text, because JSON has neither infinities nor all 64-bit integers.
static llvm::json::Object spellIdentities(Merge merge) {
  auto spell = [&](unsigned bits, bool isUnsigned) {
    return llvm::toString(getIntegerIdentity(merge, bits, isUnsigned),
                          /*Radix=*/10, !isUnsigned);
  };
  llvm::json::Object identities{
      {"float", std::to_string(getFloatIdentity(merge))},
      {"bool", spell(1, true)}};
  for (unsigned bits : {8, 16, 32, 64}) {
    identities["int" + std::to_string(bits)] = spell(bits, false);
    identities["uint" + std::to_string(bits)] = spell(bits, true);
  }
  return identities;
}

static std::string writeTable() {
  llvm::json::Array table;
  for (Kind kind : listKinds([](const KindInfo &info) {
         return info.offeredBy != OfferedBy::InternalOps;
       })) {
    KindInfo info = describe(kind);
    table.push_back(llvm::json::Object{
        {"name", stringifyKind(kind)},
        {"merge", getName(info.merge)},
        {"identity", spellIdentities(info.merge)},
        {"result", getName(info.result)},
        {"has_boolean_terms", info.term == Term::IsNonzero},
        {"needs_count", info.needsCount()},
        {"has_gradient", info.gradient != GradientRule::None}});
  }
  return llvm::formatv("{0}", llvm::json::Value(std::move(table)));
}

const char *redDescribeKinds() {
  static const std::string table = writeTable();
  return table.c_str();
}
