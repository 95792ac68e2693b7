// A thread runs until it ends or waits at a shuffle or a barrier. A warp runs
// until none of its shuffles can go on, and a block until all wait at a
// barrier. In a cooperative launch, a thread that reads the same value from a
// counter twice is *polling* it, and the other blocks of its crew get a turn.

#include "Block.h"

#include "Fiber.h"
#include "Handovers.h"
#include "SharedMemory.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <numeric>
#include <random>
#include <utility>

using namespace red::emulator;

static constexpr uint32_t kWarpLanes = 32;

namespace {
enum class Status : uint8_t {
  New,
  Ready,
  AtShuffle,
  AtBarrier,
  Polling,
  Ended
};

struct Thread {
  Status status = Status::New;
  int32_t site = 0;
  /// Of the shuffle that it waits at.
  uint32_t members = 0;
  uint32_t sourceLane = 0;
  uint32_t sent = 0;
  uint32_t received = 0;
};

struct RunningBlock {
  uint64_t number = 0;
  std::vector<Thread> threads;
  /// Its threads have the fibers from this one on.
  size_t firstFiber = 0;
  SharedMemory shared;
  /// By thread and site, the address and the value of the last atomic since the
  /// last barrier.
  std::map<std::pair<uint32_t, int32_t>, std::pair<uintptr_t, uint64_t>>
      atomics;
};

class Runner {
public:
  explicit Runner(const Launch &launch)
      : launch(launch), random(launch.seed),
        crew(launch.isCooperative ? launch.grid[0] : 1) {}

  std::string run() {
    // Stepping by a number that shares no factor with the count visits each
    // once.
    uint64_t crews = count(launch.grid) / crew.size();
    uint64_t step = 0;
    while (std::gcd(step = random() % crews + 1, crews) != 1) {
    }
    uint64_t number = random() % crews;
    for (uint64_t i = 0; i < crews && fault.empty();
         ++i, number = (number + step) % crews)
      runCrew(number);
    return fault;
  }

  // What the running thread can do.

  uint32_t readRegister(int32_t number) const {
    auto split = [](uint64_t flat, Extents extents) {
      return Extents{static_cast<uint32_t>(flat % extents[0]),
                     static_cast<uint32_t>(flat / extents[0] % extents[1]),
                     static_cast<uint32_t>(flat / extents[0] / extents[1])};
    };
    const Extents registers[] = {split(current, launch.block), launch.block,
                                 split(block->number, launch.grid),
                                 launch.grid};
    return registers[number / 3][number % 3];
  }

  void access(uintptr_t address, int32_t size, int32_t alignment, int32_t flags,
              int32_t site) {
    bool isStore = flags & RedAccessStore;
    auto describe = [&](const char *flaw) {
      return flaw + std::string(isStore ? " store of " : " load of ") +
             std::to_string(size) + " bytes";
    };
    if (address % alignment != 0)
      report(describe("misaligned"));
    else if (flags & RedAccessShared)
      report(block->shared.access(address, size, flags,
                                  static_cast<int32_t>(current)));
    else if (!launch.memory.contains(address, size))
      report(describe("out of bounds:") + " outside every device allocation");
    else
      accessDeviceMemory(address, size, flags, site);
    stopOnFault();
  }

  void fence() { handovers.fence(static_cast<int32_t>(current)); }

  void *getSharedArray(int32_t number, int32_t bytes) {
    void *array = block->shared.getArray(number, bytes);
    if (!array)
      report("beyond CUDA's limits: more than 48 KiB of shared memory");
    stopOnFault();
    return array;
  }

  uint32_t shuffleXor(uint32_t members, uint32_t value, uint32_t laneMask,
                      uint32_t segmentAndClamp, int32_t site) {
    // As the PTX manual defines `shfl.sync.bfly`.
    uint32_t lane = current % kWarpLanes;
    uint32_t segmentMask = (segmentAndClamp >> 8) % kWarpLanes;
    uint32_t lastLane =
        (lane & segmentMask) | (segmentAndClamp % kWarpLanes & ~segmentMask);
    uint32_t source = lane ^ (laneMask % kWarpLanes);
    source = source <= lastLane ? source : lane;
    if (!(members >> lane & 1))
      report("shuffle by a lane that its mask does not name");
    else if (!(members >> source & 1))
      report("shuffle from a lane that its mask does not name");
    stopOnFault();
    Thread &self = block->threads[current];
    self = {Status::AtShuffle, site, members, source, value, 0};
    Fiber::yield();
    return self.received;
  }

  void waitAtBarrier(int32_t site) {
    block->threads[current] = {Status::AtBarrier, site};
    Fiber::yield();
  }

  void runKernel() {
    launch.kernel(launch.parameters);
    block->threads[current].status = Status::Ended;
  }

private:
  void accessDeviceMemory(uintptr_t address, int32_t size, int32_t flags,
                          int32_t site) {
    auto thread = static_cast<int32_t>(current);
    bool isStore = flags & RedAccessStore;
    if (launch.report && !isStore)
      launch.report->record(block->number, thread, site, address, size);
    if (!(flags & RedAccessAmongBlocks))
      return;
    if (flags & RedAccessAtomic) {
      if (launch.isCooperative)
        waitIfPolling(address, size, site);
      handovers.count(address, thread);
    } else if (isStore) {
      handovers.store(address, size, thread);
    } else {
      report(handovers.load(address, size, thread));
    }
  }

  void waitIfPolling(uintptr_t address, int32_t size, int32_t site) {
    uint64_t value = 0;
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    std::memcpy(&value, reinterpret_cast<void *>(address), size);
    std::pair own(address, value);
    if (std::exchange(block->atomics[{current, site}], own) != own) {
      idleTurns = 0;
      return;
    }
    block->threads[current] = {Status::Polling, site};
    Fiber::yield();
  }

  void report(const std::string &what) {
    if (fault.empty() && !what.empty())
      fault = "block " + std::to_string(block->number) + ", thread " +
              std::to_string(current) + ": " + what;
  }

  /// The fiber is never resumed.
  void stopOnFault() const {
    if (!fault.empty())
      Fiber::yield();
  }

  void runCrew(uint64_t number) {
    std::vector<RunningBlock *> unfinished;
    for (RunningBlock &each : crew) {
      each.number = number * crew.size() + unfinished.size();
      each.firstFiber = unfinished.size() * count(launch.block);
      each.threads.assign(count(launch.block), {});
      each.shared.startBlock();
      each.atomics.clear();
      unfinished.push_back(&each);
    }
    while (!unfinished.empty() && fault.empty()) {
      std::shuffle(unfinished.begin(), unfinished.end(), random);
      for (RunningBlock *each : std::exchange(unfinished, {}))
        if (fault.empty() && !runBlock(*each))
          unfinished.push_back(each);
      if (idleTurns > 2 * crew.size())
        report("polls a counter that no block of its crew will change");
    }
  }

  /// Returns whether it has ended. Otherwise one of its threads is polling.
  bool runBlock(RunningBlock &next) {
    block = &next;
    handovers.enterBlock(block->number);
    std::vector<uint32_t> warps((block->threads.size() + kWarpLanes - 1) /
                                kWarpLanes);
    std::iota(warps.begin(), warps.end(), 0);
    do {
      std::shuffle(warps.begin(), warps.end(), random);
      for (uint32_t warp : warps)
        runWarp(warp * kWarpLanes);
      if (releasePolling()) {
        ++idleTurns;
        return false;
      }
    } while (fault.empty() && releaseBarrier());
    if (launch.report)
      launch.report->endBlock(block->number);
    idleTurns = 0;
    return true;
  }

  /// Lets the threads that poll try again in the block's next turn. Returns
  /// whether there are any.
  bool releasePolling() {
    bool isAnyPolling = false;
    for (uint32_t number = 0; number < block->threads.size(); ++number)
      if (block->threads[number].status == Status::Polling) {
        block->threads[current = number].status = Status::Ready;
        isAnyPolling = true;
      }
    return isAnyPolling;
  }

  void runWarp(uint32_t first) {
    uint32_t lanes =
        std::min<uint32_t>(kWarpLanes, block->threads.size() - first);
    do {
      uint32_t order = random() % kWarpLanes;
      for (uint32_t i = 0; i < kWarpLanes && fault.empty(); ++i)
        if ((i ^ order) < lanes)
          runThread(first + (i ^ order));
    } while (fault.empty() && releaseShuffles(first, lanes));
  }

  void runThread(uint32_t number);

  /// Returns whether any could go on.
  bool releaseShuffles(uint32_t first, uint32_t lanes) {
    bool hasReleased = false;
    for (uint32_t lane = 0; lane < lanes; ++lane) {
      Thread waiting = block->threads[first + lane];
      if (waiting.status != Status::AtShuffle)
        continue;
      uint32_t arrived = 0;
      for (uint32_t other = 0; other < lanes; ++other) {
        const Thread &thread = block->threads[first + other];
        if (thread.status == Status::AtShuffle && thread.site == waiting.site &&
            thread.members == waiting.members)
          arrived |= 1U << other;
      }
      if (arrived != waiting.members)
        continue;
      for (uint32_t other = 0; other < lanes; ++other)
        if (Thread &thread = block->threads[first + other];
            arrived >> other & 1) {
          thread.received = block->threads[first + thread.sourceLane].sent;
          thread.status = Status::Ready;
        }
      hasReleased = true;
    }
    for (uint32_t lane = 0; lane < lanes; ++lane)
      if (block->threads[first + lane].status == Status::Polling)
        return hasReleased;
    for (current = first; !hasReleased && current < first + lanes; ++current)
      if (block->threads[current].status == Status::AtShuffle)
        report("shuffle that some lanes in its mask never reach");
    return hasReleased;
  }

  /// Returns false once all threads have ended.
  bool releaseBarrier() {
    auto waiting = std::find_if(block->threads.begin(), block->threads.end(),
                                [](const Thread &thread) {
                                  return thread.status == Status::AtBarrier;
                                });
    if (waiting == block->threads.end())
      return false;
    int32_t site = waiting->site;
    for (current = 0; current < block->threads.size(); ++current) {
      Thread &thread = block->threads[current];
      if (thread.status != Status::AtBarrier || thread.site != site)
        report("never reaches a barrier that other threads wait at");
      thread.status = Status::Ready;
    }
    block->shared.passBarrier();
    handovers.passBarrier();
    block->atomics.clear();
    return fault.empty();
  }

  const Launch &launch;
  std::mt19937_64 random;
  Handovers handovers;
  /// The blocks that run at the same time, and the one whose turn it is.
  std::vector<RunningBlock> crew;
  RunningBlock *block = nullptr;
  /// The turns since a block last did more than poll.
  size_t idleTurns = 0;
  uint32_t current = 0;
  std::string fault;
};
} // namespace

static Runner *runner = nullptr;

void Runner::runThread(uint32_t number) {
  static auto &fibers = *new std::deque<Fiber>;
  size_t own = block->firstFiber + number;
  while (fibers.size() <= own)
    fibers.emplace_back();
  current = number;
  if (block->threads[number].status == Status::New)
    fibers[own].start([] { runner->runKernel(); });
  else if (block->threads[number].status == Status::Ready)
    fibers[own].resume();
}

std::string red::emulator::runBlocks(const Launch &launch) {
  DeviceMemory::Access access(launch.memory);
  Runner own(launch);
  runner = &own;
  std::string fault = own.run();
  runner = nullptr;
  return fault;
}

void redEmulatorAccess(void *address, int32_t size, int32_t alignment,
                       int32_t flags, int32_t site) {
  runner->access(reinterpret_cast<uintptr_t>(address), size, alignment, flags,
                 site);
}

uint32_t redEmulatorShuffleXor(uint32_t members, uint32_t value,
                               uint32_t laneMask, uint32_t segmentAndClamp,
                               int32_t site) {
  return runner->shuffleXor(members, value, laneMask, segmentAndClamp, site);
}

void redEmulatorBarrier(int32_t site) { runner->waitAtBarrier(site); }

void redEmulatorFence() { runner->fence(); }

uint32_t redEmulatorReadRegister(int32_t number) {
  return runner->readRegister(number);
}

void *redEmulatorSharedArray(int32_t number, int32_t bytes) {
  return runner->getSharedArray(number, bytes);
}

uint16_t redEmulatorRoundToBFloat(uint32_t bits) {
  constexpr uint32_t kInfinity = 0x7f800000;
  constexpr uint16_t kNan = 0x7fff;
  if (bits << 1 > kInfinity << 1)
    return kNan;
  return static_cast<uint16_t>((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
