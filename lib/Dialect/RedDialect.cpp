// Registers the dialect's ops and interfaces.

#include "red/Dialect/RedOps.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Bufferization/IR/BufferizableOpInterface.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/InliningUtils.h"

using namespace mlir;
using namespace mlir::red;

#include "red/Dialect/RedDialect.cpp.inc"

namespace {
struct RedInliner final : DialectInlinerInterface {
  using DialectInlinerInterface::DialectInlinerInterface;
  using DialectInlinerInterface::isLegalToInline;
  bool isLegalToInline(Operation *, Region *, bool, IRMapping &) const final {
    return true;
  }
};
} // namespace

void RedDialect::initialize() {
  registerAttributes();
  addOperations<
#define GET_OP_LIST
#include "red/Dialect/RedOps.cpp.inc"
      >();
  addInterfaces<RedInliner>();
  registerBytecodeVersion();
  declarePromisedInterface<bufferization::BufferizableOpInterface, GenericOp>();
}

Operation *RedDialect::materializeConstant(OpBuilder &builder, Attribute value,
                                           Type type, Location loc) {
  return arith::ConstantOp::materialize(builder, value, type, loc);
}
