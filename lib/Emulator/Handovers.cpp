#include "Handovers.h"

#include <algorithm>

using namespace red::emulator;

void Handovers::startBlock() {
  counts.emplace_back();
  lastFences.clear();
}

void Handovers::store(uintptr_t address, int32_t size, int32_t thread) {
  Store own{counts.size() - 1, now(thread)};
  for (uintptr_t byte = address; byte < address + size; ++byte)
    stores.insert_or_assign(byte, own);
}

void Handovers::fence(int32_t thread) {
  Moment moment = now(thread);
  lastFences.insert_or_assign(thread, moment);
  for (Count &own : counts.back())
    if (own.thread == thread && !own.acquire)
      own.acquire = moment;
}

void Handovers::count(uintptr_t counter, int32_t thread) {
  Count &own = counts.back().emplace_back(Count{counter, thread, {}, {}});
  if (auto fence = lastFences.find(thread); fence != lastFences.end())
    own.release = fence->second;
}

std::string Handovers::load(uintptr_t address, int32_t size, int32_t thread) {
  Moment moment = now(thread);
  auto acquires = [&](uintptr_t counter) {
    return std::any_of(counts.back().begin(), counts.back().end(),
                       [&](const Count &own) {
                         return own.counter == counter && own.acquire &&
                                own.acquire->isBefore(moment);
                       });
  };
  for (auto byte = stores.lower_bound(address);
       byte != stores.end() && byte->first < address + size; ++byte) {
    const Store &store = byte->second;
    if (store.block == counts.size() - 1)
      continue;
    bool isReleased = false;
    bool isAcquired = false;
    for (const Count &other : counts[store.block])
      if (other.release && store.moment.isBefore(*other.release)) {
        isReleased = true;
        isAcquired |= acquires(other.counter);
      }
    if (!isAcquired)
      return std::string("load of what another block stored, with no fence ") +
             (isReleased ? "between this block's atomic and the load"
                         : "between that store and its atomic");
  }
  return {};
}
