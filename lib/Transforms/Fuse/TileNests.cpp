// Runs a nest (Nests.h) in a loop over bands of its rows.

#include "MaskedKeys.h"
#include "Merger.h"
#include "Nests.h"
#include "PassDetail.h"
#include "red/Support/Index.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDTILENESTS
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// The ops between the members that need their results, and so must move behind
/// the loop. Fails if one of them has effects, or if a member needs it.
static FailureOr<SmallVector<Operation *>> findFollowers(const Nest &nest) {
  DenseSet<Operation *> members;
  for (const Nest::Member &member : nest.members)
    members.insert(member.op);
  SetVector<Operation *> followers;
  Operation *end = nest.members.back().op->getNextNode();
  for (Operation *op = nest.getHead(); op != end; op = op->getNextNode()) {
    bool needsMember = false;
    bool needsFollower = false;
    op->walk([&](Operation *inner) {
      for (Value operand : inner->getOperands()) {
        needsMember |= members.contains(operand.getDefiningOp());
        needsFollower |= followers.contains(operand.getDefiningOp());
      }
    });
    if (members.contains(op)
            ? needsFollower
            : (needsMember || needsFollower) && !isMemoryEffectFree(op))
      return failure();
    if (!members.contains(op) && (needsMember || needsFollower))
      followers.insert(op);
  }
  return SmallVector<Operation *>(followers.takeVector());
}

namespace {
class BandLoop {
public:
  BandLoop(const Bands &bands, int64_t bytes, std::optional<MaskedKeys> found)
      : nest(bands.nest), masked(std::move(found)),
        builder(nest.getHead().getLoc(), nest.members.back().op) {
    auto extents = llvm::map_to_vector(
        nest.getHead().getMixedExtents(),
        [&](OpFoldResult extent) { return Index(&builder, extent); });
    for (auto [loop, height] :
         llvm::zip_equal(bands.loops, bands.chooseHeights(extents, bytes,
                                                          masked.has_value())))
      if (Index own = Bands::count(extents[loop], height); !own.is(1)) {
        cuts.push_back({loop, extents[loop], height, own});
        count = count * own;
      }
  }

  bool hasOneBand() const { return cuts.empty(); }

  scf::ForOp createLoop() {
    SmallVector<Value> outer;
    SmallVector<Value> destinations;
    for (const Nest::Member &member : nest.members)
      for (OpResult result : member.op.getResults())
        if (!nest.inner.contains(result)) {
          outer.push_back(result);
          destinations.push_back(member.op.getTiedOpOperand(result)->get());
        }
    if (masked)
      masked->emitSearch(nest.members.back().op);
    Value zero = Index(0).get(builder);
    Value one = Index(1).get(builder);
    auto loop = scf::ForOp::create(builder, zero, count.get(builder), one,
                                   destinations);
    bandLoop = loop;
    builder.setInsertionPointToStart(loop.getBody());
    Index band(&builder, loop.getInductionVar());
    for (Cut &cut : llvm::reverse(cuts)) {
      Index own = &cut == cuts.begin() ? band : band % cut.count;
      cut.start = Bands::findFirstRow(own, cut.extent, cut.height).get(builder);
      if (&cut != cuts.begin())
        band = band / cut.count;
    }
    auto emitBand = [&](ValueRange earlier) {
      wholes.map(outer, earlier);
      for (size_t number : llvm::seq(nest.members.size()))
        copyIntoLoop(number);
      return llvm::map_to_vector(
          outer, [&](Value result) { return wholes.lookup(result); });
    };
    ValueRange earlier = loop.getRegionIterArgs();
    scf::YieldOp::create(builder, masked ? withFewerKeys(earlier, emitBand)
                                         : emitBand(earlier));
    for (auto [old, result] : llvm::zip_equal(outer, loop.getResults()))
      old.replaceAllUsesWith(result);
    return loop;
  }

private:
  /// How one loop of the head is cut.
  struct Cut {
    int64_t loop;
    Index extent;
    Index height;
    Index count;
    /// Where the present band starts.
    Value start = nullptr;
  };

  /// Runs `emitBand` once, on the keys that the band needs. Their number
  /// depends on data, but a plan must find the largest workspace without any.
  /// So this loops over all the numbers, and a plan takes each of them.
  SmallVector<Value>
  withFewerKeys(ValueRange earlier,
                function_ref<SmallVector<Value>(ValueRange)> emitBand) {
    DenseMap<int64_t, Span> spans;
    for (const Cut &cut : cuts)
      spans[cut.loop] = {{&builder, cut.start}, cut.height};
    auto countSteps = [](Index keys) {
      return ceilDiv(max(keys, 1), MaskedKeys::kStep);
    };
    Index needed = countSteps(masked->countNeeded(builder, spans));
    Index all(&builder,
              nest.getHead().getMixedExtents()[masked->getKeyLoop(0)]);
    Value one = Index(1).get(builder);
    auto loop = scf::ForOp::create(
        builder, one, (countSteps(all) + 1).get(builder), one, earlier);
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(loop.getBody());
    Index steps(&builder, loop.getInductionVar());
    keys = min(steps * MaskedKeys::kStep, all);
    Value isNeeded = (steps == needed).get(builder);
    isNeeded.getDefiningOp()->setAttr(kTrueInPlanAttrName,
                                      builder.getUnitAttr());
    auto branch = scf::IfOp::create(builder, earlier.getTypes(), isNeeded,
                                    /*withElseRegion=*/true);
    scf::YieldOp::create(builder, branch.getResults());
    builder.setInsertionPointToStart(branch.thenBlock());
    scf::YieldOp::create(builder, emitBand(loop.getRegionIterArgs()));
    builder.setInsertionPointToStart(branch.elseBlock());
    scf::YieldOp::create(builder, loop.getRegionIterArgs());
    return loop.getResults();
  }

  /// The copy reads a band of what other members give, and reads all else at an
  /// offset.
  void copyIntoLoop(size_t memberNumber) {
    const Nest::Member &member = nest.members[memberNumber];
    GenericOp op = member.op;
    SmallVector<OpFoldResult> extents = op.getMixedExtents();
    if (masked)
      extents[masked->getKeyLoop(memberNumber)] = keys.get(builder);
    SmallVector<Value> allSymbols = op.getSymbols();
    DenseMap<AffineExpr, AffineExpr> shifts;
    for (const Cut &cut : cuts) {
      AffineExpr counter = builder.getAffineDimExpr(member.loops[cut.loop]);
      shifts[counter] =
          counter + builder.getAffineSymbolExpr(allSymbols.size());
      allSymbols.push_back(cut.start);
      extents[member.loops[cut.loop]] = cut.height.getFolded(builder);
    }
    SmallVector<AffineMap> maps = op.getIndexingMaps();
    SmallVector<Value> operands = op.getShapedOperands();
    size_t firstOutput = getReadOperands(op).size();
    DenseMap<AffineExpr, AffineExpr> noShifts;
    for (auto [number, operand, map] : llvm::enumerate(operands, maps)) {
      bool isWhole = number < firstOutput && !bands.contains(operand);
      map = map.replace(isWhole ? shifts : noShifts, map.getNumDims(),
                        allSymbols.size());
      if (number < firstOutput)
        operand = bands.lookupOrDefault(operand);
      else
        operand = createDestination(member, op.getResult(number - firstOutput),
                                    operand, map);
    }

    auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
    ValueRange outputs = ArrayRef(operands).drop_front(firstOutput);
    auto copy = GenericOp::create(
        builder, outputs.getTypes(),
        ArrayRef(operands).take_front(op.getInputs().size()),
        ArrayRef(operands)
            .take_front(firstOutput)
            .drop_front(op.getInputs().size()),
        outputs, dynamicExtents, allSymbols, op.getScalars(), staticExtents,
        op.getReducedDims(), builder.getAffineMapArrayAttr(maps), op.getForm());
    copy->setLoc(op.getLoc());
    copy.getRegion().takeBody(op.getRegion());

    bands.map(op.getResults(), copy.getResults());
    for (auto [old, band, output] :
         llvm::zip_equal(op.getResults(), copy.getResults(), outputs))
      if (auto slice = output.getDefiningOp<tensor::ExtractSliceOp>())
        wholes.map(old, tensor::InsertSliceOp::create(
                            builder, band, slice.getSource(),
                            slice.getMixedOffsets(), slice.getMixedSizes(),
                            slice.getMixedStrides()));
  }

  /// Where the band of `result` goes, which `member` writes to `whole` by
  /// `map`.
  Value createDestination(const Nest::Member &member, Value result, Value whole,
                          AffineMap map) {
    bool isInner = nest.inner.contains(result);
    SmallVector<OpFoldResult> sizes =
        isInner ? whole.getDefiningOp<tensor::EmptyOp>().getMixedSizes()
                : tensor::getMixedSizes(builder, builder.getLoc(), whole);
    SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
    for (const Cut &cut : cuts) {
      unsigned axis = *findOwnAxis(map, member.loops[cut.loop]);
      sizes[axis] = cut.height.getFolded(builder);
      offsets[axis] = cut.start;
    }
    if (isInner) {
      // Outside the loop, it is allocated once.
      OpBuilder outside(bandLoop);
      return tensor::EmptyOp::create(outside, builder.getLoc(), sizes,
                                     getElementTypeOrSelf(whole));
    }
    return tensor::ExtractSliceOp::create(
        builder, wholes.lookup(result), offsets, sizes,
        SmallVector<OpFoldResult>(sizes.size(), builder.getIndexAttr(1)));
  }

  const Nest &nest;
  std::optional<MaskedKeys> masked;
  ImplicitLocOpBuilder builder;
  Operation *bandLoop = nullptr;
  /// With `masked`, how many keys the present band takes.
  Index keys;
  SmallVector<Cut> cuts;
  /// The number of bands: the product of the counts of all `cuts`.
  Index count = 1;

  /// For each result of a member, its present band. For each that is not an
  /// inner one, the tensor that collects all bands.
  IRMapping bands;
  IRMapping wholes;
};

struct TileNests final : red::impl::RedTileNestsBase<TileNests> {
  using RedTileNestsBase::RedTileNestsBase;

  void runOnOperation() override {
    if (bytes < 1) {
      emitError(getOperation()->getLoc(),
                "expected at least 1 for `bytes`, found ")
          << bytes.getValue();
      return signalPassFailure();
    }
    Merger merger(getOperation());
    DenseSet<Operation *> erased;
    for (GenericOp op : collectOps<GenericOp>(getOperation()))
      if (std::optional<Bands> bands =
              erased.contains(op) ? std::nullopt : Bands::find(op);
          bands && tile(merger, *bands))
        for (const Nest::Member &member : bands->nest.members)
          erased.insert(member.op);
  }

  /// Whether it has replaced the members.
  bool tile(Merger &merger, const Bands &bands) {
    const Nest &nest = bands.nest;
    if (!merger.canReadLater(nest.getHead(), nest.members.back().op))
      return false;
    for (const Nest::Member &member : nest.members)
      resolveExtents(merger.rewriter, member.op);
    FailureOr<SmallVector<Operation *>> followers = findFollowers(nest);
    if (failed(followers))
      return false;
    BandLoop writer(bands, bytes,
                    skipsMasked ? MaskedKeys::find(nest) : std::nullopt);
    if (writer.hasOneBand())
      return false;

    scf::ForOp loop = writer.createLoop();
    for (Operation *follower : llvm::reverse(*followers))
      follower->moveAfter(loop);
    SmallVector<Value> destinations;
    for (const Nest::Member &member : llvm::reverse(nest.members)) {
      for (Value output : member.op.getOutputs())
        if (output.getDefiningOp<tensor::EmptyOp>())
          destinations.push_back(output);
      member.op.erase();
    }
    eraseIfUnread(merger.rewriter, destinations);
    return true;
  }
};
} // namespace
