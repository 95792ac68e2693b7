#include "ContractionPlan.h"

#include "Conversion/Common/Contraction.h"
#include "red/Schedule/Common/ContractionShape.h"
#include "red/Schedule/Gpu/GpuTarget.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kMostThreads = 256;
static constexpr int64_t kMostPerThread = 4;
/// The states of a thread's results fit in its registers if they are this
/// small, although it holds them twice: for a run, and for a leaf.
static constexpr int64_t kStateBytesPerThread = 128;
/// So many neighbouring `f16` fill a sector of memory.
static constexpr int64_t kDeepest = 16;
/// So few rows would leave most threads of a square tile idle. Those threads
/// take further runs instead, if a slice has more than two.
static constexpr int64_t kFewRows = 8;
static constexpr int64_t kRunsAtOnce = 8;
/// Slices are cut into parts until each multiprocessor of a large GPU has four
/// blocks.
static constexpr int64_t kWantedBlocks = 528;

/// The least power of two that holds `count`, but at most `limit`, which also
/// stands in for a dynamic count.
static int64_t cover(Index count, int64_t limit) {
  int64_t known = std::clamp<int64_t>(count.getConstant().value_or(limit), 1,
                                      std::max<int64_t>(limit, 1));
  return static_cast<int64_t>(llvm::PowerOf2Ceil(known));
}

/// Dynamic strides count as the longest, and keep their order.
static SmallVector<Group, 2> sortByOutput(ArrayRef<Group> groups) {
  auto isSlower = [](const Group &a, const Group &b) {
    auto getStride = [](const Group &group) {
      std::optional<int64_t> known = group.strides.back().getConstant();
      return known ? std::abs(*known) : llvm::maxIntN(64);
    };
    return getStride(a) > getStride(b);
  };
  SmallVector<Group, 2> kept;
  for (const Group &group : groups)
    kept.insert(llvm::upper_bound(kept, group, isSlower), group);
  Index weight = 1;
  for (Group &group : llvm::reverse(kept))
    group.weight = std::exchange(weight, weight * group.extent);
  return kept;
}

/// The first input that moves both ways decides for its side.
static Condition liesAcross(const Side &side, const Layout &layout) {
  for (size_t input : side.inputs) {
    Index across = side.groups.empty() ? 0 : side.groups.back().strides[input];
    Index along = layout.reduced.back().strides[input];
    if (across.is(0) || along.is(0))
      continue;
    // The JIT leaves a stride dynamic only if it is not short.
    for (auto [stride, answer] : {std::pair(across, true), {along, false}})
      if ((abs(stride) <= kLongestShuffledStride).isTrue())
        return answer;
    return abs(across) < abs(along);
  }
  return false;
}

/// Finds the rows and the columns. Where no load serves several rows, as in a
/// depthwise convolution, all results count as the columns of one row.
static TilePlan findSides(StridedOp op, const Layout &layout) {
  TilePlan plan{{}, {layout.kept}, {}};
  for (size_t along = 0; along < layout.kept.size(); ++along)
    if (ContractionShape shape(layout, along);
        shape.sharesColumns &&
        (plan.rows.groups.empty() || shape.batch.size() < plan.batch.size()))
      plan = {{shape.rows}, {{shape.columns}}, shape.batch};

  for (size_t input = 0; input < layout.getNumInputs(); ++input) {
    bool movesAcross = llvm::any_of(plan.columns.groups, [&](const Group &own) {
      return !own.strides[input].is(0);
    });
    (movesAcross ? plan.columns : plan.rows).inputs.push_back(input);
  }
  for (Side *side : {&plan.rows, &plan.columns}) {
    side->liesAcross = liesAcross(*side, layout);
    side->factors = findFactors(op, side->inputs);
  }
  // A warp should store neighbouring results.
  if (!plan.rows.groups.empty() && plan.rows.groups.back().weight.is(1))
    std::swap(plan.rows, plan.columns);
  return plan;
}

/// Gives a side as many results for each thread as the other side has threads,
/// at most. Then no thread has to stage more than one element for each step.
static void widen(Side &side, const Side &other, int64_t most) {
  side.perThread = cover(ceilDiv(countPoints(side.groups), side.threads),
                         std::min({kMostPerThread, other.threads, most}));
}

/// 16 x 16 threads with 4 x 4 results each, if there are that many.
static TilePlan planSquare(TilePlan plan, int64_t threads, int64_t results) {
  Side &rows = plan.rows;
  Side &columns = plan.columns;
  int64_t root = int64_t{1} << (llvm::Log2_64(threads) / 2);
  columns.threads = cover(countPoints(columns.groups),
                          threads / cover(countPoints(rows.groups), root));
  rows.threads = cover(countPoints(rows.groups), threads / columns.threads);
  widen(rows, columns, results);
  widen(columns, rows, results / rows.perThread);
  return plan;
}

/// For few rows: 32 columns, with a thread for each of 8 runs of each.
static TilePlan planThin(TilePlan plan, int64_t threads, int64_t results,
                         Index length) {
  Side &rows = plan.rows;
  Side &columns = plan.columns;
  Index runs = ceilDiv(length, kContractionRun);
  columns.threads =
      cover(countPoints(columns.groups), threads / cover(runs, kRunsAtOnce));
  plan.runs = cover(runs, std::min(threads / columns.threads,
                                   kContractionLeaf / kContractionRun));
  widen(rows, columns, results);
  rows.threads = cover(
      ceilDiv(countPoints(rows.groups), rows.perThread),
      std::min(kMostPerThread / rows.perThread, threads / plan.countThreads()));
  return plan;
}

static int64_t countSharedBytes(const TilePlan &plan, int64_t stateBytes) {
  // Each array may start with a gap that aligns it.
  constexpr int64_t kGap = 8;
  int64_t bytes =
      plan.runs == 1
          ? 0
          : (plan.countThreads() * plan.rows.perThread + kGap) * stateBytes;
  for (const Side *side : {&plan.rows, &plan.columns})
    for (Value factor : side->factors)
      bytes +=
          kGap + plan.depth * plan.getPitch(*side) * countFactorBytes(factor);
  return bytes;
}

ContractionPlan::ContractionPlan(StridedOp op, const Layout &layout)
    : kept(sortByOutput(layout.kept)) {
  GpuTarget target = GpuTarget::of(op);
  int64_t stateBytes =
      createContractionCombiners(op, target.instructions).getStateBytes();
  int64_t threads = std::min(kMostThreads, target.blockThreads);
  auto results = static_cast<int64_t>(llvm::bit_floor<uint64_t>(
      std::max<int64_t>(kStateBytesPerThread / stateBytes, 1)));
  // Each result of a thread would get its own copy of the code of a rescue.
  if (rescuesSlices(op))
    results = std::min(results, kMostPerThread);
  Index length = countPoints(layout.reduced);
  Index leaves = ceilDiv(length, kContractionLeaf);

  // A plan applies if it suits the call, and no earlier one does.
  auto consider = [&](TilePlan plan, Condition suits) {
    plan.applies = isDirect && suits;
    plan.depth = cover(length, kDeepest);
    while (plan.depth > 0 &&
           countSharedBytes(plan, stateBytes) > target.sharedBytes)
      plan.depth /= 2;
    if (plan.depth == 0 || plan.applies.isFalse())
      return;
    if (!leaves.is(1)) {
      Index wanted = ceilDiv(kWantedBlocks, plan.countTiles());
      plan.leavesPerPart = min(ceilPowerOfTwo(max(ceilDiv(leaves, wanted), 1)),
                               kMostLeavesPerPart);
      plan.parts = ceilDiv(leaves, plan.leavesPerPart);
    }
    parts = select(plan.applies, plan.parts, parts);
    isDirect = isDirect && !suits;
    tiled.push_back(plan);
  };

  Layout sorted = layout;
  sorted.kept = kept;
  TilePlan sides = findSides(op, sorted);
  if (sides.rows.factors.empty() && sides.columns.factors.empty())
    return;
  TilePlan turned = sides;
  std::swap(turned.rows, turned.columns);
  for (const TilePlan &each : {turned, sides})
    consider(planThin(each, threads, results, length),
             countPoints(each.rows.groups) <= kFewRows &&
                 length > 2 * kContractionRun);
  // Shared memory gains nothing if no load serves several rows, and a warp's
  // loads are already neighbours.
  if (!sides.rows.groups.empty() || !sides.columns.liesAcross.isTrue())
    consider(planSquare(sides, threads, results), true);
}
