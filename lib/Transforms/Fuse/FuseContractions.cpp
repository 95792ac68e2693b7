// Finds the contractions that were spelled as reductions of broadcasts, and
// prepares the nests (Nests.h) for being cut into bands.

#include "Merger.h"
#include "Nests.h"
#include "PassDetail.h"
#include "SharedLoops.h"
#include "SplitRows.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Expand/Generalize.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDFUSECONTRACTIONS
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

/// Whether two inputs of `op` run through the slices, and each is broadcast
/// along a kept loop of the other, as x[i, k] and y[j, k] are. With an input as
/// large as the whole space, the op would still be bound by reading that.
static bool pairsUpInputs(GenericOp op) {
  ArrayRef<int64_t> extents = op.getStaticExtents();
  SmallVector<llvm::SmallBitVector> keptLoopsOfInputs;
  for (auto [input, map] : llvm::zip(op.getInputs(), op.getIndexingMaps())) {
    if (coversSpace(op, map))
      return false;
    llvm::SmallBitVector kept(extents.size());
    for (auto [loop, extent] : llvm::enumerate(extents))
      kept[loop] = extent != 1 && map.isFunctionOfDim(loop);
    size_t allLoops = kept.count();
    for (int64_t loop : op.getReducedDims())
      kept.reset(loop);
    if (kept.count() < allLoops)
      keptLoopsOfInputs.push_back(kept);
  }
  for (const llvm::SmallBitVector &a : keptLoopsOfInputs)
    for (const llvm::SmallBitVector &b : keptLoopsOfInputs)
      if ((a & ~b).any() && (b & ~a).any())
        return true;
  return false;
}

/// A partial state follows the order of a plain reduction, so that those of
/// chunks merge to the bits of the whole.
static bool givesStates(GenericOp op) {
  return llvm::any_of(op.getBody()->getOps<CombineOp>(), [](CombineOp combine) {
    return combine.getCombiner().getPartial();
  });
}

/// Gives an inner `result` of `member` an axis for each loop, with those that
/// the nest keeps first. A band of it is then dense, and its readers reduce
/// rows, whose order of addition does not depend on how many there are.
static void putKeptAxesFirst(RewriterBase &rewriter, const Nest &nest,
                             const Nest::Member &member, OpResult result) {
  GenericOp op = member.op;
  OpOperand *output = op.getTiedOpOperand(result);
  SetVector<int64_t> loops;
  for (bool takesAll : {false, true})
    op.getIndexingMaps()[output->getOperandNumber()].walkExprs(
        [&](AffineExpr part) {
          auto dim = dyn_cast<AffineDimExpr>(part);
          if (!dim || op.getStaticExtents()[dim.getPosition()] == 1)
            return;
          const int64_t *ofHead = llvm::find(member.loops, dim.getPosition());
          if (takesAll || (ofHead != member.loops.end() &&
                           nest.isKeptByAll(ofHead - member.loops.begin())))
            loops.insert(dim.getPosition());
        });

  auto pairings = llvm::map_to_vector(result.getUses(), [](OpOperand &read) {
    return std::pair(&read, *pairLoops(read));
  });
  for (auto &[read, partners] : pairings)
    setIndices(*read, llvm::map_to_vector(
                          loops, [&, &partners = partners](int64_t loop) {
                            return rewriter.getAffineDimExpr(partners[loop]);
                          }));
  setIndices(*output, llvm::map_to_vector(loops, [&](int64_t loop) {
    return rewriter.getAffineDimExpr(loop);
  }));
  rewriter.setInsertionPoint(op);
  Value old = output->get();
  output->set(tensor::EmptyOp::create(
      rewriter, op.getLoc(),
      llvm::map_to_vector(
          loops, [&](int64_t loop) { return op.getMixedExtents()[loop]; }),
      getElementTypeOrSelf(old)));
  result.setType(output->get().getType());
  eraseIfUnread(rewriter, old);
}

/// The nest of `head`, if it can be cut into bands. Reductions that keep no
/// loop for that are split first.
static std::optional<Nest> findCuttableNest(RewriterBase &rewriter,
                                            GenericOp head) {
  shareLoops(rewriter, head);
  std::optional<Nest> nest = Nest::find(head);
  if (nest && !nest->chooseBandLoop() && pairsUpInputs(head)) {
    for (const Nest::Member &member : nest->members)
      if (Nest{{nest->members.front(), member}, nest->inner}.chooseBandLoop() ==
          std::nullopt)
        splitIntoRows(rewriter, member.op);
    nest = Nest::find(head);
  }
  return nest && nest->chooseBandLoop() ? nest : std::nullopt;
}

static bool prepareNest(RewriterBase &rewriter, GenericOp head) {
  std::optional<Nest> nest = findCuttableNest(rewriter, head);
  if (!nest)
    return false;
  for (const Nest::Member &member : nest->members)
    resolveExtents(rewriter, member.op);
  for (const Nest::Member &member : nest->members)
    for (OpResult result : member.op.getResults())
      if (nest->inner.contains(result))
        putKeptAxesFirst(rewriter, *nest, member, result);
      else if (llvm::none_of(nest->members, [&](const Nest::Member &each) {
                 return llvm::is_contained(each.op->getOperands(), result);
               }))
        separateAxes(rewriter, member.op, result);
  return true;
}

/// The nearest neighbours in both directions reduce the same distances along
/// different axes, so no band serves both. Each reader then gets its own copy
/// of `head`, which costs about as much as storing and loading the results
/// would.
static void prepareNestOfEachReader(RewriterBase &rewriter, GenericOp head) {
  std::optional<Nest> nest = Nest::find(head);
  if (!nest || nest->inner.size() != head.getNumResults())
    return;
  resolveExtents(rewriter, head);
  for (const Nest::Member &member : llvm::drop_begin(nest->members, 2)) {
    rewriter.setInsertionPoint(head);
    auto copy = cast<GenericOp>(rewriter.clone(*head));
    head->replaceUsesWithIf(copy.getResults(), [&](OpOperand &use) {
      return use.getOwner() == member.op;
    });
    prepareNest(rewriter, copy);
  }
  prepareNest(rewriter, head);
}

namespace {
struct FuseContractions final
    : red::impl::RedFuseContractionsBase<FuseContractions> {
  void runOnOperation() override {
    if (failed(generalizeReductions(getOperation())))
      return signalPassFailure();
    SmallVector<GenericOp> contractions;
    DenseSet<GenericOp> formulas;
    for (GenericOp op : collectOps<GenericOp>(getOperation())) {
      if (op.getForm() == Form::Reduction && pairsUpInputs(op) &&
          !givesStates(op)) {
        op.setForm(Form::Contraction);
        formulas.insert(op);
      }
      if (op.getForm() == Form::Contraction)
        contractions.push_back(op);
    }
    IRRewriter rewriter(&getContext());
    for (GenericOp op : contractions)
      if (!prepareNest(rewriter, op) && formulas.contains(op))
        prepareNestOfEachReader(rewriter, op);
  }
};
} // namespace
