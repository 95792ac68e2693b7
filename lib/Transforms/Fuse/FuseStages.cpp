// Merges reductions and maps that pass values to one another within each slice,
// as those of a softmax or a norm do, into one staged op.

#include "Alignment.h"
#include "Merger.h"
#include "PassDetail.h"
#include "Reshaping.h"
#include "red/Dialect/Stages.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Common/Reshape.h"
#include "red/Transforms/Expand/Generalize.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDFUSESTAGES
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// A map with several results could yield both sorts of value.
static bool canBeStage(GenericOp op) {
  return op && op.hasPureTensorSemantics() && !op->use_empty() &&
         op.getFormInfo().fusion.canBeStage &&
         (op.getForm() != Form::Map || op.getNumResults() == 1);
}

/// The kernels whose results `op` reads, the latest first.
static SmallVector<GenericOp> findProducers(GenericOp op) {
  SetVector<GenericOp> found;
  for (OpOperand &read : getReadOperands(op))
    if (auto producer = read.get().getDefiningOp<GenericOp>();
        canBeStage(producer) && producer->getBlock() == op->getBlock() &&
        (producer.getFormInfo().reducesSlices ||
         op.getFormInfo().reducesSlices))
      found.insert(producer);
  SmallVector<GenericOp> producers(found.getArrayRef());
  llvm::sort(producers,
             [](GenericOp a, GenericOp b) { return b->isBeforeInBlock(a); });
  return producers;
}

static bool movesInSlice(GenericOp op, ArrayRef<AffineExpr> indices) {
  return llvm::any_of(indices, [&](AffineExpr index) {
    return llvm::any_of(op.getReducedDims(), [&](int64_t loop) {
      return index.isFunctionOfDim(loop);
    });
  });
}

static void listPointOutputs(GenericOp op) {
  SmallVector<int64_t> points;
  for (auto [number, output] : llvm::enumerate(op.getOutputsMutable()))
    if (movesInSlice(
            op, op.getIndexingMaps()[output.getOperandNumber()].getResults()))
      points.push_back(static_cast<int64_t>(number));
  if (!points.empty())
    cast<YieldOp>(op.getBody()->back()).setPoints(points);
}

namespace {
/// The draft of an op that does the work of `early` and then that of `late`.
class StagedDraft {
public:
  StagedDraft(RewriterBase &rewriter, GenericOp early, GenericOp late,
              const Alignment &alignment)
      : draft(rewriter, late, alignment.model), model(alignment.model) {
    draft.align(alignment.other, alignment.loops);
    SmallVector<Value> ofEarly = append(early, {}, /*mayBeLate=*/false);
    IRMapping links;
    for (OpOperand &read : getReadOperands(late))
      if (read.get().getDefiningOp() == early)
        links.map(late.getBody()->getArgument(read.getOperandNumber()),
                  ofEarly[cast<OpResult>(read.get()).getResultNumber()]);
    SmallVector<Value> ofLate = append(late, links, /*mayBeLate=*/true);

    for (auto [result, element] : llvm::zip_equal(early.getResults(), ofEarly))
      if (!isOnlyReader(late, result))
        write(early, result, element);
    for (auto [result, element] : llvm::zip_equal(late.getResults(), ofLate))
      write(late, result, element);
  }

  Draft draft;
  /// What the outputs of the draft stand for.
  SmallVector<Value> results;

private:
  /// To a map, all operands are late. Here only those can be that have one
  /// element for each slice, and that no term of stage 0 needs.
  SmallVector<Value> append(GenericOp op, IRMapping known, bool mayBeLate) {
    for (OpOperand &read : getReadOperands(op)) {
      unsigned number = read.getOperandNumber();
      Value element = op.getBody()->getArgument(number);
      if (op.getForm() != Form::Map || known.contains(element))
        continue;
      Indices indices = draft.getIndices(op, number);
      known.map(element,
                draft.read(read.get(), indices,
                           mayBeLate && !movesInSlice(model, indices)));
    }
    return draft.append(op, known);
  }

  void write(GenericOp op, OpResult result, Value element) {
    OpOperand *output = op.getTiedOpOperand(result);
    draft.write(element, output->get(),
                draft.getIndices(op, output->getOperandNumber()));
    results.push_back(result);
  }

  GenericOp model;
};

class StageFuser {
public:
  explicit StageFuser(Operation *root) : root(root), merger(root) {}

  void run() {
    // Each step erases only the op at hand and earlier ones.
    for (GenericOp op : collectOps<GenericOp>(root))
      while (canBeStage(op))
        op = fuseAnyProducer(op);
    for (GenericOp op : collectOps<GenericOp>(root))
      if (op.hasPureTensorSemantics() &&
          (op.isStaged() || op.getForm() == Form::Contraction))
        while ((op = merger.fuseMask(op)))
          listPointOutputs(op);
  }

  void explain() {
    for (GenericOp op : collectOps<GenericOp>(root))
      if (canBeStage(op))
        for (GenericOp producer : findProducers(op))
          if (std::optional<StringRef> obstacle = findObstacle(producer, op))
            emitRemark(op.getLoc(), "not fused with the ")
                << (producer.getForm() == Form::Map ? "map" : "reduction")
                << " whose result it reads, because " << *obstacle;
  }

private:
  GenericOp fuseAnyProducer(GenericOp op) {
    for (GenericOp producer : findProducers(op)) {
      resolveExtents(merger.rewriter, producer);
      if (!findObstacle(producer, op))
        return merge(producer, op);
    }
    return op.getForm() == Form::Map ? fuseReshaped(op) : nullptr;
  }

  /// Tries `map` in the shape of each reduction whose results it reads.
  GenericOp fuseReshaped(GenericOp map) {
    RewriterBase &rewriter = merger.rewriter;
    for (OpOperand &read : getReadOperands(map)) {
      auto producer = skipReshapes(read.get()).getDefiningOp<GenericOp>();
      if (!canBeStage(producer) || !producer.getFormInfo().reducesSlices ||
          producer->getBlock() != map->getBlock())
        continue;
      Operation *lastOldOp = map->getPrevNode();
      GenericOp copy =
          createReshapedMap(rewriter, map, producer.getStaticExtents());
      if (copy && llvm::is_contained(findProducers(copy), producer) &&
          !findObstacle(producer, copy)) {
        Value old = map.getResult(0);
        rewriter.setInsertionPoint(map);
        rewriter.replaceAllUsesWith(
            old, reshape(rewriter, copy.getResult(0),
                         cast<ShapedType>(old.getType()).getShape()));
        eraseIfUnread(rewriter, old);
        return merge(producer, copy);
      }
      eraseUnusedOpsBetween(lastOldOp, map);
    }
    return nullptr;
  }

  /// Why the two cannot be one kernel, as the end of a sentence.
  std::optional<StringRef> findObstacle(GenericOp early, GenericOp late) {
    std::optional<Alignment> alignment = align(early, late);
    if (!alignment || !readsOwnPoints(*alignment))
      return "they do not work on the same slices";
    if (!haveFewTerms(early, late) || !hasRoom(early, late))
      return "one kernel would be too large";
    if (!shareWalk(*alignment))
      return "their operands lie in memory in different ways";
    if (!merger.findFollowers(early, late) || writesInto(late, early))
      return "another op must run between them";
    return std::nullopt;
  }

  static bool writesInto(GenericOp late, GenericOp early) {
    return llvm::any_of(
        late->getOperands().drop_front(getReadOperands(late).size()),
        [&](Value each) { return each.getDefiningOp() == early; });
  }

  /// A map that only spreads values over the slice has no input to follow.
  static bool readsOwnPoints(const Alignment &alignment) {
    GenericOp map = alignment.other;
    if (map.getForm() != Form::Map)
      return true;
    GenericOp model = alignment.model;
    auto moves = [&](AffineMap indices) {
      AffineMap inModel = indices.replaceDimsAndSymbols(
          alignment.loops, {}, model.getStaticExtents().size(),
          indices.getNumSymbols());
      return movesInSlice(model, inModel.getResults());
    };
    SmallVector<AffineMap> maps = map.getIndexingMaps();
    return !moves(maps.back()) ||
           llvm::any_of(ArrayRef(maps).drop_back(), moves);
  }

  GenericOp merge(GenericOp early, GenericOp late) {
    SmallVector<Operation *> followers = *merger.findFollowers(early, late);
    StagedDraft staged(merger.rewriter, early, late, *align(early, late));
    GenericOp fused = merger.replace(staged.draft, staged.results, followers);
    // Both may have computed the same term, which the kernel can now keep.
    DominanceInfo dominance;
    eliminateCommonSubExpressions(merger.rewriter, dominance, fused);
    listPointOutputs(fused);
    fused.setForm(Stages(fused).areSeveral() ? Form::Staged : Form::Reduction);
    return fused;
  }

  Operation *root;
  Merger merger;
};

struct FuseStages final : red::impl::RedFuseStagesBase<FuseStages> {
  using RedFuseStagesBase::RedFuseStagesBase;

  void runOnOperation() override {
    if (failed(generalizeReductions(getOperation())))
      return signalPassFailure();
    StageFuser fuser(getOperation());
    fuser.run();
    if (explain)
      fuser.explain();
  }
};
} // namespace
