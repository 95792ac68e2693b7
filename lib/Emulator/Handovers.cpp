#include "Handovers.h"

#include <algorithm>

using namespace red::emulator;

void Handovers::store(uintptr_t address, int32_t size, int32_t thread) {
  Store own{running, now(thread)};
  for (uintptr_t byte = address; byte < address + size; ++byte)
    stores.insert_or_assign(byte, own);
}

void Handovers::fence(int32_t thread) {
  Moment moment = now(thread);
  running->lastFences.insert_or_assign(thread, moment);
  for (Count &own : running->counts)
    if (own.moment.thread == thread && !own.acquire)
      own.acquire = moment;
}

void Handovers::count(uintptr_t counter, int32_t thread) {
  Count &own =
      running->counts.emplace_back(Count{counter, now(thread), {}, {}});
  if (auto fence = running->lastFences.find(thread);
      fence != running->lastFences.end())
    own.release = fence->second;
}

std::string Handovers::load(uintptr_t address, int32_t size, int32_t thread) {
  Moment moment = now(thread);
  auto acquires = [&](const Count &other) {
    return std::any_of(running->counts.begin(), running->counts.end(),
                       [&](const Count &own) {
                         return own.counter == other.counter &&
                                other.moment.time < own.moment.time &&
                                own.acquire && own.acquire->isBefore(moment);
                       });
  };
  for (auto byte = stores.lower_bound(address);
       byte != stores.end() && byte->first < address + size; ++byte) {
    const Store &store = byte->second;
    if (store.block == running)
      continue;
    bool isReleased = false;
    bool isAcquired = false;
    for (const Count &other : store.block->counts)
      if (other.release && store.moment.isBefore(*other.release)) {
        isReleased = true;
        isAcquired |= acquires(other);
      }
    if (!isAcquired)
      return std::string("load of what another block stored, with no fence ") +
             (isReleased ? "between this block's atomic and the load"
                         : "between that store and its atomic");
  }
  return {};
}
