// Writes the results of a tile of windows, line by line, in vectors.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_WINDOWLINES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_WINDOWLINES_H

#include "Conversion/Common/WindowTile.h"

namespace mlir::red {

/// The results of a tile that differ only along the last axis.
struct WindowLine {
  /// The numbers of the result that is so many `steps` from the first.
  SmallVector<Index> getNumbers(Index steps) const {
    SmallVector<Index> own = numbers;
    own.back() = own.back() + steps;
    return own;
  }

  SmallVector<Index> numbers;
  Index length;
  /// The clip of the line's windows along each outer axis that slides.
  SmallVector<Clip> clips;
  /// So many results of the tile follow the line with no gap, in each output.
  Index following;
};

/// Whether in each operand, a step by its `outer` stride is `length` steps by
/// its `inner` one.
Condition continuesInMemory(ArrayRef<Index> outer, ArrayRef<Index> inner,
                            Index length);

struct WindowLines {
  /// Runs `body` on each line of `tile`. Short lines that follow one another in
  /// memory become one, if they have the same clips and the caller's own memory
  /// `mayJoin` them too.
  void forEach(ArrayRef<Span> tile, Condition mayJoin,
               function_ref<void(const WindowLine &)> body) const;
  /// Where the vector of `line` starts that is `wanted` at some steps. The last
  /// one overlaps the one before, which spares it a mask.
  Index placeVector(const WindowLine &line, Index wanted) const {
    return min(wanted, max(line.length - lanes, 0));
  }
  /// Writes the vector that is `wanted` there, of a line that fills one.
  void writeWhole(const WindowLine &line, Index wanted,
                  const State &state) const;
  /// A quicker `writeWhole`, for a vector that overlaps no other, and whose
  /// windows lie inside the input along the last axis.
  void writeInside(const WindowLine &line, Index steps,
                   const State &state) const;
  /// Writes all of a line that is shorter than a vector.
  void writeShort(const WindowLine &line, const State &state) const;

  const WindowPlaces &geometry;
  const WindowCombiner &combiner;
  Operands &operands;
  int64_t lanes;
  Condition isStreamed;
};

/// The states after the last of a scratch array that `emitPasses` may touch.
inline constexpr int64_t kSpareVectors = kLongestShuffledStride + 1;

/// Emits the work on `tile`. Each input of the next lies `toNextTile` further.
void emitPasses(WindowTile tile, const WindowLines &lines,
                const Offsets &toNextTile);

/// The rows of scratch that `emitRollingColumns` needs, each as wide as a tile.
int64_t countRingRows(const WindowAxis &window);
/// Emits the work on a tile whose lines fill a vector, and which has a single
/// result along each other axis but the one that slides.
void emitRollingColumns(ArrayRef<Span> tile, const WindowLines &lines,
                        const StateArray &scratch);

void emitSmallWindows(ArrayRef<Span> tile, const WindowLines &lines);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_WINDOWLINES_H
