#include "Transposing.h"

#include "Shuffles.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// Slabs of up to this many rows would leave most of a block unused.
static constexpr int64_t kLongestStackedSlab = 4;
/// A copy takes too few instructions to be a loop's whole body.
static constexpr int64_t kCopiesAtOnce = 4;

static int64_t roundToPowerOfTwo(int64_t number) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(number));
}

namespace {
/// Copies a batch of one input, so that row r starts at `r * pitch`. Stores may
/// take more than they need, as long as a later one follows or the row has
/// room. Each load prefetches the same place of the slab that is `slabsAhead`
/// later.
class BatchCopier {
public:
  BatchCopier(const CpuReduction &reduction, const Slabs &batch, size_t input,
              int64_t lanes, Value buffer, Index pitch, Index slabsAhead)
      : emitter(reduction.emitter), operands(reduction.operands),
        prefetcher(reduction.prefetcher), batch(batch), input(input),
        lanes(lanes), buffer(buffer), pitch(pitch), slabsAhead(slabsAhead),
        stride(batch.strides[input]),
        down(reduction.getReduced().strides[input]),
        bits(operands.getLoadedType(input).getIntOrFloatBitWidth()),
        block(kBlockBits / bits) {}

  void copy() {
    int64_t span = roundToPowerOfTwo(batch.mostWidth);
    emitter.loop(copyMost(batch.leastWidth), batch.count, 1, [&](Index slab) {
      emitter.loop(batch.length, [&](Index row) {
        emitter.store(load(stride * slab + down * row, span, batch.width),
                      buffer, row * pitch + slab * batch.width);
      });
    });
  }

private:
  Lanes load(Index at, int64_t count,
             std::optional<Index> valid = std::nullopt) {
    Offsets offsets = batch.first;
    offsets[input] = offsets[input] + at;
    if (prefetcher.isOn())
      prefetcher.fetch(input, offsets[input] + stride * slabsAhead, 1, count);
    return operands.load(input,
                         {offsets, Offsets(offsets.size(), 1), count, valid});
  }

  /// How many slabs can be copied in whole groups, if the loads of a group end
  /// `reach` after its start. The last group may go on beyond the batch, but
  /// none beyond the input.
  Index countInGroups(int64_t group, Index reach) {
    Index room = operands.getEnd(input) - batch.first[input] - reach;
    Index all = roundUp(batch.count, group);
    return emitter.chooseIndex(
        (all - group) * stride <= room, [&] { return all; },
        [&] {
          return select(room < 0, 0,
                        (max(room, 0) / max(stride * group, 1) + 1) * group);
        });
  }

  /// Takes the fastest way for the batch's width, which is at least `width`.
  /// Returns how many slabs that has copied.
  Index copyMost(int64_t width) {
    // With an open width, only the common ones get code of their own.
    if (width > 4 && batch.leastWidth != batch.mostWidth)
      width = roundToPowerOfTwo(width);
    int64_t padded = roundToPowerOfTwo(width);
    if (width > std::min(batch.mostWidth, kMostPackedColumns) ||
        padded > std::max(block, lanes / 2))
      return copyRows(std::max(block, roundToPowerOfTwo(batch.leastWidth)));
    return emitter.chooseIndex(
        batch.width == width && down == width,
        [&] { return transpose(width, 2); },
        [&] { return copyMost(width + 1); });
  }

  /// Runs `body` on groups of slabs below `count`, with their places in the
  /// input and in the buffer. LLVM would multiply those out in every turn.
  void forEachGroup(Index count, int64_t group, Index row,
                    function_ref<void(Index, Index)> body) {
    auto wrap = [&](Index from, Index to) {
      return State{
          {Lanes(emitter, from.get(emitter)), Lanes(emitter, to.get(emitter))}};
    };
    emitter.loop(0, count, group, wrap(down * row, pitch * row),
                 [&](Index, const State &places) {
                   Index from = emitter.index(Value(places[0][0]));
                   Index to = emitter.index(Value(places[0][1]));
                   body(from, to);
                   return wrap(from + stride * group, to + batch.width * group);
                 });
  }

  /// A load and a store of `span` elements for each row, or of more if needed.
  Index copyRows(int64_t span) {
    auto copyAll = [&] {
      Index count = countInGroups(kCopiesAtOnce,
                                  stride * (kCopiesAtOnce - 1) +
                                      max(down * (batch.length - 1), 0) + span);
      emitter.loop(batch.length, [&](Index row) {
        forEachGroup(count, kCopiesAtOnce, row, [&](Index from, Index to) {
          for (int64_t i = 0; i < kCopiesAtOnce; ++i)
            emitter.store(load(from + stride * i, span), buffer,
                          to + batch.width * i);
        });
      });
      return count;
    };
    return emitter.chooseIndex(span >= batch.mostWidth || batch.width <= span,
                               copyAll, [&] { return copyRows(2 * span); });
  }

  /// The elements that one load takes of slabs of this width.
  int64_t getPiece(int64_t width) const {
    return std::max(block, roundToPowerOfTwo(width));
  }

  /// For rows that adjoin. Slabs of a few rows that adjoin too are *stacked*:
  /// several share a load. This tries each such length from `length` on.
  Index transpose(int64_t width, int64_t length) {
    int64_t piece = getPiece(width);
    int64_t perPiece = piece / roundToPowerOfTwo(width);
    int64_t group = lanes / piece * perPiece;
    auto transposeApart = [&] {
      Index lastRow = roundUp(batch.length, perPiece) - perPiece;
      Index count =
          countInGroups(group, stride * (group - 1) + lastRow * width + piece);
      auto moveRows = [&](Index from, Index to) {
        moveGroup(width, perPiece, stride, from, to);
      };
      // The longer loop goes inside.
      emitter.when(
          batch.mostLength <= kLongestShortColumn,
          [&] {
            emitter.loop(0, batch.length, perPiece, [&](Index row) {
              forEachGroup(count, group, row, moveRows);
            });
          },
          [&] {
            forEachGroup(count, group, 0, [&](Index from, Index to) {
              emitter.loop(0, batch.length, perPiece, [&](Index row) {
                moveRows(from + row * width, to + row * pitch);
              });
            });
          });
      return count;
    };
    if (length > kLongestStackedSlab || perPiece == 1 ||
        batch.mostLength > kLongestShortColumn)
      return transposeApart();
    auto transposeStacked = [&] {
      Index count =
          countInGroups(group, (group * length - perPiece) * width + piece);
      forEachGroup(count, group, 0, [&](Index from, Index to) {
        moveGroup(width, length, perPiece * width, from, to);
      });
      return count;
    };
    return emitter.chooseIndex(
        batch.length == length && stride == length * width, transposeStacked,
        [&] { return transpose(width, length + 1); });
  }

  /// Stores `rows` rows of a group of slabs, from loads that are `apart`. Each
  /// row of a slab moves as one word.
  void moveGroup(int64_t width, int64_t rows, Index apart, Index from,
                 Index to) {
    int64_t padded = roundToPowerOfTwo(width);
    int64_t piece = getPiece(width);
    SmallVector<SmallVector<Lanes>> pieces(rows);
    for (int64_t i = 0; i < lanes / piece * rows; ++i, from = from + apart)
      pieces[i % rows].push_back(load(from, piece));
    auto words = llvm::map_to_vector(pieces, [&](ArrayRef<Lanes> own) {
      Lanes vector = concatenate(own);
      if (rows == 1)
        return vector;
      if (width != padded)
        vector = vector.shuffle(vector, lanes, [&](int64_t lane) {
          return lane - lane % block + lane % block / padded * width +
                 lane % padded;
        });
      return vector.regroup(emitter.getIntegerType(padded * bits));
    });
    for (Lanes shuffled : deinterleave(words)) {
      Lanes vector = shuffled.regroup(operands.getLoadedType(input));
      if (width != padded)
        vector = vector.shuffle(vector, lanes, [&](int64_t lane) {
          return (lane / width * padded + lane % width) % lanes;
        });
      emitter.store(vector, buffer, to);
      to = to + pitch;
    }
  }

  Emitter &emitter;
  Operands &operands;
  const Prefetcher &prefetcher;
  const Slabs &batch;
  size_t input;
  int64_t lanes;
  Value buffer;
  Index pitch;
  Index slabsAhead;
  Index stride;
  Index down;
  int64_t bits;
  /// The elements in a block.
  int64_t block;
};

/// How many slabs a batch has, and the room that they take.
class BatchSize {
public:
  BatchSize(const CpuReduction &reduction, const Slabs &slabs, int64_t lanes)
      : slabs(slabs), lanes(lanes) {
    int64_t bits = 0;
    for (size_t input = 0; input < reduction.operands.getNumInputs(); ++input) {
      int64_t own =
          reduction.operands.getLoadedType(input).getIntOrFloatBitWidth();
      bits += own;
      shuffled = std::min(shuffled, reduction.sizes.bits / own);
      block = std::max(block, kBlockBits / own);
    }
    shuffled = std::max(shuffled, block);
    elements = getTransposedBytes(reduction.prefetcher.isOn()) * 8 / bits;
  }

  /// The lanes of a vector while it is being transposed.
  int64_t getShuffledLanes() const { return shuffled; }

  /// A power of two, and so whole groups of any kind.
  Index countSlabs() const {
    return floorPowerOfTwo(
        max(getMostColumns(slabs.length) / slabs.width, kCopiesAtOnce));
  }

  /// Stores and loads may go a vector beyond the last column.
  Index getPitch(Index columns) const {
    return roundUp(columns, shuffled) +
           std::max({shuffled, lanes, roundToPowerOfTwo(slabs.mostWidth)});
  }

  /// The most elements that any batch takes of an input's buffer.
  Index getCapacity() const {
    Index most = 0;
    for (int64_t length = 1; length <= slabs.mostLength; ++length)
      most = max(most, roundUp(length, block) *
                           getPitch(max(getMostColumns(length),
                                        kCopiesAtOnce * slabs.mostWidth)));
    return most;
  }

private:
  Index getMostColumns(Index length) const {
    return max(elements / max(length, 2), std::max(2 * shuffled, lanes));
  }

  const Slabs &slabs;
  int64_t lanes;
  int64_t shuffled = kMaxLanes;
  /// The most elements in a block of any input.
  int64_t block = 0;
  /// How many a batch should have.
  int64_t elements;
};
} // namespace

void red::forEachTransposed(const CpuReduction &reduction, const Slabs &slabs,
                            int64_t lanes,
                            function_ref<void(Index, Index, ReadRow)> reduce) {
  Emitter &emitter = reduction.emitter;
  Operands &operands = reduction.operands;
  BatchSize size(reduction, slabs, lanes);
  auto buffers = llvm::map_to_vector(
      llvm::seq(operands.getNumInputs()), [&](size_t input) {
        return emitter.allocateOnStack(operands.getLoadedType(input),
                                       size.getCapacity());
      });
  Index perBatch = size.countSlabs();
  Index pitch = size.getPitch(perBatch * slabs.width);
  Index slabsAhead =
      max(reduction.prefetcher.getDistance() / (slabs.length * slabs.width),
          perBatch);

  emitter.loop(0, slabs.count, perBatch, [&](Index first) {
    Slabs batch = slabs;
    batch.first = advance(slabs.first, slabs.strides, first);
    batch.count = min(slabs.count - first, perBatch);
    for (auto [input, buffer] : llvm::enumerate(buffers))
      BatchCopier(reduction, batch, input, size.getShuffledLanes(), buffer,
                  pitch, slabsAhead)
          .copy();

    Index columns = batch.count * slabs.width;
    emitter.loop(0, columns, lanes, [&](Index column) {
      auto read = [&](Sweep, Index row) {
        return operands.runPrologue(
            llvm::map_to_vector<4>(buffers, [&](Value buffer) {
              return emitter.load(buffer, row * pitch + column, lanes);
            }));
      };
      reduce(first * slabs.width + column, min(columns - column, lanes), read);
    });
  });
}
