// Very short rows, vectorized across rows: contiguous loads are shuffled until
// vector k holds element k of each row, or joined as they lie. A strided
// version gathers those vectors instead.

#include "Shuffles.h"
#include "Strategies.h"

#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

/// Whether `input` has one value for each row, as a row's maximum has.
static bool isSameAlongRow(const CpuReduction &reduction, size_t input) {
  return reduction.getReduced().strides[input].is(0);
}

/// Whether the rows of `input` follow one another, and so need shuffles.
static bool isPacked(const CpuReduction &reduction, size_t input) {
  return !reduction.version.getStrided() &&
         !reduction.getKept().strides[input].is(0) &&
         !isSameAlongRow(reduction, input);
}

static Lanes loadOneOfEachRow(const CpuReduction &reduction, size_t input,
                              const Offsets &offsets, int64_t rows) {
  return reduction.operands.load(input,
                                 {offsets, reduction.getKept().strides, rows});
}

/// Element k of each of `lanes` rows of one input, for every k.
static SmallVector<Lanes> loadAcross(const CpuReduction &reduction,
                                     size_t input, const Offsets &offsets,
                                     int64_t lanes) {
  int64_t length = reduction.version.getMaxLength();
  Offsets unit(reduction.operands.getNumInputs(), 1);
  auto load = [&](int64_t at, int64_t count) {
    return reduction.operands.load(input,
                                   {advance(offsets, unit, at), unit, count});
  };
  if (isSameAlongRow(reduction, input))
    return SmallVector<Lanes>(
        length, loadOneOfEachRow(reduction, input, offsets, lanes));
  SmallVector<Lanes> vectors;
  if (!isPacked(reduction, input)) {
    for (int64_t k = 0; k < length; ++k)
      vectors.push_back(loadOneOfEachRow(
          reduction, input, advance(offsets, reduction.getReduced().strides, k),
          lanes));
    return vectors;
  }
  if (lanes == 1 || length == 1) {
    for (int64_t k = 0; k < length; ++k)
      vectors.push_back(load(k, lanes));
    return vectors;
  }
  // Each block gets whole rows, so that no shuffle has to cross blocks.
  int64_t block = kBlockBits / reduction.operands.getBits(input);
  for (int64_t k = 0; k < length; ++k) {
    SmallVector<Lanes> blocks;
    for (int64_t row = 0; row < lanes; row += block)
      blocks.push_back(load(row * length + k * block, block));
    vectors.push_back(concatenate(blocks));
  }
  return deinterleave(vectors);
}

/// One leaf whose elements are all at hand.
static State reduceElements(const CpuReduction &reduction,
                            ArrayRef<Fields> elements) {
  const CombinerSet &combiners = reduction.combiners;
  auto length = static_cast<int64_t>(elements.size());
  Sweep sweep;
  sweep.lanes = elements.front().front().size();
  sweep.isShort = true;
  return sweepLeaf(combiners, sweep, [&](Sweep own, const State &context) {
    // Each element has a lane of the order to itself, unless any order will do.
    int64_t used = combiners.isExactIn(own) ? 1 : length;
    SmallVector<State> lanes(used, combiners.start(reduction.emitter, own));
    for (int64_t k = 0; k < length; ++k)
      lanes[k % used] =
          combiners.step(own, lanes[k % used], elements[k], k, context);
    for (State &lane : lanes)
      lane = combiners.settle(own, lane);
    return std::pair(combiners.joinByHalves(own, lanes),
                     Leaf{length, reduction.getReduced().weight});
  });
}

/// Whether rows can be joined as they lie, which takes a third of the shuffles.
/// Narrow integers would have to widen first, and positions need their numbers.
static bool joinsInPlace(const CpuReduction &reduction, int64_t lanes) {
  const CombinerTraits &traits = reduction.combiners.getTraits();
  int64_t length = reduction.version.getMaxLength();
  return llvm::isPowerOf2_64(length) && length >= 4 && lanes > 1 &&
         !reduction.version.getStrided() && traits.sweeps == 1 &&
         !traits.needsAscendingSteps && traits.laneBits >= 32;
}

/// Each step joins the halves of every row in two vectors, into one vector.
static State joinInPlace(const CpuReduction &reduction,
                         const Offsets &offsets) {
  const CombinerSet &combiners = reduction.combiners;
  int64_t length = reduction.version.getMaxLength();
  Sweep sweep;
  sweep.lanes = std::max(reduction.sizes.native, length);
  sweep.isShort = true;
  int64_t lanes = sweep.lanes;
  Offsets unit(offsets.size(), 1);
  auto load = [&](size_t input, int64_t vector) {
    if (isPacked(reduction, input))
      return reduction.operands.load(
          input, {advance(offsets, unit, vector * lanes), unit, lanes});
    if (isSameAlongRow(reduction, input)) {
      Lanes each = loadOneOfEachRow(reduction, input, offsets, lanes);
      return each.shuffle(each, lanes, [&](int64_t lane) {
        return (vector * lanes + lane) / length;
      });
    }
    Lanes row = reduction.operands.load(
        input, {offsets, reduction.getReduced().strides, length});
    return row.shuffle(row, lanes, [&](int64_t lane) { return lane % length; });
  };
  SmallVector<State> partials;
  // For each of those, the row in each lane.
  SmallVector<SmallVector<int64_t>> rows;
  for (int64_t vector = 0; vector < length; ++vector) {
    Fields terms = reduction.operands.runPrologue(llvm::map_to_vector<4>(
        llvm::seq(reduction.operands.getNumInputs()),
        [&](size_t input) { return load(input, vector); }));
    partials.push_back(combiners.settle(
        sweep, combiners.step(sweep, combiners.start(reduction.emitter, sweep),
                              terms, 0, {})));
    rows.emplace_back();
    for (int64_t lane = 0; lane < lanes; ++lane)
      rows.back().push_back((vector * lanes + lane) / length);
    // As soon as there are two of a size, which keeps few of them live.
    for (int64_t done = vector, half = length / 2; done % 2 == 1;
         done /= 2, half /= 2) {
      // The first half of each such piece comes from one vector.
      int64_t piece =
          std::max(2 * half, kBlockBits / combiners.getTraits().laneBits);
      auto pick = [&](int64_t lane) {
        int64_t within = lane % (piece / 2);
        return lane % piece / (piece / 2) * lanes + lane - lane % piece +
               within / half * 2 * half + within % half;
      };
      State later = partials.pop_back_val();
      auto take = [&](int64_t shift) {
        return zipFields(partials.back(), later, [&](Lanes a, Lanes b) {
          return a.shuffle(b, lanes,
                           [&](int64_t lane) { return pick(lane) + shift; });
        });
      };
      State low = take(0);
      partials.back() = combiners.join(sweep, low, take(half));
      SmallVector<int64_t> both = rows.pop_back_val();
      both.insert(both.begin(), rows.back().begin(), rows.back().end());
      for (int64_t lane = 0; lane < lanes; ++lane)
        rows.back()[lane] = both[pick(lane)];
    }
  }
  State ordered = mapFields(partials.front(), [&](Lanes field) {
    return field.shuffle(field, lanes, [&](int64_t row) {
      return llvm::find(rows.front(), row) - rows.front().begin();
    });
  });
  return combiners.conclude(sweep, ordered, {},
                            {length, reduction.getReduced().weight});
}

static void prefetchRows(const CpuReduction &reduction, const Offsets &offsets,
                         int64_t lanes) {
  if (lanes == 1)
    return;
  Offsets steps = llvm::map_to_vector<2>(
      llvm::seq(reduction.operands.getNumInputs()),
      [&](size_t input) { return Index(isPacked(reduction, input) ? 1 : 0); });
  reduction.prefetcher.fetchAhead(
      {offsets, steps, lanes * reduction.version.getMaxLength()});
}

static void reduceRowsAt(const CpuReduction &reduction, const Tile &tile,
                         Index row, int64_t lanes) {
  size_t numInputs = reduction.operands.getNumInputs();
  int64_t length = reduction.version.getMaxLength();
  Offsets offsets = tile.first.offsets;
  for (size_t input = 0; input < numInputs; ++input)
    offsets[input] =
        offsets[input] + row * (isPacked(reduction, input)
                                    ? length
                                    : reduction.getKept().strides[input]);
  if (joinsInPlace(reduction, lanes)) {
    prefetchRows(reduction, offsets, lanes);
    return reduction.deliver(tile, joinInPlace(reduction, offsets), row);
  }
  SmallVector<Fields> elements(length);
  for (size_t input = 0; input < numInputs; ++input)
    for (auto [k, vector] :
         llvm::enumerate(loadAcross(reduction, input, offsets, lanes)))
      elements[k].push_back(vector);
  for (Fields &element : elements)
    element = reduction.operands.runPrologue(element);
  Fields single = length == 1 && tile.atOnce
                      ? reduction.combiners.finishSingle(elements[0])
                      : Fields();
  // The position of a lone element is 0, and its input need not be fetched.
  auto isConstant = [](Value each) { return matchPattern(each, m_Constant()); };
  if (single.empty() || !llvm::all_of(single, isConstant))
    prefetchRows(reduction, offsets, lanes);
  if (single.empty())
    return reduction.deliver(tile, reduceElements(reduction, elements), row);
  ArrayRef<Index> strides = reduction.getKept().strides;
  reduction.operands.write(
      {advance(tile.first.offsets, strides, row), strides, lanes}, single);
}

void red::emitPackedRows(const CpuReduction &reduction, const Tile &tile) {
  int64_t lanes = reduction.sizes.native;
  for (size_t input = 0; input < reduction.operands.getNumInputs(); ++input)
    if (isPacked(reduction, input))
      lanes = std::max(lanes, reduction.sizes.bits /
                                  reduction.operands.getBits(input));

  if (joinsInPlace(reduction, lanes))
    lanes = std::max(reduction.sizes.native, reduction.version.getMaxLength());

  Index whole = tile.width - tile.width % lanes;
  reduction.emitter.loop(0, whole, lanes, [&](Index row) {
    reduceRowsAt(reduction, tile, row, lanes);
  });
  reduction.emitter.loop(whole, tile.width, 1, [&](Index row) {
    reduceRowsAt(reduction, tile, row, 1);
  });
}
