#include "Workspace.h"

#include <algorithm>

using namespace red;

int64_t Workspace::take(int64_t bytes) {
  // Even an empty block needs an offset of its own.
  bytes = (std::max<int64_t>(bytes, 1) + kAlignment - 1) & -kAlignment;
  if (count == kCapacity) {
    floor = live[0].end;
    giveBack(live[0].begin);
  }
  int64_t begin = floor;
  size_t place = 0;
  for (; place < count && live[place].begin - begin < bytes; ++place)
    begin = live[place].end;
  std::copy_backward(live + place, live + count, live + count + 1);
  live[place] = {begin, begin + bytes};
  ++count;
  peak = std::max(peak, begin + bytes);
  return begin;
}

void Workspace::giveBack(int64_t offset) {
  count = std::remove_if(live, live + count,
                         [&](Block block) { return block.begin == offset; }) -
          live;
}
