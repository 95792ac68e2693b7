#include "red/Dialect/ElementTypes.h"

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Support/Words.h"

using namespace mlir;
using namespace mlir::red;

static Type toMlirType(int32_t number, MLIRContext *context) {
  switch (static_cast<RedType>(number)) {
  case RedF16:
    return Float16Type::get(context);
  case RedBF16:
    return BFloat16Type::get(context);
  case RedF32:
    return Float32Type::get(context);
  case RedF64:
    return Float64Type::get(context);
  case RedI1:
    return IntegerType::get(context, 1);
  case RedI8:
    return IntegerType::get(context, 8);
  case RedI16:
    return IntegerType::get(context, 16);
  case RedI32:
    return IntegerType::get(context, 32);
  case RedI64:
    return IntegerType::get(context, 64);
  case RedF8E4M3FN:
    return Float8E4M3FNType::get(context);
  case RedF8E5M2:
    return Float8E5M2Type::get(context);
  }
  llvm_unreachable("every element type is one of MLIR's");
}

std::optional<RedType> red::toRedType(Type type) {
  if (type.isIndex())
    return RedI64;
  for (int32_t number = 1; number <= red_abi::kLastType; ++number)
    if (toMlirType(number, type.getContext()) == type)
      return static_cast<RedType>(number);
  return std::nullopt;
}

bool red::isSupportedElementType(Type type) {
  return !type.isIndex() && toRedType(type);
}

std::string red::spellElementTypes(function_ref<bool(Type)> test,
                                   MLIRContext *context) {
  SmallVector<StringRef> names;
  for (int32_t number = 1; number <= red_abi::kLastType; ++number)
    if (test(toMlirType(number, context)))
      names.push_back(red_abi::describeType(number).mlirName);
  return spellChoices(names);
}

bool red::isNarrowFloat(Type type) {
  return type.isFloat() && type.getIntOrFloatBitWidth() < 32 &&
         isSupportedElementType(type);
}

Type red::getCombinerType(Type type) {
  if (type.isIndex())
    return IntegerType::get(type.getContext(), 64);
  if (isNarrowFloat(type) && type.getIntOrFloatBitWidth() == 8)
    return Float32Type::get(type.getContext());
  return type;
}

bool red::holdsEveryValue(Type to, Type from) {
  unsigned bits = from.getIntOrFloatBitWidth();
  if (to == from)
    return true;
  if (to.isFloat() == from.isFloat())
    return to.getIntOrFloatBitWidth() > bits;
  return to.isFloat() && cast<FloatType>(to).getFPMantissaWidth() >= bits;
}

int64_t red::getElementBytes(Value shaped) {
  return red_abi::describeType(*toRedType(getElementTypeOrSelf(shaped))).bytes;
}
