// Fuses reductions with their producers, their siblings and their consumers.
//
// A fused op stands where the later of its parts stood, so that nothing runs
// ahead of an assertion that guarded it.

#include "KeepsOrder.h"
#include "PassDetail.h"
#include "red/Transforms/Common/Elementwise.h"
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

/// With more, the accumulators no longer fit in registers.
static constexpr size_t kMostCombiners = 6;
/// Each operand is a stream to the prefetcher, and parameters of a GPU kernel.
static constexpr size_t kMostOperands = 16;
/// The body is emitted some dozens of times.
static constexpr size_t kMostBodyOps = 128;

static size_t countOps(Operation *op) {
  size_t count = 0;
  op->walk([&](Operation *) { ++count; });
  return count;
}

static bool hasRoom(GenericOp op, Operation *other) {
  return op.getShapedOperands().size() + other->getNumOperands() <=
             kMostOperands &&
         countOps(op) + countOps(other) <= kMostBodyOps;
}

static bool isOnlyReader(Operation *reader, Value tensor) {
  return llvm::all_of(tensor.getUsers(), [&](Operation *user) {
    return user == reader || isa<tensor::DimOp>(user);
  });
}

/// Whether the sources, broadcasts apart, are no more to read than the result.
static bool readsNoMore(const Elementwise &producer, Value result) {
  ArrayRef<int64_t> shape = cast<ShapedType>(result.getType()).getShape();
  DenseSet<Value> counted;
  int64_t bytes = 0;
  for (const Elementwise::Source &source : producer.getSources())
    if (counted.insert(source.tensor).second &&
        llvm::all_of(llvm::seq(shape.size()), [&](unsigned dim) {
          return shape[dim] == 1 || source.map.isFunctionOfDim(dim);
        }))
      bytes += getElementBytes(source.tensor);
  return bytes <= getElementBytes(result);
}

static bool haveSameSpace(GenericOp a, GenericOp b) {
  return a.getReducedDims() == b.getReducedDims() &&
         llvm::equal(a.getMixedExtents(), b.getMixedExtents(),
                     [](OpFoldResult x, OpFoldResult y) {
                       return Extent(x) == Extent(y);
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

namespace {
class Fuser : public RewriterBase::Listener {
public:
  explicit Fuser(Operation *root)
      : root(root), rewriter(root->getContext(), this),
        viewsMemory(!collectOps<bufferization::ToTensorOp>(root).empty()) {}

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
      if (op.hasPureTensorSemantics() && op.getRole() == Role::Reduce &&
          !op->use_empty())
        waiting.insert(op);
    bool changed = false;
    while (!waiting.empty())
      changed |= (this->*fuse)(cast<GenericOp>(waiting.pop_back_val()));
    return changed;
  }

  /// Whether what `early` reads is still there at `late`. Only a tensor that
  /// views a memref can change.
  bool canReadLater(Operation *early, Operation *late) const {
    if (early->getBlock() != late->getBlock())
      return false;
    for (Operation *op = early; viewsMemory && op != late;
         op = op->getNextNode())
      if (!isa<cf::AssertOp, CheckOp>(op) &&
          (hasUnknownEffects(op) ||
           mightHaveEffect<MemoryEffects::Write, MemoryEffects::Free>(op)))
        return false;
    return true;
  }

  /// The ops before `late` that need a result of `op`, if they can all follow
  /// `late` instead. It may itself use only the results of `op`.
  std::optional<SmallVector<Operation *>> findFollowers(GenericOp op,
                                                        Operation *late) const {
    if (!canReadLater(op, late))
      return std::nullopt;
    SetVector<Operation *> followers;
    auto uses = [](Operation *user, function_ref<bool(Operation *)> isSought) {
      bool found = false;
      user->walk([&](Operation *inner) {
        for (Value operand : inner->getOperands())
          found |= isSought(operand.getDefiningOp());
      });
      return found;
    };
    auto isFollower = [&](Operation *each) { return followers.contains(each); };
    for (Operation *between = op->getNextNode(); between != late;
         between = between->getNextNode()) {
      if (!uses(between, [&](Operation *each) {
            return each == op || isFollower(each);
          }))
        continue;
      if (!isMemoryEffectFree(between))
        return std::nullopt;
      followers.insert(between);
    }
    if (uses(late, isFollower))
      return std::nullopt;
    return SmallVector<Operation *>(followers.takeVector());
  }

  /// Builds `draft`, whose outputs stand for `results`, and clears up.
  bool replace(Draft &draft, ValueRange results,
               ArrayRef<Operation *> followers = {}) {
    GenericOp fused = draft.build();
    for (Operation *follower : llvm::reverse(followers))
      rewriter.moveOpAfter(follower, fused);
    SmallVector<Value> old(results);
    rewriter.replaceAllUsesWith(old, fused.getResults());
    eraseIfUnread(rewriter, old);
    foldViews(rewriter, fused);
    return true;
  }

  bool isWorthFusing(GenericOp op, OpOperand &operand,
                     const Elementwise &producer) {
    Value tensor = operand.get();
    if (producer.getSources().empty())
      return true;
    if (!hasRoom(op, tensor.getDefiningOp()) ||
        !canReadLater(tensor.getDefiningOp(), op))
      return false;
    bool isLate = operand.getOperandNumber() >= op.getInputs().size();
    bool isComputedOnce =
        isLate ||
        coversSpace(op, op.getIndexingMaps()[operand.getOperandNumber()]);
    if (isOnlyReader(op, tensor))
      return isComputedOnce;
    return isComputedOnce && producer.isCheap() &&
           readsNoMore(producer, tensor);
  }

  bool fuseProducer(GenericOp op) {
    for (OpOperand &operand : op->getOpOperands().take_front(
             op.getInputs().size() + op.getLateInputs().size())) {
      std::optional<Elementwise> producer = Elementwise::match(operand.get());
      if (!producer || !isWorthFusing(op, operand, *producer))
        continue;
      unsigned number = operand.getOperandNumber();
      Draft draft(rewriter, op, op);
      IRMapping known;
      known.map(op.getBody()->getArgument(number),
                producer->emit(draft, draft.getIndices(op, number),
                               number >= op.getInputs().size()));
      draft.writeOutputs(op, draft.append(op, known));
      if (draft.readsInput())
        return replace(draft, op.getResults());
    }
    return false;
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
    if (op.getCombiners().size() + later.getCombiners().size() >
            kMostCombiners ||
        later.getRole() != Role::Reduce || !hasRoom(op, later) ||
        !haveSameSpace(op, later) || !keepsOrder(op, later) ||
        !keepsOrder(later, op))
      return false;
    resolveExtents(rewriter, op);
    auto followers = findFollowers(op, later);
    if (!followers || llvm::is_contained(op->getUsers(), later))
      return false;
    Draft draft(rewriter, later, op);
    SmallVector<Value> results;
    for (GenericOp each : {op, later}) {
      draft.writeOutputs(each, draft.append(each));
      llvm::append_range(results, each.getResults());
    }
    return replace(draft, results, *followers);
  }

  bool fuseConsumer(GenericOp op) {
    resolveExtents(rewriter, op);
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
    auto followers = findFollowers(op, user);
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
      elements.push_back(isOwn(tensor)
                             ? yielded[cast<OpResult>(tensor).getResultNumber()]
                             : draft.read(tensor, wanted, /*isLate=*/true));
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
    return draft.readsInput() && replace(draft, results, *followers);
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
  IRRewriter rewriter;
  bool viewsMemory;
  SetVector<Operation *> waiting;
};

struct Fuse final : red::impl::RedFuseBase<Fuse> {
  void runOnOperation() override {
    if (failed(generalizeReductions(getOperation())))
      return signalPassFailure();
    Fuser(getOperation()).run();
    foldPacking(getOperation());
  }
};
} // namespace
