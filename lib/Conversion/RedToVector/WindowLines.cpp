#include "WindowLines.h"

#include "Streaming.h"

using namespace mlir;
using namespace mlir::red;

Condition red::continuesInMemory(ArrayRef<Index> outer, ArrayRef<Index> inner,
                                 Index length) {
  Condition continues = true;
  for (auto [slow, fast] : llvm::zip(outer, inner))
    continues = continues && slow == fast * length;
  return continues;
}

void WindowLines::forEach(ArrayRef<Span> tile, Condition mayJoin,
                          function_ref<void(const WindowLine &)> body) const {
  ArrayRef<WindowedAxis> axes = geometry.axes;
  size_t last = tile.size() - 1;
  Index width = tile[last].size;
  WindowLine line{{}, width, {}, 0};
  auto visit = [&](auto &self, size_t axis) -> void {
    Span own = tile[axis];
    if (axis == last) {
      line.numbers.push_back(own.begin);
      return body(line);
    }
    size_t inputs = operands.getNumInputs();
    Condition adjoin =
        axis + 1 == last &&
        continuesInMemory(
            ArrayRef(axes[axis].results.strides).drop_front(inputs),
            ArrayRef(axes[last].results.strides).drop_front(inputs), width);
    // The lines from `joined.begin` on are one, and the rest come singly.
    Span joined = geometry.findInside(axis, own);
    Index extra = select(adjoin && mayJoin && !axes[last].slides,
                         max(joined.size - 1, 0), 0);
    geometry.emitter.loop(own.size - extra, [&](Index turn) {
      Index steps = turn + select(turn > joined.begin, extra, 0);
      Index lines = 1 + select(turn == joined.begin, extra, 0);
      line.numbers.push_back(own.begin + steps);
      if (axes[axis].slides)
        line.clips.push_back(geometry.findClip(axis, line.numbers.back(), lanes,
                                               /*advance=*/false));
      line.length = lines * width;
      line.following = select(adjoin, (own.size - lines - steps) * width, 0);
      self(self, axis + 1);
    });
  };
  visit(visit, 0);
}

/// The results of the combiner for the vector of `line` at some `steps`.
static Fields finish(const WindowLines &lines, const WindowLine &line,
                     Index steps, const State &state, bool isInside = false) {
  const WindowPlaces &geometry = lines.geometry;
  size_t last = geometry.axes.size() - 1;
  SmallVector<Clip> clips = line.clips;
  if (geometry.axes[last].slides)
    clips.push_back(isInside
                        ? geometry.getWholeClip(last, lines.lanes)
                        : geometry.findClip(last, line.numbers[last] + steps,
                                            lines.lanes, /*advance=*/true));
  return lines.combiner.finish(state, clips);
}

static void writeVector(const WindowLines &lines, const WindowLine &line,
                        Index steps, const Fields &results, Condition streams) {
  Operands &operands = lines.operands;
  Access access{lines.geometry.locateResult(line.getNumbers(steps)),
                lines.geometry.axes.back().results.strides, lines.lanes};
  access.testsStrides = true;
  size_t output = operands.getFirstOutput();
  for (Lanes value : operands.runEpilogue(access, results)) {
    lines.geometry.emitter.when(
        streams,
        [&] {
          streamInPieces(operands, output, access.offsets[output], value);
        },
        [&] { operands.store(output, access, value); });
    ++output;
  }
}

void WindowLines::writeWhole(const WindowLine &line, Index wanted,
                             const State &state) const {
  Index steps = placeVector(line, wanted);
  writeVector(*this, line, steps, finish(*this, line, steps, state),
              isStreamed && steps == wanted);
}

void WindowLines::writeInside(const WindowLine &line, Index steps,
                              const State &state) const {
  writeVector(*this, line, steps,
              finish(*this, line, steps, state, /*isInside=*/true), isStreamed);
}

void WindowLines::writeShort(const WindowLine &line, const State &state) const {
  Access access{geometry.locateResult(line.numbers),
                geometry.axes.back().results.strides, lanes, line.length};
  access.maySpill = line.length + line.following >= lanes;
  operands.write(access, finish(*this, line, 0, state));
}
