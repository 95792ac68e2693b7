#include "red/Schedule/Common/Schedule.h"

using namespace mlir;
using namespace mlir::red;

CombinerSet red::createCombiners(StridedOp op,
                                 const Instructions &instructions) {
  Index elements = countPoints(Layout::read(op, {}, nullptr).reduced);
  return {op, {instructions, (elements <= llvm::maxIntN(32)).isTrue()}};
}
