// From a caller's arrays to the words that an entry takes.

#include "ActiveCall.h"
#include "ArrayCheck.h"

#include <algorithm>
#include <cstring>
#include <string>

#include <alloca.h>

using namespace red;

int32_t red::checkOperand(const RedEntry &entry, bool isArgument,
                          int64_t number, OperandType type,
                          const int64_t *shape, const RedArray &array,
                          bool needsData) {
  bool isStrided = type.getForm() == OperandType::Strided;
  bool isScalar = type.getForm() == OperandType::Scalar;
  // A module's code for the CPU reads from any address; see `allowAnyAddress`.
  bool needsAlignment =
      isScalar || Signature(entry).isOnDevice() || !isArgument;
  std::string mismatch = findMismatch(
      {type.getType(), type.getRank(), shape,
       isStrided ? ExpectedArray::GivenStrides : ExpectedArray::Dense,
       type.getStrides(), needsData || isScalar, needsAlignment},
      array);
  if (mismatch.empty())
    return RedSuccess;
  return reportFailure(
      RedBadOperand, "%s %lld of @%s: %s", isArgument ? "argument" : "result",
      static_cast<long long>(number), entry.name, mismatch.c_str());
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
       ++i, type = type.getNext())
    if (int32_t status = checkOperand(entry, /*isArgument=*/true, i, type,
                                      type.getShape(), arguments[i], needsData))
      return status;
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
    copyStrides(array, next);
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

int32_t redMeasureEntry(const RedEntry *entry, const int64_t *words,
                        int64_t *workspaceBytes) {
  if (!entry->plan)
    return reportStatus(RedCannotPlan);
  ActiveCall plan(*entry, nullptr, nullptr, ActiveCall::Plan);
  int32_t status = plan.run(words);
  *workspaceBytes = plan.getWorkspaceBytes();
  return status;
}
