// The CPU strategies. Each reduces one tile of one slab to states in memory.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_STRATEGIES_H
#define RED_LIB_CONVERSION_REDTOVECTOR_STRATEGIES_H

#include "Conversion/Common/Operands.h"
#include "Conversion/Common/StateArray.h"
#include "Prefetcher.h"
#include "red/Schedule/Cpu/CpuSchedule.h"

namespace mlir::red {

/// A strategy may write this many states past the end of its results.
inline constexpr int64_t kStatePadding = kMaxLanes;

/// How a tile of whole slices is finished while it is read. Its states are of
/// use only to a rescue, and storing them takes time.
struct AtOnce {
  Condition keepsStates = false;
  /// A byte to set if a state is doubtful although it raised no flag. Null if
  /// no state can be doubtful.
  Value needsStates;
};

/// `width` slices along the fastest kept group, `length` elements of each.
struct Tile {
  Point first;
  Index width;
  Index length;
  /// Where the states go.
  std::optional<StateArray> results;
  std::optional<AtOnce> atOnce = std::nullopt;
  /// If so, how many results from its first on may be written and overwritten.
  Index room = 0;
  /// How many segments of each slice it has.
  Index segments = 1;
};

/// What a strategy works with.
struct CpuReduction {
  const Group &getKept() const { return layout.kept.back(); }
  const Group &getReduced() const { return layout.reduced.back(); }
  /// For a layout with several kept groups.
  const Group &getSlabs() const { return layout.kept[layout.kept.size() - 2]; }
  bool hasLengthUpTo(int64_t most) const {
    return red::hasLengthUpTo(version, layout, most);
  }
  /// How many slices to take at once where each has a lane.
  int64_t getColumnLanes() const;
  /// The same after transposing, which leaves few lanes spare.
  int64_t getTransposedLanes() const {
    return std::min(getColumnLanes() * (sizes.bits == 512 ? 2 : 1), kMaxLanes);
  }

  /// The tile that starts `slabs` slabs after `tile`.
  Tile skipSlabs(const Tile &tile, Index slabs) const;
  /// Hands on the states of a tile's slices from `at` on: all lanes of `state`,
  /// or the `valid` ones.
  void deliver(const Tile &tile, const State &state, Index at,
               std::optional<Index> valid = std::nullopt) const;

  /// `left`, whose first `count` lanes have merged with those of `right`. The
  /// positions of these count from `distance` further on.
  State mergeSome(const State &left, const State &right, Index distance,
                  Index count) const;

  /// Stack memory for `size` states.
  StateArray allocateStates(int64_t size) const {
    return StateArray::allocate(emitter, combiners.identity(emitter, 1),
                                size + kStatePadding);
  }

  Emitter &emitter;
  Operands &operands;
  const CombinerSet &combiners;
  Layout layout;
  CpuVersionAttr version;
  VectorSizes sizes;
  Prefetcher prefetcher;
};

/// Runs the strategy of `reduction.version` on `tile`, and on the same tile of
/// each of the next slabs, `slabs` in all.
void emitTiles(const CpuReduction &reduction, const Tile &tile, Index slabs);

using EmitTile = void (*)(const CpuReduction &reduction, const Tile &tile);
/// Runs a strategy for rows on the segments of `tile`, and merges their states.
void emitAcrossSegments(const CpuReduction &reduction, const Tile &tile,
                        EmitTile emitRows);

/// Rows of a known, short length that follow one another without a gap.
void emitPackedRows(const CpuReduction &reduction, const Tile &tile);
/// Short rows by way of the L1 cache, where each gets a lane.
void emitTransposedRows(const CpuReduction &reduction, const Tile &tile);
/// A few neighbouring rows at once, whose results share a vector.
void emitShortRows(const CpuReduction &reduction, const Tile &tile);
/// A few leaves of each row, a few rows at once.
void emitRows(const CpuReduction &reduction, const Tile &tile);
/// Many leaves of each row, a few leaves at once.
void emitLongRows(const CpuReduction &reduction, const Tile &tile);
/// `slabs` narrow slabs, several in each vector.
void emitPackedColumns(const CpuReduction &reduction, const Tile &tile,
                       Index slabs);
/// A few rows at a time, into a strip of accumulators in the cache. If that is
/// all the rows, the accumulators stay in registers.
void emitColumns(const CpuReduction &reduction, const Tile &tile);
/// Many narrow rows as one wide row, whose lanes merge at the end.
void emitNarrowColumns(const CpuReduction &reduction, const Tile &tile);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_STRATEGIES_H
