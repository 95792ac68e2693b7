#include "ArrayCheck.h"

#include "red/Runtime/ElementTypes.h"

#include <algorithm>

using namespace red;
using namespace red_abi;

static std::string spell(int64_t number) {
  return number == OperandType::kDynamic ? "?" : std::to_string(number);
}

static std::string spellType(int32_t type, int32_t rank, const int64_t *shape) {
  std::string text = "tensor<";
  for (int32_t axis = 0; axis < rank; ++axis)
    text += spell(shape[axis]) + "x";
  const char *name = describeType(type).mlirName;
  return text + (name ? name : "?") + ">";
}

static std::string spellStrides(int32_t rank, const int64_t *strides) {
  std::string text = "[";
  for (int32_t axis = 0; axis < rank; ++axis)
    text += (axis > 0 ? ", " : "") + spell(strides[axis]);
  return text + "]";
}

static std::string refuse(const std::string &expected,
                          const std::string &found) {
  return "expected " + expected + ", found " + found;
}

static void writeDenseStrides(const RedArray &array, int64_t *strides) {
  uint64_t stride = 1;
  for (int32_t axis = array.rank; axis-- > 0; stride *= array.shape[axis])
    strides[axis] = static_cast<int64_t>(stride);
}

void red::copyStrides(const RedArray &array, int64_t *strides) {
  if (array.strides)
    std::copy_n(array.strides, array.rank, strides);
  else
    writeDenseStrides(array, strides);
}

static std::string findStrideMismatch(const ExpectedArray &expected,
                                      const RedArray &array) {
  if (expected.layout == ExpectedArray::AnyStrides)
    return {};
  int64_t dense[kMaxRank];
  writeDenseStrides(array, dense);
  const int64_t *wanted =
      expected.layout == ExpectedArray::Dense ? dense : expected.strides;
  const int64_t *found = array.strides ? array.strides : dense;
  for (int32_t axis = 0; axis < array.rank; ++axis)
    if (wanted[axis] != OperandType::kDynamic && wanted[axis] != found[axis] &&
        array.shape[axis] != 1)
      return refuse("strides " + spellStrides(array.rank, wanted),
                    spellStrides(array.rank, found));
  return {};
}

std::string red::findMismatch(const ExpectedArray &expected,
                              const RedArray &array) {
  auto refuseType = [&](const std::string &found) {
    return refuse(spellType(expected.type, expected.rank, expected.shape),
                  found);
  };
  if (!hasReadableShape(array))
    return refuseType("rank " + spell(array.rank) +
                      (array.shape ? "" : " and no shape"));
  const int64_t *end = array.shape + array.rank;
  if (array.type != expected.type ||
      !std::equal(expected.shape, expected.shape + expected.rank,
                  static_cast<const int64_t *>(array.shape), end,
                  [](int64_t wanted, int64_t found) {
                    return found >= 0 &&
                           (wanted == found || wanted == OperandType::kDynamic);
                  }))
    return refuseType(spellType(array.type, array.rank, array.shape));
  if (std::count(array.shape, array.shape + array.rank, 0) > 0)
    return {};

  int64_t elements = 1;
  for (int32_t axis = 0; axis < array.rank; ++axis)
    if (__builtin_mul_overflow(elements, array.shape[axis], &elements))
      return refuse("fewer than 2^63 elements",
                    spellType(array.type, array.rank, array.shape));
  if (!array.data && expected.needsData)
    return refuse("data", "null");
  if (expected.needsAlignment && reinterpret_cast<uintptr_t>(array.data) %
                                         describeType(array.type).bytes !=
                                     0)
    return refuse("data that is aligned to its elements",
                  "an address that is not");
  return findStrideMismatch(expected, array);
}
