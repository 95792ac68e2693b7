// The code of each SelectMethod that needs vectors.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_SELECTMETHODS_H
#define RED_LIB_CONVERSION_REDTOVECTOR_SELECTMETHODS_H

#include "Quickselect.h"

namespace mlir::red {

void selectByNetwork(Selector &selector);
void selectBySliding(Selector &selector);

Index countCopiedSliceBytes(StridedOp op, const Layout &layout, Index threads,
                            Condition areColumns);
void selectInCopies(Selector &selector, Quickselect &quickselect,
                    Condition areColumns);

Index countSharedSliceBytes(const SelectShape &shape);
void selectInSharedSlices(Selector &selector, Quickselect &quickselect,
                          const CpuTarget &target);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_SELECTMETHODS_H
