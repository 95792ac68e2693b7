// How the runtime calls the functions that `red-export` made. Usable from C.
// The C API and the code that red-compile writes rest on this; hosts do not.

#ifndef RED_RUNTIME_ENTRY_H
#define RED_RUNTIME_ENTRY_H

#include "red/Runtime/Types.h"

#ifdef __cplusplus
extern "C" {
#endif

/// Takes, for each argument, the value of a scalar in the low bytes of a word,
/// or else the address, the extents and the strides.
typedef void (*RedEntryFunction)(const int64_t *words);

/// A module has an array of these, `redEntries`, which ends with a null name.
typedef struct RedEntry {
  const char *name;
  /// See red_abi::Signature.
  const int64_t *signature;
  RedEntryFunction run;
  /// Allocates as `run` does, and makes its checks, but touches no data. Null
  /// if that cannot be done.
  RedEntryFunction plan;
} RedEntry;

/// Sets the types, ranks and extents of `results`, and the bytes of workspace.
int32_t redPlanEntry(const RedEntry *entry, const RedArray *arguments,
                     RedArray *results, const RedCall *call,
                     int64_t *workspaceBytes);
/// Checks the operands and runs. A result whose data is null is allocated.
int32_t redCallEntry(const RedEntry *entry, const RedArray *arguments,
                     RedArray *results, const RedCall *call);
/// Runs an entry that has no results, with no checks.
int32_t redRunEntry(const RedEntry *entry, const int64_t *words,
                    const RedCall *call);
/// The bytes of workspace for that. The entry must have a plan.
int32_t redMeasureEntry(const RedEntry *entry, const int64_t *words,
                        int64_t *workspaceBytes);
void redFreeResult(int32_t isOnDevice, void *data, const RedCall *call);
/// The cause of the last status other than RedSuccess on this thread.
const char *redDescribeFailure(void);

/// RedUnsupportedCpu, unless this CPU has each of the LLVM `features` that can
/// matter. The list ends with null.
int32_t redCheckCpu(const char *cpu, const char *const *features);

// An entry calls these. Outside one, the first six only allocate and free.
void *redCallAllocate(int64_t bytes);
void redCallFree(void *memory);
void *redCallGpuAllocate(int64_t bytes);
void redCallGpuFree(void *memory);
void *redCallOpenClAllocate(int64_t bytes);
void redCallOpenClFree(void *memory);
/// Says an extent of the next result.
void redCallSetExtent(int64_t axis, int64_t extent);
/// Where result `number` goes.
void *redCallGetResult(int64_t number);
/// Ends the call with RedAssertionFailed.
void redCallFailAssertion(const char *message);
/// Ends the call with RedBadOperand, for two extents that should be equal. The
/// cause is "<what> <first> and <second>".
void redCallFailExtents(const char *what, int64_t first, int64_t second);

#ifdef __cplusplus
}

namespace red_abi {

/// The limit on ranks, and on the loops of a raised op, throughout red.
inline constexpr int64_t kMaxRank = 64;
/// Faulting a large result in by small pages takes longer than computing it.
inline constexpr int64_t kFewestHugePageBytes = 4 << 20;
inline constexpr int64_t kLargestPage = 64 << 10;

/// The words of a signature that describe one argument or result: a RedType, a
/// Form, a rank, the extents and, if it is strided, the strides.
class OperandType {
public:
  enum Form : uint8_t { Scalar, Dense, Strided };
  /// An extent or stride that only the call knows. As in MLIR.
  static constexpr int64_t kDynamic = INT64_MIN;

  explicit OperandType(const int64_t *words) : words(words) {}

  int32_t getType() const { return static_cast<int32_t>(words[0]); }
  Form getForm() const { return static_cast<Form>(words[1]); }
  int32_t getRank() const { return static_cast<int32_t>(words[2]); }
  const int64_t *getShape() const { return words + 3; }
  const int64_t *getStrides() const { return getShape() + getRank(); }
  OperandType getNext() const {
    return OperandType(getStrides() + (getForm() == Strided ? getRank() : 0));
  }

private:
  const int64_t *words;
};

enum class Memory : uint8_t { Host, Cuda, OpenCl };

/// The numbers of arguments and results, the Memory that their data is in, and
/// then the type of each.
class Signature {
public:
  explicit Signature(const RedEntry &entry) : words(entry.signature) {}

  int64_t countArguments() const { return words[0]; }
  int64_t countResults() const { return words[1]; }
  Memory getMemory() const { return static_cast<Memory>(words[2]); }
  bool isOnDevice() const { return getMemory() != Memory::Host; }
  OperandType getArgument(int64_t number) const {
    OperandType type(words + 3);
    for (; number > 0; --number)
      type = type.getNext();
    return type;
  }
  OperandType getResult(int64_t number) const {
    return getArgument(countArguments() + number);
  }

private:
  const int64_t *words;
};

} // namespace red_abi
#endif

#endif // RED_RUNTIME_ENTRY_H
