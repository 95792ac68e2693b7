// The call of an entry that a thread is in.
//
// Generated code keeps upstream's style, with no status to return and no
// argument for a context. So it finds the caller's threads, memory and results
// here, and a failure jumps back over its frames, which have nothing to undo.

#ifndef RED_LIB_RUNTIME_ACTIVECALL_H
#define RED_LIB_RUNTIME_ACTIVECALL_H

#include "Workspace.h"
#include "red/Runtime/ElementTypes.h"
#include "red/Runtime/Entry.h"

#include <csetjmp>
#include <vector>

namespace red {

using namespace red_abi;

/// Records the cause for `redDescribeFailure`, and returns `status`.
[[gnu::format(printf, 2, 3)]] int32_t reportFailure(int32_t status,
                                                    const char *format, ...);
/// The same, with the cause that the status itself has.
int32_t reportStatus(int32_t status);

class ActiveCall {
public:
  enum Mode : uint8_t {
    /// Sets the extents of the results.
    Plan,
    /// Plans, and checks the results against the plan.
    Check,
    Run
  };

  ActiveCall(const RedEntry &entry, RedArray *results, const RedCall *call,
             Mode mode);
  ActiveCall(const ActiveCall &) = delete;
  ActiveCall &operator=(const ActiveCall &) = delete;

  /// Null outside a call.
  static ActiveCall *get();
  /// All zeros outside a call.
  static const RedCall &getOptions();

  const RedEntry &getEntry() const { return entry; }
  int32_t run(const int64_t *words);
  /// For a workspace of any alignment.
  int64_t getWorkspaceBytes() const;

  [[noreturn]] void fail(int32_t status);
  void *allocate(Memory where, int64_t bytes);
  void free(Memory where, void *memory);
  void setExtent(int64_t axis, int64_t extent) { extents[axis] = extent; }
  void *getResult(int64_t number);

private:
  struct Allocation {
    void *memory;
    Memory where;
    /// Set if the memory is to become the data of a result.
    RedArray *result;
  };

  int32_t catchFailure(const int64_t *words);
  bool isInWorkspace(Memory where) const;
  uintptr_t getWorkspaceStart() const;
  void *allocateOwn(Memory where, int64_t bytes, RedArray *result);

  const RedEntry &entry;
  RedArray *results;
  RedCall options;
  Mode mode;
  int32_t failure = RedSuccess;
  std::vector<Allocation> allocations;
  int64_t extents[kMaxRank];
  Workspace workspace;
  std::jmp_buf start;
};

/// Checks a caller's array against `type`, but with `shape` for its extents.
int32_t checkOperand(const RedEntry &entry, bool isArgument, int64_t number,
                     OperandType type, const int64_t *shape,
                     const RedArray &array, bool needsData = true);

} // namespace red

#endif // RED_LIB_RUNTIME_ACTIVECALL_H
