#include "Merger.h"

#include "red/Transforms/Common/Extents.h"
#include "red/Transforms/Common/Queries.h"
#include "red/Transforms/Views/Views.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::red;

/// Each operand is a stream to the prefetcher, and parameters of a GPU kernel.
static constexpr size_t kMostOperands = 16;
/// The body is emitted some dozens of times.
static constexpr size_t kMostBodyOps = 128;
/// Each term needs at least one accumulator.
static constexpr size_t kMostTerms = 6;

bool red::haveFewTerms(GenericOp op, GenericOp other) {
  return getTerms(*op.getBody()).size() + getTerms(*other.getBody()).size() <=
         kMostTerms;
}

static size_t countOps(Operation *op) {
  size_t count = 0;
  op->walk([&](Operation *) { ++count; });
  return count;
}

/// How many operands of the two ops one kernel would not have: each read of a
/// result of `early`, and its output too if nothing else needs that.
static size_t countLinks(Operation *early, Operation *late) {
  size_t count = 0;
  for (Value result : early->getResults())
    if (size_t reads = llvm::count(late->getOperands(), result))
      count += reads + (isOnlyReader(late, result) ? 1 : 0);
  return count;
}

bool red::hasRoom(GenericOp op, Operation *other) {
  size_t operands = op.getShapedOperands().size() +
                    llvm::count_if(other->getOperandTypes(),
                                   [](Type type) { return !type.isIndex(); });
  return operands <=
             kMostOperands + countLinks(op, other) + countLinks(other, op) &&
         countOps(op) + countOps(other) <= kMostBodyOps;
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

/// Whether a few cheap ops lead from the result of a reduction to `tensor`.
static bool followsReduction(Value tensor, int depth = 0) {
  constexpr int kDeepest = 4;
  if (auto maker = tensor.getDefiningOp<GenericOp>())
    return maker.getFormInfo().reducesSlices;
  std::optional<Elementwise> maker = Elementwise::match(tensor);
  return depth < kDeepest && maker && maker->isCheap() &&
         llvm::any_of(
             maker->getSources(),
             [&](const auto &source) {
               return followsReduction(source.tensor, depth + 1);
             });
}

MutableArrayRef<OpOperand> red::getReadOperands(GenericOp op) {
  return op->getOpOperands().take_front(op.getInputs().size() +
                                        op.getLateInputs().size());
}

Merger::Merger(Operation *root, RewriterBase::Listener *listener)
    : rewriter(root->getContext(), listener),
      viewsMemory(!collectOps<bufferization::ToTensorOp>(root).empty()) {}

bool Merger::canReadLater(Operation *early, Operation *late) const {
  if (early->getBlock() != late->getBlock())
    return false;
  for (Operation *op = early; viewsMemory && op != late; op = op->getNextNode())
    if (!isa<cf::AssertOp, CheckOp>(op) &&
        (hasUnknownEffects(op) ||
         mightHaveEffect<MemoryEffects::Write, MemoryEffects::Free>(op)))
      return false;
  return true;
}

std::optional<SmallVector<Operation *>>
Merger::findFollowers(GenericOp op, Operation *late) const {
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
    if (!uses(between,
              [&](Operation *each) { return each == op || isFollower(each); }))
      continue;
    if (!isMemoryEffectFree(between))
      return std::nullopt;
    followers.insert(between);
  }
  if (uses(late, isFollower))
    return std::nullopt;
  return SmallVector<Operation *>(followers.takeVector());
}

GenericOp Merger::replace(Draft &draft, ValueRange results,
                          ArrayRef<Operation *> followers) {
  GenericOp fused = draft.build();
  for (Operation *follower : llvm::reverse(followers))
    rewriter.moveOpAfter(follower, fused);
  SmallVector<Value> old(results);
  rewriter.replaceAllUsesWith(old, fused.getResults());
  eraseIfUnread(rewriter, old);
  foldViews(rewriter, fused);
  return fused;
}

bool Merger::isWorthFusing(GenericOp op, OpOperand &operand,
                           const Elementwise &producer) const {
  Value tensor = operand.get();
  if (producer.getSources().empty())
    return true;
  if (!hasRoom(op, tensor.getDefiningOp()) ||
      !canReadLater(tensor.getDefiningOp(), op))
    return false;
  bool isInEpilogue = op.getFormInfo().reducesSlices &&
                      operand.getOperandNumber() >= op.getInputs().size();
  bool isComputedOnce =
      isInEpilogue ||
      coversSpace(op, op.getIndexingMaps()[operand.getOperandNumber()]);
  // A small map between them, such as a norm's scale times its weights, would
  // keep a reduction and a large map from becoming stages of one kernel.
  if (!isComputedOnce && op.getForm() == Form::Map)
    return followsReduction(tensor);
  if (isOnlyReader(op, tensor))
    return isComputedOnce;
  return isComputedOnce && producer.isCheap() && readsNoMore(producer, tensor);
}

GenericOp Merger::fuseProducer(GenericOp op) {
  for (OpOperand &operand : getReadOperands(op)) {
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
    if (op.getForm() == Form::Map || draft.readsInput())
      return replace(draft, op.getResults());
  }
  return nullptr;
}
