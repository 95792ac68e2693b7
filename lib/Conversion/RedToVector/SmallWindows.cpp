// Small windows in vectors, straight from the inputs, with no scratch arrays.
//
// Where a window reaches into the padding, its vectors are loaded all the same,
// from the neighbouring rows, and a mask turns those lanes into padding. Only
// at the two ends of an input would that leave its buffer. Scalars do the work
// there.

#include "Prefetcher.h"
#include "WindowLines.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

namespace {
class SmallWindows {
public:
  explicit SmallWindows(const WindowLines &lines)
      : lines(lines), geometry(lines.geometry), emitter(geometry.emitter),
        last(geometry.axes.back()), lanes(lines.lanes),
        strides(llvm::map_to_vector<2>(
            last.elements.strides,
            [&](Index each) { return each * last.window.stride; })),
        prefetcher(emitter, lines.operands, kStreams * kPrefetchBytes) {}

  void emitLine(const WindowLine &line) const {
    size_t axis = geometry.axes.size() - 1;
    Condition isPlain = line.length >= lanes;
    for (size_t outer = 0; outer < axis; ++outer)
      if (geometry.axes[outer].slides)
        isPlain = isPlain && geometry.areInside(outer, line.numbers[outer]);
    emitter.loop(0, line.length, lanes, [&](Index wanted) {
      Index steps = lines.placeVector(line, wanted);
      SmallVector<Index> numbers = line.getNumbers(steps);
      prefetch(numbers);
      auto useMasks = [&] {
        State state = findWindows(numbers, /*masks=*/true);
        emitter.when(
            line.length >= lanes,
            [&] { lines.writeWhole(line, wanted, state); },
            [&] { lines.writeShort(line, state); });
      };
      auto useScalars = [&] {
        emitter.loop(wanted, min(wanted + lanes, line.length), 1,
                     [&](Index own) {
                       geometry.computeAlone(lines.combiner, lines.operands,
                                             line.getNumbers(own));
                     });
      };
      emitter.when(
          isPlain &&
              (!last.slides || geometry.areInside(axis, numbers.back(), lanes)),
          [&] {
            lines.writeWhole(line, wanted,
                             findWindows(numbers, /*masks=*/false));
          },
          [&] { emitter.when(staysInBuffers(numbers), useMasks, useScalars); });
    });
  }

private:
  /// Prefetches along those rows of the windows that no earlier line has read.
  void prefetch(ArrayRef<Index> numbers) const {
    auto fresh = llvm::map_to_vector(geometry.axes, [&](const auto &axis) {
      int64_t size = axis.window.size;
      int64_t count = &axis == &last ? 1 : std::min(size, axis.window.stride);
      return Span{size - count, count};
    });
    for (int64_t row = 0; (row < countInBox(fresh)).isTrue(); ++row) {
      SmallVector<Index> positions;
      for (auto [axis, number, place] :
           llvm::zip_equal(geometry.axes, numbers, locateInBox(fresh, row)))
        positions.push_back(axis.window.getStart(number) +
                            place * axis.window.dilation);
      prefetcher.fetchAhead({geometry.locateElement(positions),
                             last.elements.strides,
                             lanes * last.window.stride});
    }
  }

  /// Whether all lanes of all places lie in the buffers, padding or not.
  Condition staysInBuffers(ArrayRef<Index> numbers) const {
    SmallVector<Index> starts;
    SmallVector<Index> spans;
    for (auto [axis, number] : llvm::zip_equal(geometry.axes, numbers)) {
      starts.push_back(axis.window.getStart(number));
      spans.push_back(axis.window.getSpan(&axis == &last ? lanes : 1));
    }
    Offsets first = geometry.locateElement(starts);
    Condition stays = true;
    for (size_t input = 0; input < lines.operands.getNumInputs(); ++input) {
      Addressing walk{first[input], {}};
      for (const WindowedAxis &axis : geometry.axes)
        walk.strides.push_back(axis.elements.strides[input]);
      Reach reach = walk.findReach(spans);
      Index lowest = walk.offset - reach.below;
      stays = stays && lowest >= 0 &&
              lowest + reach.size <= lines.operands.getEnd(input);
    }
    return stays;
  }

  /// The lanes in which the place with these `positions` holds an element.
  Lanes findMask(ArrayRef<Index> positions) const {
    Type i32 = emitter.getI32Type();
    int64_t step = last.window.stride;
    // The lanes from `begin` up to `end` do.
    Index begin = 0;
    Index end = lanes;
    if (last.slides) {
      auto countBelow = [&](Index position) {
        return min(ceilDiv(max(position - positions.back(), 0), step), lanes);
      };
      begin = countBelow(0);
      end = countBelow(last.elements.extent);
    }
    end = select(geometry.holdsElement(positions.drop_back()), end, 0);
    Lanes lane = Lanes::iota(emitter, i32, lanes);
    return (Lanes::index(emitter, i32, lanes, begin) <= lane) &
           (lane < Lanes::index(emitter, i32, lanes, end));
  }

  State findWindows(ArrayRef<Index> numbers, bool masks) const {
    const WindowCombiner &combiner = lines.combiner;
    auto lift = [&](ArrayRef<Index> positions) {
      Access access{geometry.locateElement(positions), strides, lanes};
      State state = combiner.completeSingle(
          combiner.lift(lines.operands.read(access).values));
      if (!masks)
        return state;
      Lanes mask = findMask(positions);
      return zipFields(
          state, combiner.completeSingle(combiner.getPadding(emitter, lanes)),
          [&](Lanes element, Lanes padding) {
            return select(mask, element, padding);
          });
    };
    return geometry.mergeWindow(combiner, numbers, lift);
  }

  const WindowLines &lines;
  const WindowPlaces &geometry;
  Emitter &emitter;
  const WindowedAxis &last;
  int64_t lanes;
  /// The distance in each input from one lane to the next.
  Offsets strides;
  Prefetcher prefetcher;
};
} // namespace

void red::emitSmallWindows(ArrayRef<Span> tile, const WindowLines &lines) {
  SmallWindows windows(lines);
  ArrayRef<WindowedAxis> axes = lines.geometry.axes;
  const WindowedAxis &rows =
      axes[axes.size() - std::min<size_t>(axes.size(), 2)];
  Condition mayJoin =
      rows.window.stride == 1 &&
      continuesInMemory(ArrayRef(rows.elements.strides)
                            .take_front(lines.operands.getNumInputs()),
                        axes.back().elements.strides, tile.back().size);
  lines.forEach(tile, mayJoin,
                [&](const WindowLine &line) { windows.emitLine(line); });
}
