#include "SharedMemory.h"

#include "red/Runtime/Emulator.h"

using namespace red::emulator;

/// What a kernel may declare statically, on every GPU.
static constexpr int64_t kMostBytes = 48 << 10;

void SharedMemory::startBlock() { firstEpochOfBlock = ++epoch; }

void *SharedMemory::getArray(int32_t number, int32_t bytes) {
  auto [found, isNew] = arrays.try_emplace(number);
  if (isNew) {
    totalBytes += bytes;
    if (totalBytes > kMostBytes)
      return nullptr;
    found->second = {std::vector<uint64_t>(bytes / 4 + 2),
                     std::vector<Touch>(bytes), std::vector<Touch>(bytes)};
  }
  return found->second.storage.data();
}

std::string SharedMemory::access(uintptr_t address, int32_t size, int32_t flags,
                                 int32_t thread) {
  bool isStore = flags & RedAccessStore;
  bool isAtomic = flags & RedAccessAtomic;
  auto races = [&](Touch touch) {
    return touch.epoch == epoch && touch.thread != thread &&
           !(isAtomic && touch.isAtomic);
  };
  auto describeRace = [&](const char *deed, Touch other) {
    return "race on shared memory: " +
           (other.thread == kSeveral
                ? "other threads"
                : "thread " + std::to_string(other.thread)) +
           deed + " it with no barrier in between";
  };
  for (auto &[number, array] : arrays) {
    uintptr_t offset =
        address - reinterpret_cast<uintptr_t>(array.storage.data());
    if (offset >= array.writes.size() || offset + size > array.writes.size())
      continue;
    for (uintptr_t byte = offset; byte < offset + size; ++byte) {
      Touch &write = array.writes[byte];
      Touch &read = array.reads[byte];
      if (races(write))
        return describeRace(" wrote", write);
      if (isStore && races(read))
        return describeRace(" read", read);
      if ((!isStore || isAtomic) && write.epoch < firstEpochOfBlock)
        return "read of shared memory that was never written";
      if (isStore)
        write = {epoch,
                 write.epoch == epoch && write.thread != thread ? kSeveral
                                                                : thread,
                 isAtomic && (write.epoch != epoch || write.isAtomic)};
      else
        read = {epoch, races(read) ? kSeveral : thread};
    }
    return {};
  }
  return "shared memory access out of bounds";
}
