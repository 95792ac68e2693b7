// Names the work of a kernel, for explanations.

#ifndef RED_LIB_PIPELINES_DESCRIBEWORK_H
#define RED_LIB_PIPELINES_DESCRIBEWORK_H

#include "red/Dialect/RedOps.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::red {

/// Says what `op` computes, as in "sum of f32, max of f32". It is a
/// `red.generic` or a `red.strided`.
template <typename Op> void describeWork(raw_ostream &out, Op op) {
  Block &body = *op.getBody();
  switch (op.getForm()) {
  case Form::Scan:
  case Form::Window:
    out << (op.isScan() ? "a scan by " : "windows by ");
    [[fallthrough]];
  case Form::Reduction:
  case Form::Staged:
  case Form::InOrder:
  case Form::Contraction:
    llvm::interleaveComma(
        op.getCombiners(), out, [&](CombinerOpInterface each) {
          out << each.getKindName() << " of ";
          llvm::interleave(each->getOperandTypes(), out, " and ");
        });
    return;
  case Form::Grouped:
    for (CombineOp each : body.getOps<CombineOp>())
      out << each.getKindName() << " of " << each.getTerm().getType() << " by "
          << (each.getKeys().size() == 1 ? "labels" : "offsets");
    return;
  case Form::Map:
    out << "an elementwise map to "
        << getElementTypeOrSelf(op.getOutputs().front());
    return;
  case Form::Sort:
    for (RankOp rank : body.getOps<RankOp>())
      out << rank.getDirectionName() << " sort of " << rank.getTerm().getType();
    return;
  case Form::Select:
  case Form::WindowSelect:
    for (OrderOp order : body.getOps<OrderOp>())
      out << "order statistics of " << (op.getWindow() ? "windows of " : "")
          << order.getTerm().getType();
    return;
  }
}

} // namespace mlir::red

#endif // RED_LIB_PIPELINES_DESCRIBEWORK_H
