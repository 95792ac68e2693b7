// How the blocks and threads of a GPU share a contraction.

#ifndef RED_LIB_CONVERSION_REDTOGPU_CONTRACTIONPLAN_H
#define RED_LIB_CONVERSION_REDTOGPU_CONTRACTIONPLAN_H

#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// The most leaves that one block merges by itself. Each doubling takes another
/// slot of the stack on which its threads keep their states.
inline constexpr int64_t kMostLeavesPerPart = 64;

/// The rows or the columns of a matrix of results, with the inputs that move
/// along them. No input belongs to both sides.
struct Side {
  /// The rows or columns in the tile of a block.
  int64_t getTileWidth() const { return threads * perThread; }
  Index countTiles() const {
    return ceilDiv(countPoints(groups), getTileWidth());
  }

  /// The weights of these count the results, so `locate` gives their numbers.
  SmallVector<Group, 2> groups;
  SmallVector<size_t> inputs = {};
  /// What goes through shared memory in the place of the inputs.
  SmallVector<Value> factors = {};
  /// Whether neighbours in memory belong to neighbouring results, and not to
  /// one slice.
  Condition liesAcross = false;
  int64_t threads = 1;
  int64_t perThread = 1;
};

/// One kernel. All its numbers are powers of two.
struct TilePlan {
  int64_t countThreads() const { return rows.threads * columns.threads * runs; }
  /// In shared memory, the distance from the factors of one step to those of
  /// the next. Its padding spreads the steps over the banks.
  int64_t getPitch(const Side &side) const {
    return side.getTileWidth() * runs + std::max<int64_t>(side.perThread, 2);
  }
  Index countTiles() const {
    return countPoints(batch) * rows.countTiles() * columns.countTiles();
  }

  Side rows;
  /// Neighbouring threads take neighbouring columns.
  Side columns;
  SmallVector<Group, 2> batch;
  /// The runs of a slice that different threads of a block take at once.
  int64_t runs = 1;
  /// The steps of each run that shared memory holds at once.
  int64_t depth = 1;
  /// Each tile has a block for each *part*: so many leaves of its slices.
  Index leavesPerPart = 1;
  Index parts = 1;
  Condition applies = true;
};

struct ContractionPlan {
  ContractionPlan(StridedOp op, const Layout &layout);

  /// The kept groups, in the order in which the results lie in memory.
  SmallVector<Group, 2> kept;
  /// At most one of these applies to a call.
  SmallVector<TilePlan, 0> tiled;
  /// Whether none does. Then each thread reads a slice of its own.
  Condition isDirect = true;
  /// Those of the plan that applies.
  Index parts = 1;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOGPU_CONTRACTIONPLAN_H
