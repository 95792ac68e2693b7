// The emulated device's memory.

#ifndef RED_LIB_EMULATOR_DEVICEMEMORY_H
#define RED_LIB_EMULATOR_DEVICEMEMORY_H

#include <cstddef>
#include <cstdint>
#include <map>

namespace red::emulator {

/// New memory holds NaNs. The host faults on it unless an `Access` is alive.
class DeviceMemory {
public:
  /// Returns 0 if there is no room.
  uintptr_t allocate(size_t bytes);
  bool free(uintptr_t address);
  size_t countBytes() const { return allocatedBytes; }

  /// The start and the size of the last allocation that starts at `address` or
  /// before it. Both are 0 if there is none.
  std::pair<uintptr_t, size_t> findAllocation(uintptr_t address) const;
  /// Whether one allocation has all of these bytes.
  bool contains(uintptr_t address, size_t bytes) const;
  /// Whether `address` is in the pages of an allocation.
  bool isOnDevice(uintptr_t address) const;

  class Access {
  public:
    explicit Access(const DeviceMemory &memory);
    Access(const Access &) = delete;
    Access &operator=(const Access &) = delete;
    ~Access();

  private:
    const DeviceMemory &memory;
  };

private:
  void protect(int protection) const;

  /// The size of each allocation, by its address.
  std::map<uintptr_t, size_t> sizes;
  size_t allocatedBytes = 0;
};

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_DEVICEMEMORY_H
