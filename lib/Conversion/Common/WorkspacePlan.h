// Cuts the workspace of a core into pieces.

#ifndef RED_LIB_CONVERSION_COMMON_WORKSPACEPLAN_H
#define RED_LIB_CONVERSION_COMMON_WORKSPACEPLAN_H

#include "CallingConvention.h"

namespace mlir::red {

/// The function that measures a workspace and the core that uses it take the
/// same pieces, in the same order.
class WorkspacePlan {
public:
  Span take(Index bytes);
  Index getBytes() const { return used; }

private:
  Index used = 0;
};

/// A piece of the workspace of `core`, as an array of `element`.
Value viewPiece(Emitter &emitter, const Core &core, Span bytes, Type element);

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_COMMON_WORKSPACEPLAN_H
