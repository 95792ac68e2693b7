#include "TileResults.h"

#include "Shuffles.h"

using namespace mlir;
using namespace mlir::red;

namespace {
struct ResultWriter {
  /// Writes `count` results that follow one another along `group`.
  void writeLine(const StateArray &states, const Offsets &first,
                 const Group &group, Index count, bool isWhole) const {
    auto write = [&](Index at, std::optional<Index> valid) {
      contraction.write(
          {advance(first, group.strides, at), group.strides, grid.lanes, valid},
          states.load(at, grid.lanes));
    };
    Index whole = isWhole ? count : count - count % grid.lanes;
    emitter.loop(0, whole, grid.lanes,
                 [&](Index at) { write(at, std::nullopt); });
    emitter.when(whole < count, [&] { write(whole, count - whole); });
  }

  void writeRows(const StateArray &states) const {
    const Group &columns = grid.shape.columns;
    Point corner = locate({block.origin}, columns, block.columns.begin);
    emitter.loop(block.rows.size, [&](Index row) {
      writeLine(states.from(row * grid.width),
                locate(corner, rowGroups, block.rows.begin + row).offsets,
                columns, block.columns.size,
                (columns.extent % grid.lanes).is(0));
    });
  }

  /// Copies a vector of columns from `states` to the rows of `lines`.
  void transpose(const StateArray &states, const StateArray &lines,
                 int64_t pitch) const {
    emitter.loop(0, block.rows.size, grid.lanes, [&](Index first) {
      auto square = llvm::map_to_vector(llvm::seq(grid.lanes), [&](int64_t i) {
        return states.load((first + i) * grid.width, grid.lanes);
      });
      for (size_t member = 0; member < combiners.size(); ++member)
        for (size_t field = 0; field < square[0][member].size(); ++field) {
          SmallVector<Lanes> turned = transposeSquare(llvm::map_to_vector(
              square, [&](const State &row) { return row[member][field]; }));
          for (auto [row, vector] : llvm::zip_equal(square, turned))
            row[member][field] = vector;
        }
      for (int64_t i = 0; i < grid.lanes; ++i)
        lines.store(square[i], first + i * pitch);
    });
  }

  /// Writes results that are dense along the rows. A *lap* is one pass through
  /// the fastest group of rows, such as the pixels of one image. A block may
  /// span several laps, which do not adjoin in memory, so each is written
  /// alone.
  void writeColumns(const StateArray &states) const {
    int64_t pitch =
        llvm::alignTo(grid.stateCapacity / grid.panel, grid.lanes) + grid.lanes;
    StateArray lines = StateArray::allocate(
        emitter, combiners.identity(emitter, 1), grid.lanes * pitch);
    const Group &dense = rowGroups.back();
    Index begin = block.rows.begin;
    Index end = begin + block.rows.size;
    bool isOneLap = rowGroups.size() == 1;
    auto writeLap = [&](Index column, Index lap) {
      Index first = isOneLap ? begin : max(begin, lap * dense.extent);
      Index last = isOneLap ? end : min(end, (lap + 1) * dense.extent);
      Point corner = locate({block.origin}, rowGroups, first);
      emitter.loop(min(block.columns.size - column, grid.lanes), [&](Index i) {
        writeLine(lines.from(i * pitch + first - begin),
                  advance(corner.offsets, grid.shape.columns.strides,
                          block.columns.begin + column + i),
                  dense, last - first, /*isWhole=*/false);
      });
    };
    emitter.loop(0, block.columns.size, grid.lanes, [&](Index column) {
      transpose(states.from(column), lines, pitch);
      emitter.loop(isOneLap ? 0 : begin / dense.extent,
                   isOneLap ? 1 : ceilDiv(end, dense.extent), 1,
                   [&](Index lap) { writeLap(column, lap); });
    });
  }

  Emitter &emitter;
  const BlockGrid &grid;
  const Contraction &contraction;
  const CombinerSet &combiners;
  const ResultBlock &block;
  /// The groups of the rows, as the epilogue sees them.
  SmallVector<Group, 2> rowGroups;
};
} // namespace

void red::writeResults(Emitter &emitter, StridedOp op, const BlockGrid &grid,
                       const Contraction &contraction, const ResultBlock &block,
                       const StateArray &states) {
  ResultWriter writer{emitter,     grid,
                      contraction, contraction.combiners,
                      block,       grid.shape.rows};
  // A padded image has gaps between its lines, which keep their groups from
  // merging. The results have none, so the inputs' strides are dropped, unless
  // a rescue needs them to read a slice again.
  if (!rescuesSlices(op))
    for (Group &group : writer.rowGroups)
      std::fill_n(group.strides.begin(), op.getInputs().size(), 0);
  mergeKnownNeighbours(writer.rowGroups);
  if (hasTransposedResults(op, grid.shape))
    writer.writeColumns(states);
  else
    writer.writeRows(states);
}
