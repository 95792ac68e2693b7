// The text form of a `red.strided` op's offsets and groups.

#ifndef RED_LIB_DIALECT_LAYOUTSYNTAX_H
#define RED_LIB_DIALECT_LAYOUTSYNTAX_H

#include "mlir/IR/OpImplementation.h"

namespace mlir::red {

ParseResult parseLayout(OpAsmParser &parser,
                        SmallVectorImpl<OpAsmParser::UnresolvedOperand> &values,
                        DenseI64ArrayAttr &offsets, ArrayAttr &kept,
                        ArrayAttr &reduced, ArrayAttr &points);

void printLayout(OpAsmPrinter &printer, Operation *op, OperandRange values,
                 DenseI64ArrayAttr offsets, ArrayAttr kept, ArrayAttr reduced,
                 ArrayAttr points);

} // namespace mlir::red

#endif // RED_LIB_DIALECT_LAYOUTSYNTAX_H
