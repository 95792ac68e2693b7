// What the passes that merge ops into one `red.generic` share.
//
// A merged op stands where the later of its parts stood, so that nothing runs
// ahead of an assertion that guarded it.

#ifndef RED_LIB_TRANSFORMS_FUSE_MERGER_H
#define RED_LIB_TRANSFORMS_FUSE_MERGER_H

#include "red/Transforms/Common/Elementwise.h"

namespace mlir::red {

/// Whether the accumulators of both ops together still fit in registers.
bool haveFewTerms(GenericOp op, GenericOp other);

/// Whether `op` and `other` together are small enough for one kernel.
bool hasRoom(GenericOp op, Operation *other);

/// Whether `op`, which may be null, is a map on tensors with one result.
bool isPlainMap(Operation *op);

/// Where a map writes that replaces `result`, which has these `extents`.
/// A tile of a larger tensor is written in its place.
Value getMapDestination(ImplicitLocOpBuilder &builder, OpResult result,
                        ArrayRef<OpFoldResult> extents);

/// The inputs and the late inputs.
MutableArrayRef<OpOperand> getReadOperands(GenericOp op);

void setIndices(OpOperand &operand, const Indices &indices);

class Merger {
public:
  explicit Merger(Operation *root, RewriterBase::Listener *listener = nullptr);

  /// Whether what `early` reads is still there at `late`. Only a tensor that
  /// views a memref can change.
  bool canReadLater(Operation *early, Operation *late) const;

  /// Merging `op` into `late` delays its results. This gives the ops between
  /// the two that need those results, and so must move behind `late`. It fails
  /// if one of them has effects, or if `late` needs one of them.
  std::optional<SmallVector<Operation *>> findFollowers(GenericOp op,
                                                        Operation *late) const;

  /// Builds `draft`, whose outputs stand for `results`, and clears up.
  GenericOp replace(Draft &draft, ValueRange results,
                    ArrayRef<Operation *> followers = {});

  /// Moves one elementwise op that feeds `op` into it. Gives the op that
  /// replaces it, or null if no producer is worth that.
  GenericOp fuseProducer(GenericOp op);

  /// The same for a map that only `op` reads, such as a gather or the last step
  /// of a norm.
  GenericOp fuseMap(GenericOp op);

  /// The same for a large mask that follows from vectors, as a causal one does
  /// from the positions of its rows and columns. Each reader computes it again.
  GenericOp fuseMask(GenericOp op);

  IRRewriter rewriter;

private:
  GenericOp fuseMapIf(GenericOp op,
                      function_ref<bool(OpOperand &, GenericOp)> isWanted);
  bool isWorthFusing(GenericOp op, OpOperand &operand,
                     const Elementwise &producer) const;

  bool viewsMemory;
};

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_MERGER_H
