// Keeps the tensors that a loop hands from one trip to the next apart.

#include "Steps.h"

#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::red;

/// The tensors whose buffers `tensor` may be in, traced no further back than
/// `block`, which holds it or is nested in a block that does.
static SmallVector<Value>
findOrigins(Value tensor, Block *block,
            const bufferization::AnalysisState &state) {
  SmallVector<Value> origins;
  SetVector<Value> seen;
  seen.insert(tensor);
  for (size_t i = 0; i < seen.size(); ++i) {
    Value each = seen[i];
    Operation *op = each.getDefiningOp();
    if (!op || !block->findAncestorOpInBlock(*op)) {
      origins.push_back(each);
    } else if (isa<func::CallOp>(op)) {
      // What a call aliases is known only within upstream's analysis.
      origins.push_back(each);
      seen.insert_range(
          llvm::make_filter_range(op->getOperands(), [](Value operand) {
            return isa<TensorType>(operand.getType());
          }));
    } else {
      bufferization::AliasingOpOperandList sources =
          state.getAliasingOpOperands(each);
      if (sources.getNumAliases() == 0)
        origins.push_back(each);
      for (bufferization::AliasingOpOperand source : sources)
        seen.insert(source.opOperand->get());
    }
  }
  return origins;
}

/// Whether the next trip may overwrite the buffer of `origin`.
static bool belongsToLoop(Value origin, Block *block) {
  Operation *op = origin.getDefiningOp();
  if (!op)
    return origin.getParentBlock() == block;
  return block->findAncestorOpInBlock(*op) &&
         !isa<bufferization::ToTensorOp>(op) &&
         !op->hasTrait<OpTrait::ConstantLike>();
}

void red::separateLoopTensors(func::FuncOp function) {
  bufferization::BufferizationOptions options;
  bufferization::AnalysisState state(options);
  // Inner loops come first, so that each result is in its own start's buffer.
  for (Operation *end : collectOps<Operation *>(function)) {
    if (!isa<scf::YieldOp, scf::ConditionOp>(end) ||
        !isa<scf::ForOp, scf::WhileOp>(end->getParentOp()))
      continue;
    DenseSet<Value> taken;
    for (OpOperand &operand : end->getOpOperands()) {
      if (!isa<RankedTensorType>(operand.get().getType()))
        continue;
      SmallVector<Value> origins =
          findOrigins(operand.get(), end->getBlock(), state);
      if (llvm::all_of(origins, [&](Value origin) {
            return belongsToLoop(origin, end->getBlock()) &&
                   !taken.contains(origin);
          })) {
        taken.insert_range(origins);
        continue;
      }
      OpBuilder builder(end);
      operand.set(createCopy(builder, operand.get()));
    }
  }
}
