#include "Merger.h"

#include "red/Support/Index.h"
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
  auto follows = [&](const Elementwise::Source &source) {
    return followsReduction(source.tensor, depth + 1);
  };
  return depth < kDeepest && maker && maker->isCheap() &&
         llvm::any_of(maker->getSources(), follows);
}

/// Whether a chain of elementwise ops leads from a contraction to `tensor`,
/// with no other reader on the way. It will become the contraction's epilogue.
/// If a reader computed the last op again, the contraction would store two
/// results.
static bool followsContraction(Value tensor, int depth = 0) {
  constexpr int kDeepest = 6;
  if (auto maker = tensor.getDefiningOp<GenericOp>())
    return maker.getForm() == Form::Contraction;
  std::optional<Elementwise> maker = Elementwise::match(tensor);
  auto follows = [&](Value source) {
    return isOnlyReader(tensor.getDefiningOp(), source) &&
           followsContraction(source, depth + 1);
  };
  if (auto split = tensor.getDefiningOp<tensor::ExpandShapeOp>())
    return follows(split.getSrc());
  return depth < kDeepest && maker &&
         llvm::any_of(
             maker->getSources(),
             [&](const Elementwise::Source &each) {
               return each.map.isPermutation() && follows(each.tensor);
             });
}

/// Whether a contraction should take the `producer` of an operand that it reads
/// more than once. It would compute each element many times, so only cheap work
/// qualifies. Even that is better left to a kernel that comes before it.
static bool suitsContraction(GenericOp op, OpOperand &operand,
                             const Elementwise &producer) {
  Value tensor = operand.get();
  if (!isOnlyReader(op, tensor) || !producer.isCheap() ||
      followsReduction(tensor))
    return false;
  // Under a window, each element would be computed for each place in it.
  return operand.getOperandNumber() >= op.getInputs().size() ||
         llvm::all_of(
             op.getIndexingMaps()[operand.getOperandNumber()].getResults(),
             [&](AffineExpr index) {
               return isa<AffineDimExpr>(index) ||
                      llvm::none_of(op.getReducedDims(), [&](int64_t loop) {
                        return index.isFunctionOfDim(loop);
                      });
             });
}

MutableArrayRef<OpOperand> red::getReadOperands(GenericOp op) {
  return op->getOpOperands().take_front(op.getInputs().size() +
                                        op.getLateInputs().size());
}

void red::setIndices(OpOperand &operand, const Indices &indices) {
  auto op = cast<GenericOp>(operand.getOwner());
  SmallVector<AffineMap> maps = op.getIndexingMaps();
  AffineMap &map = maps[operand.getOperandNumber()];
  map = AffineMap::get(map.getNumDims(), map.getNumSymbols(), indices,
                       op.getContext());
  op.setMapsAttr(Builder(op).getAffineMapArrayAttr(maps));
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
  AffineMap map = op.getIndexingMaps()[operand.getOperandNumber()];
  bool isComputedOnce = isInEpilogue || coversSpace(op, map);
  if (op.getForm() == Form::Contraction && !coversSpace(op, map))
    return suitsContraction(op, operand, producer);
  // A small map between them, such as a norm's scale times its weights, would
  // keep a reduction and a large map from becoming stages of one kernel.
  if (!isComputedOnce && op.getForm() == Form::Map)
    return followsReduction(tensor);
  if (isOnlyReader(op, tensor))
    return isComputedOnce;
  return isComputedOnce && producer.isCheap() &&
         readsNoMore(producer, tensor) && !followsContraction(tensor);
}

GenericOp Merger::fuseProducer(GenericOp op) {
  for (OpOperand &operand : getReadOperands(op)) {
    std::optional<Elementwise> producer = Elementwise::match(operand.get());
    unsigned number = operand.getOperandNumber();
    if (!producer || isGathered(op.getBody()->getArgument(number)) ||
        !isWorthFusing(op, operand, *producer))
      continue;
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

bool red::isPlainMap(Operation *op) {
  auto generic = dyn_cast_if_present<GenericOp>(op);
  return generic && generic.getForm() == Form::Map &&
         generic.hasPureTensorSemantics() && generic.getNumResults() == 1;
}

Value red::getMapDestination(ImplicitLocOpBuilder &builder, OpResult result,
                             ArrayRef<OpFoldResult> extents) {
  if (auto filled = result.getDefiningOp<DestinationStyleOpInterface>())
    if (Value own = filled.getTiedOpOperand(result)->get();
        own.getDefiningOp<tensor::ExtractSliceOp>())
      return own;
  auto type = cast<RankedTensorType>(result.getType());
  SmallVector<Value> sizes;
  for (auto [axis, extent] : llvm::enumerate(extents))
    if (type.isDynamicDim(axis))
      sizes.push_back(Index(&builder, extent).get(builder));
  return tensor::EmptyOp::create(builder, type, sizes);
}

/// The loops of the map `producer`, where it writes the element `indices`.
static std::optional<Indices> findLoops(GenericOp producer,
                                        const Indices &indices) {
  AffineMap written = producer.getIndexingMaps().back();
  // An operand that stands for positions can lose no offset.
  bool keepsPositions = producer.getBody()->getOps<PositionOp>().empty() ||
                        llvm::all_of(indices, llvm::IsaPred<AffineDimExpr>);
  if (!written.isPermutation() || !keepsPositions)
    return std::nullopt;
  Indices loops(indices.size());
  for (auto [axis, index] : llvm::enumerate(indices))
    loops[written.getDimPosition(axis)] = index;
  return loops;
}

/// A reduction takes only a gather, since other elementwise work has reached it
/// as producers, or will as a stage. A contraction would gather each element
/// many times. Scans, windows, groups and selections have no stages, so they
/// take any map, such as the quotients of a softmax.
static bool takesMap(GenericOp op, unsigned operand, GenericOp map) {
  return op.getForm() == Form::Map || op.isScan() || op.getWindow() ||
         op.isGrouped() || op.selects() ||
         (op.getForm() != Form::Contraction &&
          operand < op.getInputs().size() &&
          !map.getBody()->getOps<GatherOp>().empty());
}

GenericOp Merger::fuseMap(GenericOp op) {
  return fuseMapIf(op, [&](OpOperand &operand, GenericOp map) {
    unsigned number = operand.getOperandNumber();
    return takesMap(op, number, map) && isOnlyReader(op, operand.get()) &&
           coversSpace(op, op.getIndexingMaps()[number]);
  });
}

/// Whether a few cheap ops make the result of `map`, which would not stay in
/// the cache, of less data.
static bool isLargeMask(GenericOp map) {
  constexpr int64_t kSmallestBytes = 1 << 20;
  constexpr unsigned kMostOps = 16;
  auto type = cast<ShapedType>(map.getType(0));
  int64_t bytesRead = 0;
  for (auto [read, indices] :
       llvm::zip(getReadOperands(map), map.getIndexingMaps()))
    if (coversSpace(map, indices))
      bytesRead += getElementBytes(read.get());
  auto isCheap = [](Operation &op) {
    return isa<arith::ArithDialect>(op.getDialect()) && !dividesIntegers(&op) &&
           !isa<arith::DivFOp, arith::RemFOp>(op);
  };
  return (!type.hasStaticShape() ||
          type.getNumElements() >=
              kSmallestBytes / getElementBytes(map.getResult(0))) &&
         bytesRead < getElementBytes(map.getResult(0)) &&
         llvm::hasNItemsOrLess(*map.getBody(), kMostOps) &&
         llvm::all_of(map.getBody()->without_terminator(), isCheap);
}

GenericOp Merger::fuseMask(GenericOp op) {
  return fuseMapIf(op, [&](OpOperand &operand, GenericOp map) {
    bool isReadOnce =
        op.isStaged() || operand.getOperandNumber() >= op.getInputs().size();
    return isReadOnce && isLargeMask(map);
  });
}

GenericOp
Merger::fuseMapIf(GenericOp op,
                  function_ref<bool(OpOperand &, GenericOp)> isWanted) {
  for (OpOperand &operand : getReadOperands(op)) {
    unsigned number = operand.getOperandNumber();
    auto map = operand.get().getDefiningOp<GenericOp>();
    if (!isPlainMap(map) || !isWanted(operand, map) ||
        isGathered(op.getBody()->getArgument(number)) ||
        llvm::count(op->getOperands(), operand.get()) > 1 ||
        !hasRoom(op, map) || !canReadLater(map, op))
      continue;
    Draft draft(rewriter, op, op);
    std::optional<Indices> loops = findLoops(map, draft.getIndices(op, number));
    if (!loops)
      continue;
    draft.align(map, *loops);
    // To a map all operands are late, but in a reduction they feed the
    // prologue.
    IRMapping elements;
    for (OpOperand &read : getReadOperands(map)) {
      unsigned own = read.getOperandNumber();
      elements.map(map.getBody()->getArgument(own),
                   draft.read(read.get(), draft.getIndices(map, own),
                              /*isLate=*/number >= op.getInputs().size()));
    }
    IRMapping known;
    known.map(op.getBody()->getArgument(number),
              draft.append(map, elements).front());
    draft.writeOutputs(op, draft.append(op, known));
    return replace(draft, op.getResults());
  }
  return nullptr;
}
