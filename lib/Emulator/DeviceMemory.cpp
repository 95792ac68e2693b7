#include "DeviceMemory.h"

#include <cstring>
#include <sys/mman.h>
#include <unistd.h>

using namespace red::emulator;

// NOLINTBEGIN(performance-no-int-to-ptr)

/// With a page after it, so that an overrun does not land in a neighbour.
static size_t getMappedBytes(size_t bytes) {
  auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return (bytes + page - 1) / page * page + page;
}

uintptr_t DeviceMemory::allocate(size_t bytes) {
  void *memory = mmap(nullptr, getMappedBytes(bytes), PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED)
    return 0;
  std::memset(memory, 0xff, bytes);
  mprotect(memory, getMappedBytes(bytes), PROT_NONE);
  auto address = reinterpret_cast<uintptr_t>(memory);
  sizes[address] = bytes;
  allocatedBytes += bytes;
  return address;
}

bool DeviceMemory::free(uintptr_t address) {
  auto found = sizes.find(address);
  if (found == sizes.end())
    return false;
  munmap(reinterpret_cast<void *>(address), getMappedBytes(found->second));
  allocatedBytes -= found->second;
  sizes.erase(found);
  return true;
}

std::pair<uintptr_t, size_t>
DeviceMemory::findAllocation(uintptr_t address) const {
  auto after = sizes.upper_bound(address);
  if (after == sizes.begin())
    return {};
  return *--after;
}

bool DeviceMemory::contains(uintptr_t address, size_t bytes) const {
  auto [start, size] = findAllocation(address);
  return start != 0 && bytes <= size && address - start <= size - bytes;
}

bool DeviceMemory::isOnDevice(uintptr_t address) const {
  auto [start, size] = findAllocation(address);
  return start != 0 && address - start < getMappedBytes(size);
}

void DeviceMemory::protect(int protection) const {
  for (auto [address, size] : sizes)
    mprotect(reinterpret_cast<void *>(address), size, protection);
}

// NOLINTEND(performance-no-int-to-ptr)

DeviceMemory::Access::Access(const DeviceMemory &memory) : memory(memory) {
  memory.protect(PROT_READ | PROT_WRITE);
}

DeviceMemory::Access::~Access() { memory.protect(PROT_NONE); }
