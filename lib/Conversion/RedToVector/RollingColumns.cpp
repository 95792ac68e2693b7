// Windows that slide along one axis, down wide columns. A lane has a column,
// and the rows come one at a time.
//
// For each length of run, a *ring* keeps the states of the runs that end at the
// last few rows. A new row finds its run of each length from the ring of half
// that length. All rings together have about as many rows as one window, and
// unlike the arrays of a tile, they do not grow with the number of results.

#include "Prefetcher.h"
#include "WindowLines.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

using Part = WindowCombiner::Part;

namespace {
struct Ring {
  /// The length of its runs, and whether the next length is odd.
  int64_t length;
  bool isOdd;
  int64_t rows;
};
} // namespace

/// The rings that a `window` needs, from the shortest runs to the longest.
static SmallVector<Ring> listRings(const WindowAxis &window) {
  SmallVector<Ring> rings;
  for (int64_t next = window.size; next > 1; next /= 2)
    rings.insert(rings.begin(), {next / 2, next % 2 == 1,
                                 (next - next / 2) * window.dilation});
  return rings;
}

int64_t red::countRingRows(const WindowAxis &window) {
  return llvm::sum_of(
      llvm::map_range(listRings(window), std::mem_fn(&Ring::rows)));
}

namespace {
class Roller {
public:
  Roller(ArrayRef<Span> tile, const WindowLines &lines, StateArray scratch)
      : tile(tile), lines(lines), geometry(lines.geometry),
        emitter(geometry.emitter), combiner(lines.combiner),
        axis(llvm::find_if(geometry.axes, std::mem_fn(&WindowedAxis::slides)) -
             geometry.axes.begin()),
        window(geometry.axes[axis].window), rings(listRings(window)),
        scratch(std::move(scratch)),
        pitch(roundUp(tile.back().size, lines.lanes)),
        prefetcher(emitter, lines.operands, 2 * kPrefetchBytes),
        rowsAhead(ceilDiv(prefetcher.getDistance(), pitch)) {}

  void emit() const {
    emitter.loop(0, pitch * countRingRows(window), lines.lanes, [&](Index at) {
      scratch.store(combiner.identity(emitter, lines.lanes), at);
    });
    // Padding with no elements would leave the rings as they are now.
    Index start = window.getStart(tile[axis].begin);
    Index skipped =
        geometry.isFilled() ? 0 : min(max(0 - start, 0), window.getSpan() - 1);
    emitter.loop(skipped, window.getSpan(tile[axis].size), 1,
                 [&](Index row) { takeRow(row, start + row); });
  }

private:
  /// Takes a `row` of the tile, which has this `position` in the input.
  void takeRow(Index row, Index position) const {
    auto positions = llvm::map_to_vector(tile, std::mem_fn(&Span::begin));
    WindowLine line{positions, tile.back().size, {}, 0};
    positions[axis] = position;
    Index advanced = max(row - (window.getSpan() - 1), 0);
    Condition endsWindow =
        row >= window.getSpan() - 1 && advanced % window.stride == 0;
    line.numbers[axis] = tile[axis].begin + advanced / window.stride;
    line.clips = {geometry.findClip(axis, line.numbers[axis], lines.lanes,
                                    /*advance=*/false)};
    Condition holdsElements = geometry.holdsElement(positions);
    Offsets first = geometry.locateElement(positions);
    emitter.loop(0, line.length, lines.lanes, [&](Index wanted) {
      State single = emitter.choose(
          holdsElements,
          [&] { return load(first, lines.placeVector(line, wanted)); },
          [&] {
            return combiner.completeSingle(
                combiner.getPadding(emitter, lines.lanes));
          });
      State state = roll(row, wanted, single);
      emitter.when(endsWindow, [&] { lines.writeWhole(line, wanted, state); });
    });
  }

  State load(const Offsets &first, Index column) const {
    ArrayRef<Index> strides = geometry.axes.back().elements.strides;
    Access access{advance(first, strides, column), strides, lines.lanes};
    access.testsStrides = true;
    prefetcher.fetch({advance(access.offsets,
                              geometry.axes[axis].elements.strides, rowsAhead),
                      strides, lines.lanes});
    return combiner.completeSingle(
        combiner.lift(lines.operands.read(access).values));
  }

  /// Puts the runs that end with the `single` place at `row` into the rings,
  /// and gives the longest. Each takes the place of the oldest run of its ring,
  /// which is the first half of the next longer run.
  State roll(Index row, Index column, const State &single) const {
    Part run{single, 1};
    int64_t firstRow = 0;
    for (const Ring &ring : rings) {
      auto locate = [&](int64_t age) {
        return (firstRow + (row + (ring.rows - age)) % ring.rows) * pitch +
               column;
      };
      auto loadRun = [&](int64_t age) {
        return Part{scratch.load(locate(age), lines.lanes), ring.length};
      };
      Part earlier = loadRun(ring.rows);
      Part later = ring.isOdd ? loadRun(window.dilation) : run;
      scratch.store(run.state, locate(ring.rows));
      run = combiner.merge(earlier, later);
      if (ring.isOdd)
        run = combiner.merge(run, {single, 1});
      firstRow += ring.rows;
    }
    return run.state;
  }

  ArrayRef<Span> tile;
  const WindowLines &lines;
  const WindowPlaces &geometry;
  Emitter &emitter;
  const WindowCombiner &combiner;
  size_t axis;
  WindowAxis window;
  SmallVector<Ring> rings;
  StateArray scratch;
  /// The states in a row of a ring.
  Index pitch;
  Prefetcher prefetcher;
  Index rowsAhead;
};
} // namespace

void red::emitRollingColumns(ArrayRef<Span> tile, const WindowLines &lines,
                             const StateArray &scratch) {
  Roller(tile, lines, scratch).emit();
}
