#include "WindowLines.h"

#include "Streaming.h"

using namespace mlir;
using namespace mlir::red;

void WindowLines::forEach(ArrayRef<Span> tile,
                          function_ref<void(const WindowLine &)> body) const {
  size_t last = tile.size() - 1;
  WindowLine line{{}, tile[last].size, {}, 0};
  auto visit = [&](auto &self, size_t axis) -> void {
    Span own = tile[axis];
    if (axis == last) {
      line.numbers.push_back(own.begin);
      return body(line);
    }
    Condition adjoin = axis + 1 == last;
    for (Index stride : ArrayRef(geometry.axes[axis].results.strides)
                            .drop_front(operands.getFirstOutput()))
      adjoin = adjoin && stride == line.length;
    geometry.emitter.loop(own.size, [&](Index steps) {
      line.numbers.push_back(own.begin + steps);
      if (geometry.axes[axis].slides)
        line.clips.push_back(geometry.findClip(axis, line.numbers.back(), lanes,
                                               /*advance=*/false));
      line.following = select(adjoin, (own.size - 1 - steps) * line.length, 0);
      self(self, axis + 1);
    });
  };
  visit(visit, 0);
}

/// The results of the combiner for a vector whose first has these `numbers`.
static Fields finish(const WindowLines &lines, const WindowLine &line,
                     ArrayRef<Index> numbers, const State &state) {
  SmallVector<Clip> clips = line.clips;
  if (lines.geometry.axes.back().slides)
    clips.push_back(lines.geometry.findClip(numbers.size() - 1, numbers.back(),
                                            lines.lanes, /*advance=*/true));
  return lines.combiner.finish(state, clips);
}

void WindowLines::writeWhole(const WindowLine &line, Index wanted,
                             const State &state) const {
  Index steps = placeVector(line, wanted);
  SmallVector<Index> numbers = line.getNumbers(steps);
  Access access{geometry.locateResult(numbers),
                geometry.axes.back().results.strides, lanes};
  access.testsStrides = true;
  size_t output = operands.getFirstOutput();
  for (Lanes value :
       operands.runEpilogue(access, finish(*this, line, numbers, state))) {
    geometry.emitter.when(
        isStreamed && steps == wanted,
        [&] {
          streamInPieces(operands, output, access.offsets[output], value);
        },
        [&] { operands.store(output, access, value); });
    ++output;
  }
}

void WindowLines::writeShort(const WindowLine &line, const State &state) const {
  Access access{geometry.locateResult(line.numbers),
                geometry.axes.back().results.strides, lanes, line.length};
  access.maySpill = line.length + line.following >= lanes;
  operands.write(access, finish(*this, line, line.numbers, state));
}
