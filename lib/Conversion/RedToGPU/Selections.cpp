// Selections on a GPU, by one of three methods. A thread sorts a short slice or
// window in its registers. A few ranks of a long slice are found digit by
// digit; see RadixSelect.cpp. The rest is sorted in device memory; see
// Conversion/Common/PlainSelection.h.

#include "Conversion/Common/PlainSelection.h"
#include "Kernels.h"

using namespace mlir;
using namespace mlir::red;

/// A thread sorts up to so many keys. If their number is dynamic, each power of
/// two from the fewest on has a kernel, which leaves less padding to sort.
static constexpr int64_t kMostKeysOfThread = 32;
static constexpr int64_t kFewestKeysOfThread = 8;

static void launchThreadSorts(Selector &selector, Launcher &launcher,
                              int64_t capacity) {
  Emitter &emitter = selector.emitter;
  const SelectShape &shape = selector.shape;
  std::string role = "network" + std::to_string(capacity);
  launcher.launchForEach(role, shape.slices, [&](Index number) {
    Selector::Slice slice = selector.locateSlice(number);
    Lanes last = selector.getLastKey();
    SmallVector<Lanes> keys;
    Index numbers = 0;
    // Past the end of the slice, a load repeats another, which needs no branch.
    for (int64_t place = 0; place < capacity; ++place) {
      Lanes key = selector.readKey(
          selector.locatePlace(slice, min(place, shape.length - 1)));
      keys.push_back(select(place < shape.length, key, last));
      numbers = numbers + select(Condition(emitter, keys.back() == last), 0, 1);
    }
    forEachComparator(keys.size(), [&](size_t low, size_t high) {
      Lanes lower = plainMin(keys[low], keys[high]);
      keys[high] = plainMax(keys[low], keys[high]);
      keys[low] = lower;
    });
    // Registers cannot be indexed at run time, so a chain of selects picks the
    // key.
    auto findKey = [&](Index rank) {
      Lanes found = keys.front();
      for (int64_t place = 1; place < capacity; ++place)
        found = select(rank == place, keys[place], found);
      return found;
    };
    Selector::Counts counts =
        selector.getCounts(numbers, selector.countElements(slice));
    emitter.loop(shape.places.extent, [&](Index place) {
      selector.writeOne(slice, place, counts, findKey);
    });
  });
}

Index red::countGpuSelectionBytes(StridedOp op, const Layout &layout,
                                  Backend &backend) {
  SelectShape shape(op, layout);
  Index ofSort = countPlainSelectionBytes(op, layout, /*threads=*/1, backend,
                                          kDeviceBatch);
  return select(shape.length <= kMostKeysOfThread, 0,
                select(suitsRadixSelect(shape, layout),
                       countRadixSelectBytes(shape), ofSort));
}

void red::launchSelection(Emitter &emitter, Launcher &launcher,
                          const Core &core, function_ref<void()> launchSorts) {
  Selector selector(emitter, core, launcher.getTarget().instructions);
  const SelectShape &shape = selector.shape;
  auto launchShort = [&] {
    if (std::optional<int64_t> length = shape.length.getConstant())
      return launchThreadSorts(selector, launcher, *length);
    Index fitting = ceilPowerOfTwo(max(shape.length, kFewestKeysOfThread));
    for (int64_t keys = kFewestKeysOfThread; keys <= kMostKeysOfThread;
         keys *= 2)
      emitter.when(fitting == keys,
                   [&] { launchThreadSorts(selector, launcher, keys); });
  };
  emitter.when(shape.length <= kMostKeysOfThread, launchShort, [&] {
    emitter.when(
        suitsRadixSelect(shape, core.layout),
        [&] { launchRadixSelect(selector, launcher); }, launchSorts);
  });
}
