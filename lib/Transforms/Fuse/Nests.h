// Finds the ops that can take the result of a contraction piece by piece.
//
// The distances between n and m points are a contraction with n x m results. If
// only an argmin of each row reads those, the two ops are a *nest*. Each row of
// distances is then needed only until its argmin is known.

#ifndef RED_LIB_TRANSFORMS_FUSE_NESTS_H
#define RED_LIB_TRANSFORMS_FUSE_NESTS_H

#include "red/Dialect/RedOps.h"
#include "red/Support/Index.h"

namespace mlir::red {

/// Without a limit, a nest would follow the residuals through a whole model.
inline constexpr size_t kMostMembers = 8;

struct Nest {
  struct Member {
    mutable GenericOp op;
    /// For each loop of the contraction, the kept loop of `op` that runs along
    /// with it, or -1.
    SmallVector<int64_t> loops;
  };

  /// The nest of the contraction `head`, if nothing else reads its results.
  static std::optional<Nest> find(GenericOp head);

  GenericOp getHead() const { return members.front().op; }
  /// Whether all members have this loop of the head as a kept one.
  bool isKeptByAll(int64_t loop) const;
  /// The loop of the head along which the nest is best cut into bands, if any.
  std::optional<int64_t> chooseBandLoop() const;

  /// In the order of their block, so the contraction is first.
  SmallVector<Member> members;
  /// The results that have an element for each result of the contraction: its
  /// own, and what maps or a softmax make of them. Only members read those.
  SetVector<Value> inner;
};

/// A nest that `red-fuse-contractions` has prepared, and how to cut it.
///
/// All bands are equally high, so that static extents stay static. The last
/// band overlaps the one before it, and writes a few of the same results again.
struct Bands {
  static std::optional<Bands> find(GenericOp head);

  /// For each of `loops`, its height in a band whose results take about so many
  /// `bytes`, if the head has these `extents`. For `leavesOutKeys`, see
  /// MaskedKeys.h.
  SmallVector<Index> chooseHeights(ArrayRef<Index> extents, int64_t bytes,
                                   bool leavesOutKeys = false) const;
  /// There is one band even of no rows, so that its kernels make their checks.
  static Index count(Index rows, Index height) {
    return max(ceilDiv(rows, max(height, 1)), 1);
  }
  static Index findFirstRow(Index band, Index rows, Index height) {
    return min(band * height, rows - height);
  }

  Nest nest;
  /// The loops of the head that are cut. The last counts the rows. Any others
  /// run through a batch, such as the heads of an attention.
  SmallVector<int64_t> loops;
};

/// The loops in an index such as `i * 8 + j`, each after its factor, by rising
/// factors.
using IndexTerms = SmallVector<std::pair<int64_t, int64_t>>;
/// Leaves out the loops of extent 1. Fails if `index` has an offset or a
/// symbol.
FailureOr<IndexTerms> listTerms(GenericOp op, AffineExpr index);

/// `read` is an operand of a `red.generic` that another one has written. For
/// each loop of the writer, this gives the loop of the reader that walks the
/// tensor in the same way, or -1 for a loop that does not move through it. It
/// fails unless the two visit the very same elements.
FailureOr<SmallVector<int64_t>> pairLoops(OpOperand &read);

/// The axis whose index in `map` is just `loop`, if no other index uses that.
std::optional<unsigned> findOwnAxis(AffineMap map, int64_t loop);

} // namespace mlir::red

#endif // RED_LIB_TRANSFORMS_FUSE_NESTS_H
