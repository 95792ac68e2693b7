// Runs a nest (Nests.h) in a loop over bands of its rows.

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
  BandLoop(const Bands &bands, int64_t bytes)
      : nest(bands.nest), bandLoop(bands.loop),
        builder(nest.getHead().getLoc(), nest.members.back().op) {
    auto extents = llvm::map_to_vector(
        nest.getHead().getMixedExtents(),
        [&](OpFoldResult extent) { return Index(&builder, extent); });
    rows = extents[bandLoop];
    height = bands.chooseHeight(extents, bytes);
    count = Bands::count(rows, height);
  }

  bool hasOneBand() const { return count.is(1); }

  scf::ForOp createLoop() {
    SmallVector<Value> outer;
    SmallVector<Value> destinations;
    for (const Nest::Member &member : nest.members)
      for (OpResult result : member.op.getResults())
        if (!nest.inner.contains(result)) {
          outer.push_back(result);
          destinations.push_back(member.op.getTiedOpOperand(result)->get());
        }
    Value zero = Index(0).get(builder);
    Value one = Index(1).get(builder);
    auto loop = scf::ForOp::create(builder, zero, count.get(builder), one,
                                   destinations);
    builder.setInsertionPointToStart(loop.getBody());
    start =
        Bands::findFirstRow({&builder, loop.getInductionVar()}, rows, height)
            .get(builder);
    wholes.map(outer, loop.getRegionIterArgs());
    for (const Nest::Member &member : nest.members)
      copyIntoLoop(member.op, member.loops[bandLoop]);
    scf::YieldOp::create(builder, llvm::map_to_vector(outer, [&](Value result) {
                           return wholes.lookup(result);
                         }));
    for (auto [old, result] : llvm::zip_equal(outer, loop.getResults()))
      old.replaceAllUsesWith(result);
    return loop;
  }

private:
  /// The copy reads a band of what other members give, and reads all else at an
  /// offset.
  void copyIntoLoop(GenericOp op, int64_t loop) {
    SmallVector<AffineMap> maps = op.getIndexingMaps();
    unsigned symbols = op.getSymbols().size();
    AffineExpr counter = builder.getAffineDimExpr(loop);
    AffineExpr shifted = counter + builder.getAffineSymbolExpr(symbols);
    SmallVector<Value> operands = op.getShapedOperands();
    size_t firstOutput = getReadOperands(op).size();
    for (auto [number, operand, map] : llvm::enumerate(operands, maps)) {
      bool isWhole = number < firstOutput && !bands.contains(operand);
      map = map.replace(counter, isWhole ? shifted : counter, map.getNumDims(),
                        symbols + 1);
      if (number < firstOutput)
        operand = bands.lookupOrDefault(operand);
      else
        operand = createDestination(op.getResult(number - firstOutput), operand,
                                    *findOwnAxis(map, loop));
    }

    SmallVector<OpFoldResult> extents = op.getMixedExtents();
    extents[loop] = height.getFolded(builder);
    auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
    SmallVector<Value> allSymbols = op.getSymbols();
    allSymbols.push_back(start);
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

  /// Where the band of `result` goes, whose rows run along `axis` of `whole`.
  Value createDestination(Value result, Value whole, unsigned axis) {
    if (nest.inner.contains(result)) {
      // Outside the loop, it is allocated once.
      OpBuilder outside(builder.getInsertionBlock()->getParentOp());
      SmallVector<OpFoldResult> sizes =
          whole.getDefiningOp<tensor::EmptyOp>().getMixedSizes();
      sizes[axis] = height.getFolded(builder);
      return tensor::EmptyOp::create(outside, builder.getLoc(), sizes,
                                     getElementTypeOrSelf(whole));
    }
    SmallVector<OpFoldResult> sizes =
        tensor::getMixedSizes(builder, builder.getLoc(), whole);
    sizes[axis] = height.getFolded(builder);
    SmallVector<OpFoldResult> offsets(sizes.size(), builder.getIndexAttr(0));
    offsets[axis] = start;
    return tensor::ExtractSliceOp::create(
        builder, wholes.lookup(result), offsets, sizes,
        SmallVector<OpFoldResult>(sizes.size(), builder.getIndexAttr(1)));
  }

  const Nest &nest;
  int64_t bandLoop;
  ImplicitLocOpBuilder builder;
  Index rows;
  Index count;
  Index height;

  /// The first row of the present band.
  Value start;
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
    BandLoop writer(bands, bytes);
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
