// Brings the inputs of a contraction to its tiles; see CpuTiles.h.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_TILEINPUTS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_TILEINPUTS_H

#include "Conversion/Common/Contraction.h"
#include "red/Schedule/Cpu/CpuTiles.h"

namespace mlir::red {

/// The bytes that packing stores for each element of each column.
int64_t countColumnBytes(StridedOp op, const ContractionShape &shape);

/// Some rows and columns of the matrix of results that starts at `origin`.
struct ResultBlock {
  Offsets origin;
  Span rows;
  Span columns;
};

struct ResultTile {
  /// Where each of its rows has column 0 of the matrix.
  SmallVector<Offsets> rows;
  /// Its first column, counted within the block.
  Index column;
  int64_t vectors;
  /// For a tile of one vector, how many of its lanes are columns.
  std::optional<Index> valid;
  bool readsPanels;
};

/// Reads one leaf of one block. It lives in a task, and keeps its copies of the
/// inputs on that task's stack.
class TileInputs {
public:
  TileInputs(Emitter &emitter, const Core &core, const BlockGrid &grid,
             Operands &operands, const Contraction &contraction);

  /// Whether the tiles read panels, and not the inputs of the columns.
  Condition hasPanels() const { return isPackedAlready || grid.packs; }
  /// Whether a tile that reads no panels transposes squares. It must then be
  /// one vector of one row, and should take as many steps at once as that has
  /// lanes.
  bool transposes() const;
  /// Whether such a tile may read each step from another page of memory.
  bool jumpsWithEachStep() const;

  /// Turns to `leaf`, a span of the slices. Unless that `isNew`, the last call
  /// was for the same leaf of the same columns.
  void startLeaf(const ResultBlock &block, Span leaf, Condition isNew);
  /// Turns to the tiles of these `rows` of the matrix.
  void startRows(Span rows);

  /// Takes so many `steps` of `tile`, from element `first` of the leaf on. That
  /// is element `number` of its run.
  State takeSteps(const ResultTile &tile, Index first, int64_t steps,
                  Index number, State accumulators,
                  Contraction::TakeStep takeStep);

private:
  /// Values of the body that are stored, and the buffer of each.
  struct Copies {
    SmallVector<Value> factors;
    SmallVector<Value> buffers;
  };

  /// Where a tile gets one value of the body from.
  struct Source {
    Value value;
    bool movesDown;
    bool movesAcross;
    /// Gives it for each step.
    std::function<Fields(int64_t row, int64_t vector)> load;
  };

  SmallVector<Source> listSources(const ResultTile &tile, Index first,
                                  int64_t steps);
  Copies allocate(ArrayRef<size_t> inputs, int64_t capacity);
  SmallVector<Value> getArguments(ArrayRef<size_t> inputs) const;
  void store(const Copies &copies, ArrayRef<size_t> inputs,
             const Fields &loaded, Index at);
  void pack();
  void packVector(Index column, std::optional<Index> valid, Index first,
                  int64_t steps);
  Index locateElement(size_t input, const Offsets &start, Index element);
  void prefetchNextSquares(size_t input, const Offsets &start, Index first);
  Fields readInPlace(size_t input, const Offsets &row, Index column,
                     std::optional<Index> valid, Index first, int64_t steps);
  Index locateInPanels(Index column, Index element) const;

  Emitter &emitter;
  const Core &core;
  const BlockGrid &grid;
  Operands &operands;
  const Contraction &contraction;

  /// The inputs of the columns, and those of the rows.
  ArrayRef<size_t> ofColumns;
  ArrayRef<size_t> ofRows;
  bool isPackedAlready;
  Copies panels;
  /// Empty if the tiles read the inputs of the rows in place.
  Copies rowCopies;
  /// For an input whose elements are not evenly spaced, the offset of each one
  /// of the leaf. Null for the others.
  SmallVector<Value> offsetTables;

  ResultBlock block;
  Span leaf;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_TILEINPUTS_H
