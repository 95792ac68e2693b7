// How a CPU cuts up a contraction. None of this changes a result.
//
// The results are a batch of matrices (ContractionShape.h). A task computes a
// *block* of one matrix. It goes through that in *tiles* of a few rows by a few
// vectors, whose accumulators fill the registers. So each element that it loads
// serves a whole row or column of a tile.
//
// If a block has many rows, the inputs of its columns are first *packed*: they
// are copied into *panels*, each as wide as a tile, which the tiles then read
// from start to end.

#ifndef RED_SCHEDULE_CPU_CPUTILES_H
#define RED_SCHEDULE_CPU_CPUTILES_H

#include "red/Schedule/Common/ContractionShape.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

/// How many results of `op` share a vector.
int64_t countTileLanes(StridedOp op, int64_t vectorBits);

/// Whether `input` is dense along the slices and not along the columns, as the
/// weights in `x @ w.T` are. It is then read in squares, which are transposed.
bool isTransposed(const Layout &layout, const ContractionShape &shape,
                  size_t input);
/// Whether the first output is dense along the rows and not along the columns.
bool hasTransposedResults(StridedOp op, const ContractionShape &shape);

CpuTilesAttr chooseCpuTiles(StridedOp op, const Layout &layout,
                            const CpuTarget &target, int64_t vectorBits);

LogicalResult verifyCpuTiles(StridedOp op, CpuTilesAttr tiles);

/// The blocks of a contraction that has a schedule, and is not empty.
struct BlockGrid {
  /// In a panel, one column takes `columnBytes` for each element of a slice.
  /// That is 0 if nothing is left to pack.
  BlockGrid(StridedOp op, const Layout &layout, int64_t stateBytes,
            int64_t columnBytes, Index threads);

  Index countColumnBlocks() const {
    return ceilDiv(shape.columns.extent, width);
  }
  Index countRowBlocks() const { return ceilDiv(rows, height); }
  Index countBlocks() const {
    return countPoints(shape.batch) * countRowBlocks() * countColumnBlocks();
  }
  Index countWorkspaceStates() const {
    return select(parts > 1, countBlocks() * parts * height * width, 0);
  }

  ContractionShape shape;
  CpuTilesAttr tiles;
  int64_t lanes;
  /// The columns of a panel.
  int64_t panel;
  /// The rows of a matrix, and the elements of a slice.
  Index rows;
  Index length;

  Condition packs = false;
  /// The room on the stack: for the elements of all panels of one factor, and
  /// for the states of the rows that are reduced together.
  int64_t panelCapacity = 0;
  int64_t stateCapacity;

  /// The size of a block, in whole panels and tiles.
  Index width;
  Index height;
  /// How many of its rows are reduced before their results are written. If the
  /// slices have several leaves, that is all of them, since each leaf needs
  /// other panels.
  Index rowsAtOnce;
  /// One, or all the blocks that have the same rows.
  Index blocksPerTask;

  /// If the blocks are too few for the threads, the slices are cut into parts,
  /// each of all the leaves or of a power of two of them.
  Index leavesPerPart;
  Index parts = 1;
};

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUTILES_H
