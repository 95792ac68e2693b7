// The passes over one tile of windows, in vectors.
//
// A loop over scratch arrays ends with a whole vector, and so writes up to a
// vector too far. Those loops run in the order of memory, so what comes next
// overwrites the excess.

#include "TilePrefetcher.h"
#include "WindowLines.h"

using namespace mlir;
using namespace mlir::red;

/// Later loops are shorter than the first by the overlap of tiles. So all
/// prefetches are to be done after this share of the turns.
static constexpr double kPrefetchingShare = 0.9;

namespace {
class PassEmitter {
public:
  PassEmitter(WindowTile given, const WindowLines &lines,
              const Offsets &toNextTile)
      : tile(std::move(given)), lines(lines), emitter(lines.geometry.emitter),
        combiner(lines.combiner), axes(lines.geometry.axes),
        last(axes.size() - 1), operands(lines.operands), lanes(lines.lanes),
        prefetcher(emitter, operands, axes[last].elements.strides, lanes,
                   countTurns(), toNextTile) {}

  void emit() {
    loadBox(0, tile.geometry.locateElement(SmallVector<Index>(axes.size(), 0)),
            0);
    clearEnd(0, tile.getPitch(0) * tile.places[0].size);
    tile.runPasses([&](const WindowPass &pass, const PassLoops &loops) {
      runPass(pass, loops);
      clearEnd(pass.target, loops.countStates());
    });
    // Only the last pass leaves gaps between the results, if it has a stride.
    const WindowPass &final = tile.plan.passes.back();
    bool hasGaps = final.axis + 1 == last && axes[final.axis].window.stride > 1;
    lines.forEach(
        tile.results, /*mayJoin=*/!hasGaps, [&](const WindowLine &line) {
          emitter.when(
              line.length >= lanes, [&] { writeLongLine(line); },
              [&] {
                lines.writeShort(line, findWindows(line, 0, line.length));
              });
        });
  }

private:
  /// The turns of all loops for each load. A pass that skips places has fewer,
  /// as have all after it.
  double countTurns() const {
    double turns = 1;
    double share = 1;
    for (const WindowPass &pass : tile.plan.passes) {
      const WindowAxis &window = axes[pass.axis].window;
      if (pass.to == window.size)
        share /= static_cast<double>(window.stride);
      turns += share;
    }
    return std::max(1.0, turns * kPrefetchingShare);
  }

  /// Spare lanes read past the `end` of an array. What an earlier tile has left
  /// there could raise flags, or be subnormal and slow.
  void clearEnd(size_t array, Index end) {
    for (int64_t vector = 0; vector < kSpareVectors; ++vector)
      tile.getArray(array).store(combiner.identity(emitter, lanes),
                                 end + vector * lanes);
  }

  void pad(Index begin, Index end) {
    emitter.loop(begin, end, lanes, [&](Index at) {
      tile.getArray(0).store(combiner.getPadding(emitter, lanes), at);
    });
  }

  /// Lifts the places of the tile that have the indices of `offsets` along the
  /// axes before `axis`. Their states start `at` an index.
  void loadBox(size_t axis, const Offsets &offsets, Index at) {
    const Group &elements = axes[axis].elements;
    Span places = tile.places[axis];
    Index pitch = tile.getPitch(axis);
    Index begin = 0;
    Index end = places.size;
    if (axes[axis].slides) {
      begin = min(max(0 - places.begin, 0), end);
      end = max(min(elements.extent - places.begin, end), begin);
    }
    auto locate = [&](Index place) {
      return advance(offsets, elements.strides, places.begin + place);
    };
    if (axes[axis].slides)
      pad(at, at + begin * pitch);
    if (axis == last) {
      loadLine(locate(begin), at + begin, end - begin);
    } else if (axis + 1 == last && !axes[last].slides) {
      // Lines that follow one another in memory are loaded as one.
      ArrayRef<Index> across = axes[last].elements.strides;
      Index together = select(
          continuesInMemory(
              ArrayRef(elements.strides).take_front(operands.getNumInputs()),
              across, pitch),
          max(end - begin, 1), 1);
      emitter.loop(begin, end, together, [&](Index place) {
        loadLine(advance(locate(place), across, tile.places[last].begin),
                 at + place * pitch, together * pitch);
      });
    } else {
      emitter.loop(begin, end, 1, [&](Index place) {
        loadBox(axis + 1, locate(place), at + place * pitch);
      });
    }
    if (axes[axis].slides)
      pad(at + end * pitch, at + places.size * pitch);
  }

  void loadLine(const Offsets &first, Index at, Index count) {
    ArrayRef<Index> strides = axes[last].elements.strides;
    auto load = [&](Index done, std::optional<Index> valid) {
      Access access{advance(first, strides, done), strides, lanes, valid};
      access.testsStrides = true;
      prefetcher.noteLoad(access.offsets);
      prefetcher.takeTurn();
      tile.getArray(0).store(combiner.lift(operands.read(access).values),
                             at + done);
    };
    Index whole = count - count % lanes;
    emitter.loop(0, whole, lanes,
                 [&](Index done) { load(done, std::nullopt); });
    emitter.when(whole < count, [&] { load(whole, count - whole); });
  }

  /// The states of `array` from `at` on, `step` apart, of which so many are
  /// `valid`.
  State loadEvery(const StateArray &array, Index at, int64_t step,
                  Index valid) const {
    if (step == 1)
      return array.load(at, lanes);
    if (step <= kLongestShuffledStride)
      return mapFields(array.load(at, lanes * step), [&](Lanes wide) {
        return wide.shuffle(wide, lanes,
                            [&](int64_t lane) { return lane * step; });
      });
    SmallVector<Fields> each;
    for (int64_t lane = 0; lane < lanes; ++lane)
      each.push_back(array.load(at + min(lane, valid - 1) * step)[0]);
    return {packLanes(emitter, each)};
  }

  State findRuns(const WindowPass &pass, Index at, int64_t step = 1,
                 Index valid = 1) const {
    prefetcher.takeTurn();
    return tile.findRun(pass, at, [&](const StateArray &array, Index first) {
      return loadEvery(array, first, step, valid);
    });
  }

  void runPass(const WindowPass &pass, const PassLoops &loops) {
    StateArray target = tile.getArray(pass.target);
    emitter.loop(loops.rows, [&](Index row) {
      if (pass.axis == last && !loops.step.is(0))
        return emitter.loop(0, loops.results, lanes, [&](Index result) {
          target.store(findRuns(pass, loops.locate(row, result, 0),
                                axes[last].window.stride,
                                loops.results - result),
                       row * loops.results + result);
        });
      emitter.loop(loops.results, [&](Index result) {
        Index first = (row * loops.results + result) * loops.length;
        emitter.loop(0, loops.length, lanes, [&](Index within) {
          target.store(findRuns(pass, loops.locate(row, result, within)),
                       first + within);
        });
      });
    });
  }

  /// The last pass, for the vector of `line` at some `steps`.
  State findWindows(const WindowLine &line, Index steps, Index valid) const {
    const WindowPass &pass = tile.plan.passes.back();
    return findRuns(pass, tile.locateLastRun(line.getNumbers(steps)),
                    pass.axis == last ? axes[last].window.stride : 1, valid);
  }

  /// The vectors at the two ends of the line come last, in one loop.
  void writeLongLine(const WindowLine &line) const {
    Span inside =
        tile.geometry.findInside(last, {line.numbers.back(), line.length});
    Index begin = roundUp(inside.begin, lanes);
    Index size = max(inside.begin + inside.size - begin, 0) / lanes * lanes;
    emitter.loop(begin, begin + size, lanes, [&](Index steps) {
      lines.writeInside(line, steps, findWindows(line, steps, lanes));
    });
    emitter.loop(0, line.length - size, lanes, [&](Index turn) {
      Index wanted = turn + select(turn < begin, 0, size);
      lines.writeWhole(
          line, wanted,
          findWindows(line, lines.placeVector(line, wanted), lanes));
    });
  }

  WindowTile tile;
  const WindowLines &lines;
  Emitter &emitter;
  const WindowCombiner &combiner;
  ArrayRef<WindowedAxis> axes;
  size_t last;
  Operands &operands;
  int64_t lanes;
  TilePrefetcher prefetcher;
};
} // namespace

void red::emitPasses(WindowTile tile, const WindowLines &lines,
                     const Offsets &toNextTile) {
  PassEmitter(std::move(tile), lines, toNextTile).emit();
}
