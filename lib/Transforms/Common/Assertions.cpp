#include "red/Transforms/Common/Assertions.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

static constexpr StringLiteral kStatusAttrName = "red.status";

static cf::AssertOp createAssertion(ImplicitLocOpBuilder &builder, Value holds,
                                    RedStatus status) {
  auto op = cf::AssertOp::create(builder, holds, redDescribeStatus(status));
  op->setAttr(kStatusAttrName, builder.getI32IntegerAttr(status));
  return op;
}

void red::assertOrFail(ImplicitLocOpBuilder &builder, Condition holds,
                       RedStatus status) {
  if (!holds.isTrue())
    createAssertion(builder, holds.get(builder), status);
}

void red::assertOfData(ImplicitLocOpBuilder &builder, Value flag,
                       RedStatus status) {
  createAssertion(
      builder, tensor::ExtractOp::create(builder, flag, ValueRange()), status)
      ->setAttr(kIndexCheckAttrName, builder.getUnitAttr());
}

std::optional<int32_t> red::getFailureStatus(cf::AssertOp op) {
  auto status = op->getAttrOfType<IntegerAttr>(kStatusAttrName);
  if (!status || !status.getType().isSignlessInteger(32))
    return std::nullopt;
  return status.getInt();
}

/// `memory`, its views, and the ops that use any of them, each before its own
/// users.
static SetVector<Operation *> findUses(memref::AllocOp memory) {
  SetVector<Operation *> uses;
  uses.insert(memory);
  for (size_t next = 0; next < uses.size(); ++next)
    if (next == 0 || isa<ViewLikeOpInterface>(uses[next]))
      uses.insert_range(uses[next]->getUsers());
  return uses;
}

/// Erases `op` and the memory of its outputs, if nothing else uses that.
static void eraseIfUnread(StridedOp op) {
  SetVector<Operation *> all;
  for (Value output : op.getOutputs()) {
    auto memory = getRoot(output).getDefiningOp<memref::AllocOp>();
    if (!memory)
      return;
    all.insert_range(findUses(memory));
  }
  all.remove(op);
  if (!llvm::all_of(all, llvm::IsaPred<memref::AllocOp, memref::DeallocOp,
                                       ViewLikeOpInterface>))
    return;
  op.erase();
  for (Operation *each : llvm::reverse(all))
    each->erase();
}

void red::eraseIndexChecks(Operation *root) {
  SetVector<Operation *> reductions;
  for (cf::AssertOp check : collectOps<cf::AssertOp>(root)) {
    auto flag = check.getArg().getDefiningOp<memref::LoadOp>();
    if (!flag || !check->hasAttr(kIndexCheckAttrName))
      continue;
    if (auto memory = flag.getMemRef().getDefiningOp<memref::AllocOp>())
      reductions.insert_range(
          llvm::filter_to_vector(findUses(memory), llvm::IsaPred<StridedOp>));
    check.erase();
    if (flag.use_empty())
      flag.erase();
  }
  for (Operation *op : reductions)
    eraseIfUnread(cast<StridedOp>(op));
}
