// From a caller's arrays to the words that an entry takes.

#include "ActiveCall.h"

#include <algorithm>
#include <cstring>
#include <string>

#include <alloca.h>

using namespace red;

static std::string spell(int64_t number) {
  return number == OperandType::kDynamic ? "?" : std::to_string(number);
}

static std::string spell(int32_t type, int32_t rank, const int64_t *shape) {
  std::string text = "tensor<";
  for (int32_t axis = 0; axis < rank; ++axis)
    text += spell(shape[axis]) + "x";
  const char *name = describeType(static_cast<int32_t>(type)).mlirName;
  return text + (name ? name : "?") + ">";
}

static std::string spell(int32_t rank, const int64_t *strides) {
  std::string text = "[";
  for (int32_t axis = 0; axis < rank; ++axis)
    text += (axis > 0 ? ", " : "") + spell(strides[axis]);
  return text + "]";
}

static void getDenseStrides(const RedArray &array, int64_t *strides) {
  uint64_t stride = 1;
  for (int32_t axis = array.rank; axis-- > 0; stride *= array.shape[axis])
    strides[axis] = static_cast<int64_t>(stride);
}

int32_t red::checkOperand(const RedEntry &entry, const char *role,
                          int64_t number, OperandType type,
                          const int64_t *shape, const RedArray &array) {
  auto refuse = [&](const std::string &expected, const std::string &found) {
    return reportFailure(RedBadOperand, "%s %lld of @%s: expected %s, found %s",
                         role, static_cast<long long>(number), entry.name,
                         expected.c_str(), found.c_str());
  };
  int32_t rank = type.getRank();
  if (array.rank < 0 || array.rank > kMaxRank ||
      (array.rank > 0 && !array.shape))
    return refuse(spell(type.getType(), rank, shape),
                  "rank " + spell(array.rank) +
                      (array.shape ? "" : " and no shape"));
  if (array.type != type.getType() ||
      !std::equal(shape, shape + rank, array.shape, array.shape + array.rank,
                  [](int64_t wanted, int64_t found) {
                    return found >= 0 &&
                           (wanted == found || wanted == OperandType::kDynamic);
                  }))
    return refuse(spell(type.getType(), rank, shape),
                  spell(array.type, array.rank, array.shape));
  if (std::count(array.shape, array.shape + rank, 0) > 0)
    return RedSuccess;

  int64_t dense[kMaxRank];
  getDenseStrides(array, dense);
  const int64_t *wanted =
      type.getForm() == OperandType::Strided ? type.getStrides() : dense;
  const int64_t *found = array.strides ? array.strides : dense;
  for (int32_t axis = 0; axis < rank; ++axis)
    if (wanted[axis] != OperandType::kDynamic && wanted[axis] != found[axis] &&
        array.shape[axis] != 1)
      return refuse("strides " + spell(rank, wanted), spell(rank, found));
  if (reinterpret_cast<uintptr_t>(array.data) %
          describeType(array.type).bytes !=
      0)
    return refuse("data that is aligned to its elements",
                  "an address that is not");
  return RedSuccess;
}

static int32_t checkArguments(const RedEntry &entry, const RedArray *arguments,
                              const RedArray *results, bool needsData) {
  Signature signature(entry);
  if ((!arguments && signature.countArguments() > 0) ||
      (!results && signature.countResults() > 0))
    return reportFailure(
        RedBadOperand, "expected the operands of @%s, found null", entry.name);
  OperandType type = signature.getArgument(0);
  for (int64_t i = 0; i < signature.countArguments();
       ++i, type = type.getNext()) {
    const RedArray &array = arguments[i];
    if (int32_t status =
            checkOperand(entry, "argument", i, type, type.getShape(), array))
      return status;
    if (!array.data && (needsData || type.getForm() == OperandType::Scalar) &&
        std::count(array.shape, array.shape + array.rank, 0) == 0)
      return reportFailure(RedBadOperand,
                           "argument %lld of @%s: expected data, found null",
                           static_cast<long long>(i), entry.name);
  }
  return RedSuccess;
}

/// Runs `use` on the words of arguments that have been checked.
template <typename Use>
static int32_t withWords(const RedEntry &entry, const RedArray *arguments,
                         Use use) {
  Signature signature(entry);
  size_t count = 1;
  for (int64_t i = 0; i < signature.countArguments(); ++i)
    count += 1 + 2 * arguments[i].rank;
  auto *words = static_cast<int64_t *>(alloca(count * sizeof(int64_t)));

  int64_t *next = words;
  OperandType type = signature.getArgument(0);
  for (int64_t i = 0; i < signature.countArguments();
       ++i, type = type.getNext()) {
    const RedArray &array = arguments[i];
    *next = reinterpret_cast<intptr_t>(array.data);
    if (type.getForm() == OperandType::Scalar)
      std::memcpy(next, array.data, describeType(array.type).bytes);
    next = std::copy_n(array.shape, array.rank, next + 1);
    if (array.strides)
      std::copy_n(array.strides, array.rank, next);
    else
      getDenseStrides(array, next);
    next += array.rank;
  }
  return use(words);
}

int32_t redPlanEntry(const RedEntry *entry, const RedArray *arguments,
                     RedArray *results, const RedCall *call,
                     int64_t *workspaceBytes) {
  if (!entry->plan)
    return reportStatus(RedCannotPlan);
  if (int32_t status = checkArguments(*entry, arguments, results, false))
    return status;
  return withWords(*entry, arguments, [&](const int64_t *words) {
    ActiveCall plan(*entry, results, call, ActiveCall::Plan);
    int32_t status = plan.run(words);
    if (status == RedSuccess && workspaceBytes)
      *workspaceBytes = plan.getWorkspaceBytes();
    return status;
  });
}

/// Finds what would fail, before anything is written.
static int32_t rehearse(const RedEntry &entry, const int64_t *words,
                        RedArray *results, const RedCall *call) {
  ActiveCall check(entry, results, call, ActiveCall::Check);
  int32_t status = check.run(words);
  if (status != RedSuccess || !call || !call->workspace ||
      call->workspaceBytes >= check.getWorkspaceBytes())
    return status;
  return reportFailure(RedWorkspaceTooSmall,
                       "expected a workspace of %lld bytes for @%s, found %lld",
                       static_cast<long long>(check.getWorkspaceBytes()),
                       entry.name,
                       static_cast<long long>(call->workspaceBytes));
}

int32_t redCallEntry(const RedEntry *entry, const RedArray *arguments,
                     RedArray *results, const RedCall *call) {
  if (int32_t status = checkArguments(*entry, arguments, results, true))
    return status;
  return withWords(*entry, arguments, [&](const int64_t *words) {
    if (int32_t status =
            entry->plan ? rehearse(*entry, words, results, call) : RedSuccess)
      return status;
    return ActiveCall(*entry, results, call, ActiveCall::Run).run(words);
  });
}

int32_t redRunEntry(const RedEntry *entry, const int64_t *words,
                    const RedCall *call) {
  return ActiveCall(*entry, nullptr, call, ActiveCall::Run).run(words);
}
