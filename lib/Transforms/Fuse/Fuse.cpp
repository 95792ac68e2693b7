// Fuses reductions with their producers, their siblings and their consumers.

#include "Gathers.h"
#include "Indexing.h"
#include "KeepsOrder.h"
#include "Merger.h"
#include "PassDetail.h"
#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Expand/Generalize.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::red {
#define GEN_PASS_DEF_REDFUSE
#include "red/Passes.h.inc"
} // namespace mlir::red

using namespace mlir;
using namespace mlir::red;

static bool haveSameSpace(GenericOp op, GenericOp later) {
  return op.getReducedDims() == later.getReducedDims() &&
         llvm::equal(op.getMixedExtents(), later.getMixedExtents(),
                     [&](OpFoldResult x, OpFoldResult y) {
                       return Extent(x).equalsAt(Extent(y), later);
                     });
}

/// Whether input `input` of `a` is read in the same way by `b`.
static bool isAlsoRead(GenericOp a, OpOperand &input, GenericOp b) {
  AffineMap map = a.getIndexingMaps()[input.getOperandNumber()];
  return coversSpace(a, map) && llvm::equal(a.getSymbols(), b.getSymbols()) &&
         llvm::any_of(b.getInputsMutable(), [&](OpOperand &other) {
           return other.get() == input.get() &&
                  b.getIndexingMaps()[other.getOperandNumber()] == map;
         });
}

/// `indices` with 0 for each axis of `tensor` that has extent 1.
static Indices zeroUnitAxes(Indices indices, Value tensor) {
  for (auto [index, extent] :
       llvm::zip_equal(indices, cast<ShapedType>(tensor.getType()).getShape()))
    if (extent == 1)
      index = getAffineConstantExpr(0, tensor.getContext());
  return indices;
}

/// For each axis of `result`, the axis of `source` that it runs along, or -1 if
/// its extent is 1. Fails if `result` repeats or skips elements of `source`.
static FailureOr<SmallVector<int64_t>>
matchAxes(Value result, const Elementwise::Source &source) {
  auto type = cast<ShapedType>(result.getType());
  SmallVector<int64_t> axes(type.getRank(), -1);
  for (auto [axis, index] : llvm::enumerate(source.map.getResults())) {
    if (auto dim = dyn_cast<AffineDimExpr>(index))
      axes[dim.getPosition()] = static_cast<int64_t>(axis);
    else if (cast<ShapedType>(source.tensor.getType()).getDimSize(axis) != 1)
      return failure();
  }
  for (auto [axis, extent] : llvm::zip_equal(axes, type.getShape()))
    if (axis < 0 && extent != 1)
      return failure();
  return axes;
}

/// Front ends flatten the batch of a matmul, and restore it before the
/// activation. This finds such a reshape between `op` and elementwise work.
static tensor::ExpandShapeOp findExpansionInTheWay(GenericOp op) {
  if (op.getForm() != Form::Contraction || op.getNumResults() != 1 ||
      !op->hasOneUse())
    return nullptr;
  auto expansion = dyn_cast<tensor::ExpandShapeOp>(*op->user_begin());
  auto computes = [](Operation *user) {
    return user->getNumResults() == 1 && !isView(user) &&
           Elementwise::match(user->getResult(0));
  };
  return expansion && expansion.getType().hasStaticShape() &&
                 llvm::any_of(expansion->getUsers(), computes)
             ? expansion
             : nullptr;
}

namespace {
class Fuser : public RewriterBase::Listener {
public:
  explicit Fuser(Operation *root)
      : root(root), merger(root, this), rewriter(merger.rewriter) {}

  /// Siblings come before producers, which they may then have to themselves.
  void run() {
    for (bool changed = true; changed;)
      changed = applyToAll(&Fuser::fuseSibling) ||
                applyToAll(&Fuser::fuseProducer) ||
                applyToAll(&Fuser::fuseConsumer);
  }

private:
  void notifyOperationErased(Operation *op) override { waiting.remove(op); }

  bool applyToAll(bool (Fuser::*fuse)(GenericOp)) {
    SmallVector<GenericOp> ops = collectOps<GenericOp>(root);
    for (GenericOp op : llvm::reverse(ops))
      if (op.hasPureTensorSemantics() &&
          op.getFormInfo().fusion.takesNeighbours && !op->use_empty())
        waiting.insert(op);
    bool changed = false;
    while (!waiting.empty())
      changed |= (this->*fuse)(cast<GenericOp>(waiting.pop_back_val()));
    return changed;
  }

  bool fuseProducer(GenericOp op) {
    return merger.fuseProducer(op) || merger.fuseMap(op);
  }

  bool fuseSibling(GenericOp op) {
    for (OpOperand &input : op.getInputsMutable()) {
      SmallVector<GenericOp> siblings;
      for (Operation *user : input.get().getUsers())
        if (auto other = dyn_cast<GenericOp>(user);
            other && other->getBlock() == op->getBlock() &&
            op->isBeforeInBlock(other) && !other->use_empty() &&
            isAlsoRead(op, input, other))
          siblings.push_back(other);
      // The order of uses is no part of the IR.
      llvm::sort(siblings, [](GenericOp a, GenericOp b) {
        return a->isBeforeInBlock(b);
      });
      for (GenericOp other : siblings)
        if (merge(op, other))
          return true;
    }
    return false;
  }

  bool merge(GenericOp op, GenericOp later) {
    if (!op.getFormInfo().fusion.joinsSiblings ||
        later.getForm() != op.getForm() || !haveFewTerms(op, later) ||
        !hasRoom(op, later) || !haveSameSpace(op, later) ||
        !keepsOrder(op, later) || !keepsOrder(later, op))
      return false;
    resolveExtents(rewriter, op);
    auto followers = merger.findFollowers(op, later);
    if (!followers || llvm::is_contained(op->getUsers(), later))
      return false;
    Draft draft(rewriter, later, op);
    SmallVector<Value> results;
    for (GenericOp each : {op, later}) {
      draft.writeOutputs(each, draft.append(each));
      llvm::append_range(results, each.getResults());
    }
    return merger.replace(draft, results, *followers);
  }

  bool fuseConsumer(GenericOp op) {
    resolveExtents(rewriter, op);
    if (tensor::ExpandShapeOp expansion = findExpansionInTheWay(op))
      if (writeExpanded(rewriter, op, expansion))
        return true;
    SmallVector<Operation *> users;
    for (Operation *user : op->getUsers())
      if (user->getBlock() == op->getBlock() && user->getNumResults() == 1 &&
          !user->use_empty() && hasRoom(op, user))
        users.push_back(user);
    llvm::sort(users, [](Operation *a, Operation *b) {
      return a->isBeforeInBlock(b);
    });
    return llvm::any_of(users,
                        [&](Operation *user) { return absorb(op, user); });
  }

  bool absorb(GenericOp op, Operation *user) {
    Value result = user->getResult(0);
    std::optional<Elementwise> consumer = Elementwise::match(result);
    if (!consumer)
      return false;
    auto isOwn = [&](Value tensor) { return tensor.getDefiningOp() == op; };
    const Elementwise::Source *anchor = llvm::find_if(
        consumer->getSources(), [&](const Elementwise::Source &source) {
          return isOwn(source.tensor);
        });
    if (anchor == consumer->getSources().end())
      return false;
    // A view is free, and as a second output would not be.
    if (isa<tensor::TensorDialect>(user->getDialect()) &&
        !isOnlyReader(user, anchor->tensor))
      return false;
    FailureOr<SmallVector<int64_t>> axes = matchAxes(result, *anchor);
    auto followers = merger.findFollowers(op, user);
    if (failed(axes) || !followers)
      return false;

    Draft draft(rewriter, user, op);
    auto getOutput = [&](Value own) {
      return op.getTiedOpOperand(cast<OpResult>(own));
    };
    auto getWritten = [&](Value own) {
      return draft.getIndices(op, getOutput(own)->getOperandNumber());
    };
    Indices indices = llvm::map_to_vector(*axes, [&](int64_t axis) {
      return axis < 0 ? rewriter.getAffineConstantExpr(0)
                      : getWritten(anchor->tensor)[axis];
    });
    SmallVector<Value> yielded = draft.append(op);
    SmallVector<Value> elements;
    for (const Elementwise::Source &source : consumer->getSources()) {
      Value tensor = source.tensor;
      Indices wanted = source.locate(indices);
      if (isOwn(tensor) && zeroUnitAxes(wanted, tensor) !=
                               zeroUnitAxes(getWritten(tensor), tensor))
        return false;
      elements.push_back(
          isOwn(tensor) ? yielded[cast<OpResult>(tensor).getResultNumber()]
                        : draft.read(tensor, wanted, /*isLate=*/!op.isScan()));
    }

    SmallVector<Value> results;
    for (auto [own, element] : llvm::zip_equal(op.getResults(), yielded)) {
      if (isOnlyReader(user, own))
        continue;
      draft.write(element, getOutput(own)->get(), getWritten(own));
      results.push_back(own);
    }
    draft.write(
        consumer->emit(draft, elements),
        getDestination(user, op, getOutput(anchor->tensor)->get(), *axes),
        indices);
    results.push_back(result);
    return draft.readsInput() && merger.replace(draft, results, *followers);
  }

  /// Where the result of `consumer` goes. `axes` are those of `model` that its
  /// own run along.
  Value getDestination(Operation *consumer, GenericOp op, Value model,
                       ArrayRef<int64_t> axes) {
    if (auto filled = dyn_cast<DestinationStyleOpInterface>(consumer)) {
      Value own = filled.getDpsInits().front();
      return own.getDefiningOp() == op
                 ? op.getTiedOpOperand(cast<OpResult>(own))->get()
                 : own;
    }
    if (model.getType() == consumer->getResult(0).getType() &&
        llvm::equal(axes, llvm::seq<int64_t>(axes.size())))
      return model;
    Location loc = consumer->getLoc();
    auto type = cast<RankedTensorType>(consumer->getResult(0).getType());
    SmallVector<Value> sizes;
    for (auto [axis, extent] : llvm::zip_equal(axes, type.getShape()))
      if (ShapedType::isDynamic(extent))
        sizes.push_back(rewriter.createOrFold<tensor::DimOp>(loc, model, axis));
    return tensor::EmptyOp::create(rewriter, loc, type, sizes);
  }

  Operation *root;
  Merger merger;
  RewriterBase &rewriter;
  SetVector<Operation *> waiting;
};

struct Fuse final : red::impl::RedFuseBase<Fuse> {
  void runOnOperation() override {
    if (failed(generalizeReductions(getOperation())))
      return signalPassFailure();
    computeGatheredElements(getOperation());
    mapGathers(getOperation());
    readPositionsFromVectors(getOperation());
    Fuser(getOperation()).run();
    foldPacking(getOperation());
  }
};
} // namespace
