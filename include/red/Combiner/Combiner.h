// What a reduction computes, on scalars or vectors, with no notion of shape.
//
// A combiner sums up some elements in a *state*, and needs only four methods.
// For a mean, the state could be a total:
//
//   identity()      the state of no elements         0
//   lift(x)         the state of one element         x
//   merge(a, b)     the state of both together       a + b
//   finish(state)   the results of a whole slice     state / n
//
// Kernels do not call `lift` themselves. The order of addition cuts a slice
// into short *leaves*, and a kernel *sweeps* over each leaf with these methods:
//
//   accumulator = start()                  one for each lane
//   accumulator = step(accumulator, x)     at most kMaxSteps times
//   partial     = settle(accumulator)
//   partial     = join(partial, partial)   if lanes share the leaf
//   state       = conclude(partial)        or the context of the next sweep
//
// By default they just lift and merge. A combiner overrides them where a short
// leaf allows cheaper accumulators than its state: a sum of bytes adds in 16
// bits within a leaf, and in 64 between leaves.
//
// The order of addition takes elements out of their logical order, so `merge`
// must be commutative as well as associative, up to rounding. Only the forms
// `in_order` and `scan` take a merge that is not, and they use just the four
// methods.

#ifndef RED_COMBINER_COMBINER_H
#define RED_COMBINER_COMBINER_H

#include "red/Combiner/Numerics.h"
#include "red/Dialect/RedOps.h"
#include "red/Support/Emitter.h"

namespace mlir::red {

inline constexpr int64_t kMaxSteps = 128;
inline constexpr int64_t kMaxLanes = 128;

/// One pass over a leaf.
struct Sweep {
  unsigned number = 0;
  int64_t lanes = 1;
  /// Whether the lanes hold neighbouring elements of one slice, rather than
  /// one element each of different slices.
  bool sharesSlice = false;
  /// Whether there are too few steps to pay for a costly `settle`.
  bool isShort = false;
  /// Whether `start` may give fewer lanes, each to take several elements of a
  /// shared slice in one step.
  bool mayPack = false;
  /// Whether each lane takes a whole leaf, of a few dozen elements at most, so
  /// that partials never join.
  bool isSerial = false;
  /// Whether this step belongs to the rounds of a column's leaf, which
  /// `startColumn` could look at, and not to the rows left over after them.
  bool isInRounds = false;
};

/// The elements that one step takes, one for each lane.
struct Step {
  /// For a combiner of one term, as all the built-in kinds are.
  Lanes getTerm() const { return terms.front(); }

  /// What the prologue has made of the elements.
  Fields terms;
  /// The number, within its leaf, of the element in lane 0.
  Index first;
  /// What the previous sweep concluded, in each lane.
  Fields context;
  /// If set, the lanes that hold an element. The others must change nothing.
  Lanes mask;
};

struct Leaf {
  Index elements;
  /// The difference in logical position between neighbouring elements.
  Index positionStep;
};

/// What a schedule may know of a combiner.
struct CombinerTraits {
  unsigned countSweeps(Sweep sweep) const {
    return sweep.isSerial ? serialSweeps : sweeps;
  }
  /// Whether `sweep` takes just the start of a leaf, as if that were the leaf.
  bool takesSample(Sweep sweep) const {
    return startsWithSample && sweep.number == 0 && !sweep.isSerial;
  }

  /// How often a leaf is read if lanes share it, and if one lane has it all.
  unsigned sweeps = 1;
  unsigned serialSweeps = 1;
  /// How many consecutive steps along a row `step` would like in one vector, so
  /// that their long chains of arithmetic overlap.
  int64_t stepsAtOnce = 1;
  /// The width of the accumulator that decides how many lanes a vector has.
  int64_t laneBits = 0;
  /// The width of all the accumulators of one lane together.
  int64_t accumulatorBits = 0;
  SmallVector<Type> stateTypes;
  /// Whether the first of several sweeps needs only a sample of the leaf.
  bool startsWithSample = false;
  /// Whether steps must come in the order of their elements' numbers, as those
  /// of an `argmax` must, to settle ties. Such a combiner must also be able to
  /// `join` a column's accumulators, and to `step` from an empty list of them.
  bool needsAscendingSteps = false;
  /// Whether its accumulators are the three *candidates* that Extreme.cpp
  /// keeps. A `min` and a `max` of the same floats can share those.
  bool keepsCandidates = false;
  /// Whether one element can *decide* the result, whatever comes after it, as a
  /// true decides an `any`.
  bool canBeDecided = false;
  /// Whether one of the first few elements is likely to decide it.
  bool isDecidedSoon = false;
  /// 0 or 1, if an element of that value never decides it. The tuner fills its
  /// inputs with that, so that a kernel has to read them to the end.
  std::optional<bool> undecidingElement;
  /// Whether a state can be doubtful; see KindCombiner.h.
  bool mayNeedRescue = false;
  /// Whether it adds squares, so that underflow too can make a state doubtful.
  bool addsSquares = false;
  /// Whether its code depends on `CombinerOptions::products`.
  bool multipliesFloats = false;

  // Only a CombinerSet fills in the rest, from the methods of its members.

  /// Whether the result has the same bits in any order of the elements.
  bool isExact = true;
  /// Whether the elements within a row's leaf may come in any order, even if
  /// the leaves may not. Bytes that are summed into a float are such a case.
  bool hasExactLeaves = false;
  /// Whether swapping the two operands of a `join` changes no bit.
  bool isSymmetric = true;
};

/// How floats are multiplied.
enum class Products : uint8_t {
  /// As if exponents had no limit.
  Unbounded,
  /// To the same state, but by plain multiplications. That is right only if
  /// they raise no flag, which the caller must check.
  Checked,
  /// By plain multiplications, to a state with no exponent.
  Plain
};

struct CombinerOptions {
  Instructions instructions;
  /// Whether every position in a slice fits in `i32`.
  bool hasShortSlices = false;
  Products products = Products::Unbounded;
  /// Whether `merge` may be given the identity. A scan never does that.
  bool mergesIdentity = true;
  /// Whether `f32` holds the count of every slice exactly.
  bool countsFitInFloat = false;
};

class Combiner {
public:
  /// The code of `op`.
  static std::unique_ptr<Combiner> create(CombinerOpInterface op,
                                          const CombinerOptions &options);
  virtual ~Combiner() = default;

  // What every combiner must define. Each field of a state takes whole bytes.

  virtual Fields identity(ImplicitLocOpBuilder &builder,
                          int64_t lanes) const = 0;
  virtual Fields lift(const Fields &terms) const = 0;
  virtual Fields merge(const Fields &a, const Fields &b) const = 0;
  /// All the results of the op, for slices of so many `elements`.
  virtual Fields finish(const Fields &state, Index elements) const = 0;

  // What it may promise. The defaults promise nothing.

  /// By default, one sweep whose accumulators are the fields of the state.
  virtual CombinerTraits getTraits() const;
  /// Whether the result has the same bits in any order of the elements.
  virtual bool isExact() const { return false; }
  /// Whether the partial of one sweep has. If not, `settle` must leave that
  /// sweep's accumulators as they are.
  virtual bool isExactIn(Sweep) const { return isExact(); }
  /// Whether `join(a, b)` has the bits of `join(b, a)`. A float sum is not
  /// exact, but it is symmetric.
  virtual bool isSymmetric() const { return false; }

  // How it sweeps a leaf.

  virtual Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const {
    return identity(builder, sweep.lanes);
  }
  /// `start` for a column's leaf, which may first look at the terms of some
  /// rows. The leaf has so many `rounds`, each of which takes a row of every
  /// quarter.
  virtual Fields startColumn(Emitter &emitter, Sweep sweep, Index /*rounds*/,
                             function_ref<Fields(Index)> /*readRow*/) const {
    return start(emitter, sweep);
  }
  virtual Fields step(Sweep, const Fields &accumulator,
                      const Step &step) const {
    return unlessMasked(step, merge(accumulator, lift(step.terms)),
                        accumulator);
  }
  virtual Fields settle(Sweep, const Fields &accumulator) const {
    return accumulator;
  }
  virtual Fields join(Sweep, const Fields &a, const Fields &b) const {
    return merge(a, b);
  }
  /// `join`, where all elements of `b` are known to come after those of `a`.
  virtual Fields joinLater(Sweep sweep, const Fields &a,
                           const Fields &b) const {
    return join(sweep, a, b);
  }
  /// Positions in the state count from the leaf's first element.
  virtual Fields conclude(Sweep, const Fields &partial,
                          const Fields & /*context*/, const Leaf &) const {
    return partial;
  }
  /// `state` with `distance` added to its positions, if it has any.
  virtual Fields advance(const Fields &state, Index /*distance*/) const {
    return state;
  }

  // Shortcuts that it may offer.

  /// The results of a slice of one element, or nothing if there is no quicker
  /// way to them than through a state.
  virtual Fields finishSingle(const Fields & /*terms*/) const { return {}; }
  /// The lanes of an accumulator or a state whose result is decided. It is
  /// asked only if the traits say `canBeDecided`.
  virtual Lanes isDecided(const Fields &) const { return {}; }
  /// For a kind whose answer lies in a single leaf: a cheaper combiner that
  /// tells which. It has the same state, whose last field is a position, and
  /// concludes position 0 for every leaf.
  virtual std::unique_ptr<Combiner> createScreen() const { return nullptr; }

protected:
  explicit Combiner(MLIRContext *context) : context(context) {}

  IntegerType getIntegerType(unsigned bits) const {
    return IntegerType::get(context, bits);
  }
  /// `next`, but `previous` in the lanes that `step` masks off.
  static Fields unlessMasked(const Step &step, Fields next,
                             const Fields &previous);

private:
  MLIRContext *context;
};

/// The state of one leaf, from a Combiner or a CombinerSet. `takeLeaf(sweep,
/// context)` steps through the elements, and gives their settled and joined
/// partial, together with the `Leaf` that it has covered.
template <typename Combiners, typename TakeLeaf>
auto sweepLeaf(const Combiners &combiners, Sweep sweep, TakeLeaf takeLeaf) {
  decltype(combiners.settle(sweep, {})) state;
  for (; sweep.number < combiners.getTraits().countSweeps(sweep);
       ++sweep.number) {
    auto [partial, leaf] = takeLeaf(sweep, state);
    state = combiners.conclude(sweep, partial, state, leaf);
  }
  return state;
}

} // namespace mlir::red

#endif // RED_COMBINER_COMBINER_H
