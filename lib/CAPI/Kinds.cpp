#include "Kinds.h"

#include "red/Dialect/Kinds.h"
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

static std::string writeTable() {
  llvm::json::Array table;
  for (Kind kind : listKinds([](const KindInfo &info) {
         return info.offeredBy != OfferedBy::InternalOps;
       })) {
    KindInfo info = describe(kind);
    table.push_back(llvm::json::Object{
        {"name", stringifyKind(kind)},
        {"merge", getName(info.merge)},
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
