// A block's shared memory, and who has touched it since the last barrier.

#ifndef RED_LIB_EMULATOR_SHAREDMEMORY_H
#define RED_LIB_EMULATOR_SHAREDMEMORY_H

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace red::emulator {

class SharedMemory {
public:
  /// Forgets all that the last block to use it did.
  void startBlock();
  void passBarrier() { ++epoch; }

  /// Null if the arrays together would be over CUDA's limit.
  void *getArray(int32_t number, int32_t bytes);
  /// Records an access with these RedAccessFlags. Returns what is wrong with
  /// it, if anything.
  std::string access(uintptr_t address, int32_t size, int32_t flags,
                     int32_t thread);

private:
  static constexpr int32_t kSeveral = -1;

  struct Touch {
    uint64_t epoch = 0;
    int32_t thread = 0;
    bool isAtomic = false;
  };
  struct Array {
    /// Twice the size, so that an overrun does not land in a neighbour.
    std::vector<uint64_t> storage;
    /// For each byte.
    std::vector<Touch> writes;
    std::vector<Touch> reads;
  };

  std::map<int32_t, Array> arrays;
  int64_t totalBytes = 0;
  uint64_t epoch = 0;
  uint64_t firstEpochOfBlock = 0;
};

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_SHAREDMEMORY_H
