// Checks what blocks of one launch pass to one another through device memory.
//
// On a GPU, a block is sure to see the store of another only after these steps:
// the store, a fence, and an atomic on some counter in the one block; then an
// atomic on that counter, a fence and the load in the other. The steps of a
// block are in one thread, or have a barrier between them.

#ifndef RED_LIB_EMULATOR_HANDOVERS_H
#define RED_LIB_EMULATOR_HANDOVERS_H

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace red::emulator {

class Handovers {
public:
  /// What follows happens in the block of that number.
  void enterBlock(uint64_t number) { running = &blocks[number]; }
  void passBarrier() { ++running->barriers; }

  void store(uintptr_t address, int32_t size, int32_t thread);
  /// Returns what is wrong with it, if anything.
  std::string load(uintptr_t address, int32_t size, int32_t thread);
  void fence(int32_t thread);
  void count(uintptr_t counter, int32_t thread);

private:
  /// When, in its block, a thread did something.
  struct Moment {
    bool isBefore(const Moment &later) const {
      return barriers < later.barriers ||
             (thread == later.thread && time < later.time);
    }

    int32_t thread;
    uint64_t barriers;
    uint64_t time;
  };
  /// An atomic, with its thread's last fence before it and its first after.
  struct Count {
    uintptr_t counter;
    Moment moment;
    std::optional<Moment> release;
    std::optional<Moment> acquire;
  };
  struct History {
    std::vector<Count> counts;
    std::map<int32_t, Moment> lastFences;
    uint64_t barriers = 0;
  };
  struct Store {
    const History *block;
    Moment moment;
  };

  Moment now(int32_t thread) { return {thread, running->barriers, ++time}; }

  /// The last store to each byte.
  std::map<uintptr_t, Store> stores;
  std::map<uint64_t, History> blocks;
  History *running = nullptr;
  uint64_t time = 0;
};

} // namespace red::emulator

#endif // RED_LIB_EMULATOR_HANDOVERS_H
