#include "ColumnStrips.h"

using namespace mlir;
using namespace mlir::red;

/// A row of states stays in the L1 cache, beside the rows of elements.
static constexpr int64_t kStateRowBytes = 8 << 10;
/// A step of the loop over a row takes so many vectors, which for `f32` are a
/// cache line.
static constexpr int64_t kVectorsPerStep = 2;

ColumnStrips::ColumnStrips(const GroupShape &shape,
                           const GroupCombiner &combiner, bool usesVectors)
    : combiner(combiner), perLine(shape.across.back().extent) {
  if (usesVectors) {
    lanes = kFewestWideColumns;
    int64_t step = lanes * kVectorsPerStep;
    longestRow = kStateRowBytes / combiner.getStateBytes() / step * step;
    Index line = max(shape.across.back().extent, 1);
    perLine = ceilDiv(line, longestRow);
    rowLength = roundUp(ceilDiv(line, perLine), step);
  }
  count = countPoints(shape.across.drop_back()) * perLine;
}

ColumnStrip::ColumnStrip(GroupWork &work, const ColumnStrips &strips,
                         Index number)
    : work(work), combiner(strips.combiner), lanes(strips.lanes) {
  if (lanes == 1) {
    first = work.locateColumn(number);
    return;
  }
  // Strips of nearly equal width each fill at least one vector.
  Index line = work.shape.across.back().extent;
  Index inLine = number % strips.perLine;
  Index begin = line * inLine / strips.perLine;
  width = line * (inLine + 1) / strips.perLine - begin;
  first = work.locateColumn(number / strips.perLine * line + begin);
}

Index ColumnStrip::countRowsAhead() const {
  return ceilDiv(work.getPrefetchDistance(), width);
}

bool ColumnStrip::isUnrolled() const {
  return (width <= kLongestUnrolledRow).isTrue() && combiner.isCheap();
}

int64_t ColumnStrip::countRowsAtOnce() const {
  return lanes > 1 && !isUnrolled() && !combiner.hasScales() ? 4 : 1;
}

void ColumnStrip::walk(int64_t step, function_ref<void(Index)> body) const {
  if (!isUnrolled())
    return work.emitter.loop(0, width, step, body);
  for (int64_t at = 0; (at < width).isTrue(); at += step)
    body(at);
}

/// The vector whose states are `at` that place in a row. The last vectors of a
/// strip overlap the one before them, so that none needs a mask.
Access ColumnStrip::getAccess(const Offsets &row, Index at) const {
  ArrayRef<Index> strides = work.shape.across.back().strides;
  Access access{advance(row, strides, min(at, width - lanes)), strides, lanes};
  access.testsStrides = true;
  return access;
}

void ColumnStrip::clear(const StateArray &states) const {
  int64_t step = lanes * kVectorsPerStep;
  walk(step, [&](Index at) {
    states.store(combiner.identity(work.emitter, step), at);
  });
}

void ColumnStrip::copy(const StateArray &from, const StateArray &to) const {
  walk(lanes, [&](Index at) { to.store(from.load(at, lanes), at); });
}

void ColumnStrip::merge(const StateArray &earlier, const StateArray &later,
                        const StateArray &result) const {
  walk(lanes, [&](Index at) {
    State state = earlier.load(at, lanes);
    result.store(combiner.merge(state, later.load(at, lanes)), at);
  });
}

void ColumnStrip::takeRows(const StateArray &states, ArrayRef<Row> rows) const {
  ArrayRef<Index> strides = work.shape.across.back().strides;
  auto prefetch = [&](Index at, int64_t count) {
    for (const Row &row : rows)
      work.prefetch(
          {advance(locateRow(row.later), strides, at), strides, count});
  };
  int64_t step = lanes * kVectorsPerStep;
  walk(step, [&](Index begin) {
    prefetch(begin, step);
    for (int64_t vector = 0; vector < kVectorsPerStep; ++vector) {
      Index at = begin + vector * lanes;
      if ((at >= width).isTrue())
        break;
      State state = states.load(at, lanes);
      for (const Row &row : rows) {
        Terms terms = work.operands.read(getAccess(locateRow(row.place), at));
        state = combiner.take(state, terms.values[0], row.place);
      }
      states.store(state, at);
    }
  });
  // A row that is not aligned ends in one more cache line.
  prefetch(width - 1, 2);
}

void ColumnStrip::finish(const StateArray &states, Index group,
                         Index count) const {
  walk(lanes, [&](Index at) {
    Access access = getAccess(work.locateResult(first, group), at);
    work.operands.write(access, combiner.finish(states.load(at, lanes), count,
                                                work.shape.length));
  });
}
