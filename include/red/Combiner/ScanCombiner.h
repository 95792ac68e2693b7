// What a scan computes: the combiner of the matching reduction, and a *carry*.
//
// The carry sums up all the leaves before the one at hand. It takes them in one
// after another, so a plain float total would lose accuracy with their number.
// The carry of a float sum therefore has a second float, with what the first
// has lost to rounding. Any other carry is just a state.

#ifndef RED_COMBINER_SCANCOMBINER_H
#define RED_COMBINER_SCANCOMBINER_H

#include "red/Combiner/KindCombiner.h"
#include "red/Support/Emitter.h"

namespace mlir::red {

/// Marks an `arith.mulf` in a merge that gives 0, and not NaN, for 0 times an
/// infinity. The factors of a recurrence may have a product that overflows, and
/// a state of 0 must survive that.
inline constexpr StringLiteral kKeepsZeroAttrName = "red.keeps_zero";

/// Each `State` here has the fields of this one combiner.
class ScanCombiner {
public:
  ScanCombiner(StridedOp op, const Instructions &instructions,
               RangeMode range = RangeMode::Unbounded);

  /// Whether plain arithmetic that has raised these flags may have other
  /// results than unbounded arithmetic.
  Condition minds(const RaisedFlags &raised) const;
  bool isExact() const { return own->isExact(); }

  /// The state of no elements. It is never merged, but it can stand where a
  /// loop has no state yet.
  State getEmptyState(ImplicitLocOpBuilder &builder, int64_t lanes = 1) const;
  State lift(const Fields &terms) const;
  State merge(const State &earlier, const State &later) const;

  /// The carry of the elements of `state` alone.
  State startCarry(const State &state) const;
  /// The carry of the elements of `carry`, and then of those of `state`.
  State extendCarry(const State &carry, const State &state) const;
  /// The same for `count` states in turn. This is the part of a scan that
  /// cannot run in parallel, so a float sum first tries it with no checks for
  /// overflow, which would triple the latency of each step.
  State extendCarry(Emitter &emitter, const State &carry, Index count,
                    function_ref<State(Index)> loadState) const;

  /// Whether this is a float sum with unbounded range. Its states and carries
  /// then have a *plain* form, which is that of `RangeMode::Plain`. The two
  /// agree wherever a plain total is finite.
  bool hasPlainForm() const { return isUnboundedSum; }
  State toPlain(State state) const;
  /// For a state or a carry whose total is finite.
  State fromPlain(State state) const;

  /// The results for the elements of `carry`, and for no elements.
  Fields finish(const State &carry) const;
  Fields finishEmpty(ImplicitLocOpBuilder &builder, int64_t lanes) const;

  /// The fields of a carry, and their size. A state has the first of them.
  SmallVector<Type> getCarryTypes() const;
  int64_t getCarryBytes() const;

private:
  /// The fields of `carry` that are a state.
  Fields getState(const State &carry) const;

  std::unique_ptr<Combiner> own;
  bool addsFloats = false;
  /// Whether a float sum can overflow. A sum of `f16` in `f32` cannot.
  bool addsLargeFloats = false;
  bool isUnboundedSum = false;
  bool multipliesFloats = false;
  bool keepsZeros = false;
};

} // namespace mlir::red

#endif // RED_COMBINER_SCANCOMBINER_H
