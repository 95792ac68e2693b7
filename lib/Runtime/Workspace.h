// Hands out the bytes of a caller's workspace.

#ifndef RED_LIB_RUNTIME_WORKSPACE_H
#define RED_LIB_RUNTIME_WORKSPACE_H

#include <cstddef>
#include <cstdint>

namespace red {

/// First fit. It works on offsets alone, so the memory can be a device's, or in
/// a plan not exist, and it allocates nothing itself.
class Workspace {
public:
  /// Blocks are whole cache lines, which also suits every GPU load.
  static constexpr int64_t kAlignment = 64;

  int64_t take(int64_t bytes);
  void giveBack(int64_t offset);
  /// The end of the highest block so far.
  int64_t getPeak() const { return peak; }

private:
  struct Block {
    int64_t begin;
    int64_t end;
  };
  /// With more blocks than this alive, the lowest is never reused.
  static constexpr size_t kCapacity = 128;

  /// Ascending.
  Block live[kCapacity];
  size_t count = 0;
  int64_t floor = 0;
  int64_t peak = 0;
};

} // namespace red

#endif // RED_LIB_RUNTIME_WORKSPACE_H
