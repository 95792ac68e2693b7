#include "Arithmetic.h"

#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::red;

/// `type`, which is a scalar or has elements, with bytes in their place.
static Type withBytes(Type type) {
  Type byte = IntegerType::get(type.getContext(), 8);
  auto shaped = dyn_cast<ShapedType>(type);
  return shaped ? shaped.clone(byte) : byte;
}

/// `given` is the operand that holds elements, if `op` has one.
static void widenAccess(Operation *op, OpOperand &buffer, OpOperand *given) {
  auto type = dyn_cast<MemRefType>(buffer.get().getType());
  if (!type || !type.getElementType().isSignlessInteger() ||
      type.getElementTypeBitWidth() >= 8)
    return;
  ImplicitLocOpBuilder builder(op->getLoc(), op);
  // No upstream op changes an element type; both types lower to one descriptor.
  buffer.set(
      UnrealizedConversionCastOp::create(builder, withBytes(type), buffer.get())
          .getResult(0));
  if (given)
    given->set(arith::ExtUIOp::create(
        builder, withBytes(given->get().getType()), given->get()));
  if (op->getNumResults() == 0)
    return;

  builder.setInsertionPointAfter(op);
  Value bytes = op->getResult(0);
  Type narrow = bytes.getType();
  bytes.setType(withBytes(narrow));
  Operation *read =
      type.getElementTypeBitWidth() > 1
          ? arith::TruncIOp::create(builder, narrow, bytes).getOperation()
          : arith::CmpIOp::create(
                builder, arith::CmpIPredicate::ne, bytes,
                arith::ConstantOp::create(
                    builder, builder.getZeroAttr(bytes.getType())));
  bytes.replaceAllUsesExcept(read->getResult(0), read);
}

void red::accessWholeBytes(Operation *root) {
  for (Operation *op : collectOps<Operation *>(root))
    TypeSwitch<Operation *>(op)
        .Case([&](memref::LoadOp load) {
          widenAccess(op, load.getMemrefMutable(), nullptr);
        })
        .Case([&](memref::StoreOp store) {
          widenAccess(op, store.getMemrefMutable(), &store.getValueMutable());
        })
        .Case([&](vector::LoadOp load) {
          widenAccess(op, load.getBaseMutable(), nullptr);
        })
        .Case([&](vector::TransferReadOp read) {
          widenAccess(op, read.getBaseMutable(), &read.getPaddingMutable());
        })
        .Case<vector::MaskedLoadOp, vector::GatherOp, vector::ExpandLoadOp>(
            [&](auto load) {
              widenAccess(op, load.getBaseMutable(),
                          &load.getPassThruMutable());
            })
        .Case<vector::StoreOp, vector::MaskedStoreOp, vector::ScatterOp,
              vector::CompressStoreOp, vector::TransferWriteOp>(
            [&](auto store) {
              widenAccess(op, store.getBaseMutable(),
                          &store.getValueToStoreMutable());
            });
}
