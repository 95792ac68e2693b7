// When buffers are freed, and which may be one allocation.

#include "Steps.h"

#include "red/Support/Index.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::red;
using bufferization::BufferizationDialect;

/// With more buffers that might be one, comparing each pair inline would take
/// too much code.
static constexpr int64_t kMostUncertainBuffers = 32;

/// The ops that use `alloc` or a view of it. Fails if one of them might keep it
/// under another name.
static FailureOr<SmallVector<Operation *>>
findUsers(memref::AllocOp alloc,
          function_ref<bool(func::CallOp)> mayReturnArgument) {
  SmallVector<Operation *> users;
  SmallVector<Value> names{alloc};
  while (!names.empty()) {
    Value name = names.pop_back_val();
    for (Operation *user : name.getUsers()) {
      users.push_back(user);
      auto call = dyn_cast<func::CallOp>(user);
      auto store = dyn_cast<memref::StoreOp>(user);
      if (auto view = dyn_cast<ViewLikeOpInterface>(user);
          view && view.getViewSource() == name)
        names.push_back(view.getViewDest());
      else if (call ? mayReturnArgument(call)
                    : user->hasTrait<OpTrait::IsTerminator>() ||
                          isa<memref::ExtractAlignedPointerAsIndexOp,
                              UnrealizedConversionCastOp>(user) ||
                          (store && store.getValue() == name) ||
                          llvm::any_of(
                              user->getResultTypes(),
                              llvm::IsaPred<BaseMemRefType, TensorType>))
        return failure();
    }
  }
  return users;
}

void red::shortenLifetimes(func::FuncOp function,
                           function_ref<bool(func::CallOp)> mayReturnArgument) {
  struct Lifetime {
    memref::AllocOp alloc;
    Operation *first = nullptr;
    Operation *last = nullptr;
  };
  // All are found before any op moves, which would renumber its block.
  SmallVector<Lifetime> lifetimes;
  for (memref::AllocOp alloc : collectOps<memref::AllocOp>(function)) {
    if (alloc->hasAttr(BufferizationDialect::kManualDeallocation))
      continue;
    auto users = findUsers(alloc, mayReturnArgument);
    if (failed(users) || users->empty())
      continue;
    for (Operation *&user : *users)
      user = alloc->getBlock()->findAncestorOpInBlock(*user);
    if (llvm::any_of(*users, [](Operation *user) {
          return !user || user->hasTrait<OpTrait::IsTerminator>();
        }))
      continue;
    auto [first, last] = std::minmax_element(
        users->begin(), users->end(),
        [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
    lifetimes.push_back({alloc, *first, *last});
  }
  for (auto [alloc, first, last] : lifetimes) {
    OpBuilder builder(last->getBlock(), std::next(last->getIterator()));
    for (Operation *op :
         {memref::DeallocOp::create(builder, alloc.getLoc(), alloc)
              .getOperation(),
          alloc.getOperation()})
      op->setAttr(BufferizationDialect::kManualDeallocation,
                  builder.getUnitAttr());
    alloc->moveBefore(first);
  }
}

/// Whether no other root is ever the same allocation as this one, apart from
/// those that only pass another on.
static bool isDistinctRoot(Value root) {
  if (auto argument = dyn_cast<BlockArgument>(root))
    return argument.getOwner()->isEntryBlock() &&
           isa<func::FuncOp>(argument.getOwner()->getParentOp());
  return isa<memref::AllocOp, memref::AllocaOp, memref::GetGlobalOp,
             bufferization::CloneOp, func::CallOp>(root.getDefiningOp());
}

/// Whether `a` and `b` are one allocation. At least one must be ours to free.
static Condition isSameAllocation(ImplicitLocOpBuilder &builder, Value a,
                                  Value b) {
  if (getRoot(a) == getRoot(b))
    return true;
  if (isDistinctRoot(getRoot(a)) && isDistinctRoot(getRoot(b)))
    return false;
  auto getAddress = [&](Value buffer) {
    return Index(&builder, Value(memref::ExtractAlignedPointerAsIndexOp::create(
                               builder, buffer)));
  };
  Index first = getAddress(a);
  return first == getAddress(b);
}

static void lower(bufferization::DeallocOp op) {
  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<Condition> isOwned(op.getRetained().size(), false);
  SmallVector<std::pair<Value, Condition>> earlier;
  for (auto [buffer, owns] :
       llvm::zip_equal(op.getMemrefs(), op.getConditions())) {
    Condition owned(builder, owns);
    if (owned.isFalse())
      continue;
    Condition frees = owned;
    for (auto [retained, own] : llvm::zip_equal(op.getRetained(), isOwned)) {
      Condition isSame = isSameAllocation(builder, buffer, retained);
      own = own || (owned && isSame);
      frees = frees && !isSame;
    }
    for (auto [other, ownsOther] : earlier)
      if (!frees.isFalse())
        frees =
            frees && !(ownsOther && isSameAllocation(builder, buffer, other));
    earlier.emplace_back(buffer, owned);
    if (frees.isFalse())
      continue;
    OpBuilder::InsertionGuard guard(builder);
    builder.setInsertionPointToStart(
        scf::IfOp::create(builder, frees.get(builder), /*withElseRegion=*/false)
            .thenBlock());
    memref::DeallocOp::create(builder, buffer);
  }
  op->replaceAllUsesWith(llvm::map_to_vector(
      isOwned, [&](Condition own) { return own.get(builder); }));
  op.erase();
}

void red::lowerSmallDeallocations(func::FuncOp function) {
  for (auto op : collectOps<bufferization::DeallocOp>(function))
    if (llvm::count_if(op.getMemrefs(), [](Value buffer) {
          return !isDistinctRoot(getRoot(buffer));
        }) <= kMostUncertainBuffers)
      lower(op);
}

void red::separateResults(func::ReturnOp op, ArrayRef<bool> isUsers) {
  // Of two, the later is copied. An entry may put a plain allocation straight
  // into the caller's memory, so those come first and stay.
  SmallVector<OpOperand *> results;
  for (bool isPlain : {true, false})
    for (auto [operand, skip] : llvm::zip(op->getOpOperands(), isUsers))
      if (!skip && isa<BaseMemRefType>(operand.get().getType()) &&
          isDistinctRoot(getRoot(operand.get())) == isPlain)
        results.push_back(&operand);

  ImplicitLocOpBuilder builder(op.getLoc(), op);
  SmallVector<Value> earlier;
  for (OpOperand *result : results) {
    Value buffer = result->get();
    Condition isShared = false;
    for (Value other : earlier)
      isShared = isShared || isSameAllocation(builder, buffer, other);
    earlier.push_back(buffer);
    auto copy = [&] { return bufferization::CloneOp::create(builder, buffer); };
    auto yield = [&](Value value) { scf::YieldOp::create(builder, value); };
    if (isShared.isTrue())
      result->set(copy());
    else if (!isShared.isFalse())
      result->set(scf::IfOp::create(
                      builder, isShared.get(builder),
                      [&](OpBuilder &, Location) { yield(copy()); },
                      [&](OpBuilder &, Location) { yield(buffer); })
                      .getResult(0));
  }
}
