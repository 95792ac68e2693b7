// Cuts a contraction into blocks that suit the caches and the threads.

#include "red/Order/Order.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/CpuTiles.h"

using namespace mlir;
using namespace mlir::red;

/// The room for a block's panels, and for its states. Both stay in any L2.
static constexpr int64_t kPanelBytes = 256 << 10;
static constexpr int64_t kStateBytes = 64 << 10;
/// A single panel beyond this would take too much of the stack.
static constexpr int64_t kMostPanelBytes = 1 << 20;
/// A block is at most this wide, so that a few rows of its states stay in L1.
static constexpr int64_t kWidestBlock = 256;
/// It is wider if it has one row of tiles, or if those write their own results.
/// Then it reads or writes whole pages of each row, which the CPU prefetches.
static constexpr int64_t kWidestStreamedBlock = 2048;
/// With this many rows, packing takes about a hundredth of a block's time.
static constexpr int64_t kHighestBlock = 512;
/// A block is not cut below this many tiles of rows just to make more tasks.
static constexpr int64_t kFewestTilesDown = 4;
/// More results than this give the threads enough blocks without any parts.
static constexpr int64_t kMostResultsInParts = 16 << 10;

/// A multiple of `unit`, but at least one.
static Index roundDown(Index number, int64_t unit) {
  return max(number / unit, 1) * unit;
}

BlockGrid::BlockGrid(StridedOp op, const Layout &layout, int64_t stateBytes,
                     int64_t columnBytes, Index threads)
    : shape(layout, op.getCpuSchedule().getTiles().getAlong()),
      tiles(op.getCpuSchedule().getTiles()),
      lanes(countTileLanes(op, op.getCpuSchedule().getVectorBits())),
      panel(lanes * tiles.getVectors()), rows(countPoints(shape.rows)),
      length(countPoints(layout.reduced)) {
  int64_t tileRows = tiles.getRows();
  Condition isOneLeaf = length <= kContractionLeaf;
  // Transposed results are written in squares.
  int64_t rowsOfOneLeaf =
      tileRows * (hasTransposedResults(op, shape) ? lanes : 1);
  stateCapacity = std::max(kStateBytes / stateBytes, rowsOfOneLeaf * panel);

  Index widest = min(
      select(rows <= tileRows || tiles.getWritesAtOnce(), kWidestStreamedBlock,
             kWidestBlock),
      stateCapacity / min(roundUp(rows, tileRows),
                          select(isOneLeaf, rowsOfOneLeaf, kHighestBlock / 2)));
  if (tiles.getPacks() && shape.sharesColumns && columnBytes != 0 &&
      panel * kContractionLeaf * columnBytes <= kMostPanelBytes) {
    packs = tiles.getFewRows() <= 0 ? true : rows > tiles.getFewRows();
    panelCapacity =
        std::max(kPanelBytes / columnBytes, panel * kContractionLeaf);
    widest = select(packs,
                    min(widest, panelCapacity / min(length, kContractionLeaf)),
                    widest);
  }

  // Narrower blocks cost little, and lower ones pack the same panels again. So
  // the rows are cut last, and only until the threads get equal shares.
  Index matrices = countPoints(shape.batch);
  Index wanted = select(threads > 1, threads * kFewestTasksPerThread, 1);
  Index mostCuts = max(rows / (kFewestTilesDown * tileRows), 1);
  width = min(roundDown(widest, panel),
              roundUp(ceilDiv(shape.columns.extent,
                              ceilDiv(wanted, matrices * mostCuts)),
                      panel));
  width = roundUp(ceilDiv(shape.columns.extent, countColumnBlocks()), panel);

  Index fewestCuts =
      ceilDiv(rows, roundDown(select(isOneLeaf, kHighestBlock,
                                     min(stateCapacity / width, kHighestBlock)),
                              tileRows));
  // Short slices spend their time on the results. A task then takes whole rows,
  // as in the kernel that reads those. Otherwise they would move between the
  // caches of the cores, which can take three times as long as computing them.
  Condition takesWholeRows = length <= kContractionRun && threads > 1 &&
                             matrices * mostCuts >= threads;
  fewestCuts =
      max(fewestCuts,
          select(takesWholeRows, min(ceilDiv(threads, matrices), mostCuts), 1));
  blocksPerTask = select(takesWholeRows, countColumnBlocks(), 1);
  Index strips = matrices * countColumnBlocks() / blocksPerTask;
  Index evenCuts = min(min(roundUp(fewestCuts, threads), mostCuts),
                       ceilDiv(2 * wanted, strips));
  height = roundUp(ceilDiv(rows, select(strips * fewestCuts % threads == 0,
                                        fewestCuts, max(fewestCuts, evenCuts))),
                   tileRows);
  rowsAtOnce = select(isOneLeaf, min(height, rowsOfOneLeaf), height);

  Index leaves = ceilDiv(length, kContractionLeaf);
  Condition isCut = !isOneLeaf &&
                    countPoints(layout.kept) <= kMostResultsInParts &&
                    countBlocks() < threads;
  leavesPerPart = select(
      isCut, ceilPowerOfTwo(ceilDiv(leaves, ceilDiv(wanted, countBlocks()))),
      leaves);
  parts = ceilDiv(leaves, leavesPerPart);
}
