// What each kind computes, on scalars or vectors, with no notion of shape.
//
// A slice is cut into *leaves* by the order of addition. A leaf is swept once
// or twice:
//
//   accumulator = start()                  one for each lane
//   accumulator = step(accumulator, x)     at most kMaxSteps times
//   partial     = settle(accumulator)
//   partial     = join(partial, partial)   if lanes share the leaf
//   state       = conclude(partial)        or the context of the next sweep
//
// The leaves' states then `merge`, and the last one is `finish`ed. Since a leaf
// is short, its accumulators can be narrower and cheaper than a state.
//
// A total of floats may overflow or underflow although the result would fit.
// The last state shows that this may have happened: it is *doubtful*. The slice
// is then *rescued*: added up again, with its elements scaled into range.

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
  /// Whether the steps are those of the rounds that `startColumn` has seen.
  bool isInRounds = false;
};

/// The elements that a step takes.
struct Step {
  Lanes element;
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

/// Which flags the arithmetic behind a state may have raised.
struct RaisedFlags {
  Condition overflow = true;
  Condition underflow = true;
};

/// Adds up the `count` terms that `getTerms` makes of each element of a slice
/// that is being rescued. The elements come scaled, in the accumulator's type.
using AddUp =
    function_ref<Fields(size_t count, function_ref<Fields(Lanes)> getTerms)>;

/// What a schedule may know of a combiner.
struct CombinerTraits {
  unsigned countSweeps(Sweep sweep) const {
    return sweep.isSerial ? serialSweeps : sweeps;
  }
  /// Whether `sweep` takes just the start of a leaf, as if that were the leaf.
  bool takesSample(Sweep sweep) const {
    return startsWithSample && sweep.number == 0 && !sweep.isSerial;
  }

  unsigned sweeps = 1;
  unsigned serialSweeps = 1;
  /// Whether the result is the same in any order. A CombinerSet fills this in.
  bool isExact = true;
  /// Whether it is at least within each leaf of a row. So does this.
  bool hasExactLeaves = false;
  /// How many consecutive steps along a row `step` would like in one vector, so
  /// that their long chains of arithmetic overlap.
  int64_t stepsAtOnce = 1;
  /// The width of the narrowest accumulator, and of all of a sweep's together.
  int64_t laneBits = 0;
  int64_t accumulatorBits = 0;
  SmallVector<Type> stateTypes;
  /// Whether the first of several sweeps needs only a sample of the leaf.
  bool startsWithSample = false;
  /// Whether steps must come in the order of their elements' numbers. If so, a
  /// column's accumulator is also a partial, and a first step may take an empty
  /// one.
  bool needsAscendingSteps = false;
  /// Whether its accumulators, but in a short sweep, are the candidates of a
  /// float `min` or `max`. Those are the same for both.
  bool keepsCandidates = false;
  /// Whether one element can decide the result, whatever comes after it.
  bool canBeDecided = false;
  /// If so, and if 0 or 1 is an element that never does: that number.
  std::optional<bool> undecidingElement;
  /// Whether the first few elements often do.
  bool isDecidedSoon = false;
  /// Whether a state can be doubtful.
  bool mayNeedRescue = false;
  /// Whether underflow can make it so, as well as overflow.
  bool addsSquares = false;
  /// Whether its code depends on `CombinerOptions::products`.
  bool multipliesFloats = false;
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
};

class Combiner {
public:
  static std::unique_ptr<Combiner> create(CombinerAttr attr,
                                          const CombinerOptions &options);
  virtual ~Combiner() = default;

  virtual CombinerTraits getTraits() const = 0;
  /// Whether the partial of `sweep` is the same in any order of steps. If not,
  /// `settle` must leave its accumulators as they are.
  virtual bool isExactIn(Sweep) const { return attr.isExact(); }

  CombinerAttr getAttr() const { return attr; }
  bool isExact() const { return attr.isExact(); }
  bool isPartial() const { return attr.getPartial(); }

  virtual Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const = 0;
  /// `start` for a column's leaf, which may first look at some rows. The leaf
  /// has so many `rounds`, each of which takes a row of every quarter.
  virtual Fields startColumn(Emitter &emitter, Sweep sweep, Index /*rounds*/,
                             function_ref<Lanes(Index)> /*readRow*/) const {
    return start(emitter, sweep);
  }
  virtual Fields step(Sweep sweep, const Fields &accumulator,
                      const Step &step) const = 0;
  virtual Fields settle(Sweep, const Fields &accumulator) const {
    return accumulator;
  }
  virtual Fields join(Sweep sweep, const Fields &a, const Fields &b) const = 0;
  /// The same, where all elements of `b` come after those of `a`.
  virtual Fields joinLater(Sweep sweep, const Fields &a,
                           const Fields &b) const {
    return join(sweep, a, b);
  }
  /// Positions in the state count from the leaf's first element.
  virtual Fields conclude(Sweep, const Fields &partial,
                          const Fields & /*context*/, const Leaf &) const {
    return partial;
  }

  /// The state of no elements.
  virtual Fields identity(ImplicitLocOpBuilder &builder,
                          int64_t lanes) const = 0;
  /// `state` with `distance` added to its positions.
  virtual Fields advance(const Fields &state, Index /*distance*/) const {
    return state;
  }
  virtual Fields merge(const Fields &a, const Fields &b) const = 0;
  /// The result, for slices of `elements` each.
  virtual Lanes finish(const Fields &state, Index elements) const = 0;
  /// All the results of the `red.combine`.
  Fields emitResults(const Fields &state, Index elements) const {
    return attr.getPartial() ? publish(state, elements)
                             : finishAll(state, elements);
  }

  /// A *public* state has the fields of docs/states.md, which are the same on
  /// every target: an `i64` count, and then plain values.
  Fields publish(const Fields &state, Index elements) const;
  Fields mergePublic(const Fields &a, const Fields &b) const;
  Lanes finishPublic(const Fields &state) const;
  /// A *short* public state lacks the last field of floats, which extends their
  /// range. `completePublic` also takes a state that is not short.
  Fields shortenPublic(Fields state) const;
  Fields completePublic(Fields state) const;

  /// If it may need a rescue: the lanes of a slice's state that are doubtful.
  virtual Lanes isDoubtful(const Fields &, Index /*elements*/,
                           RaisedFlags) const {
    return {};
  }
  /// The combiner of the largest magnitude among the elements that count.
  std::unique_ptr<Combiner> createPeak() const;
  /// `emitResults` of a doubtful state, whose elements `addUp` divides by
  /// 2^`exponent`.
  Fields emitRescued(const Fields &state, Index elements, Lanes exponent,
                     AddUp addUp) const;

  /// The same for a slice of one element, or nothing if that has no shortcut.
  virtual Fields finishSingle(Lanes /*element*/) const { return {}; }

  /// If it can be decided: the lanes of an accumulator or state that are.
  virtual Lanes isDecided(const Fields &) const { return {}; }

  /// For a kind whose answer lies in a single leaf: a cheaper combiner that
  /// tells which. It has the same state, whose last field is a position, and
  /// concludes position 0 for every leaf.
  virtual std::unique_ptr<Combiner> createScreen() const { return nullptr; }

protected:
  Combiner(CombinerAttr attr, const CombinerOptions &options)
      : attr(attr), info(attr.getInfo()), options(options) {}

  virtual Fields finishAll(const Fields &state, Index elements) const {
    return {finish(state, elements)};
  }

  /// The fields of a public state after its count, and the way back.
  virtual Fields toPublic(const Fields &state) const { return state; }
  virtual Fields fromPublic(const Fields &values, Lanes /*count*/) const {
    return values;
  }
  /// The count in a state, if it can differ from the number of elements.
  virtual Lanes findCount(const Fields &) const { return {}; }
  /// `finish` for slices of differing lengths, which are in `i64` lanes. If
  /// there is an `exponent`, their elements were divided by 2 to that power.
  virtual Lanes finishCounted(const Fields &state, Lanes /*count*/,
                              Lanes /*exponent*/) const {
    return finish(state, 1);
  }
  /// The values of a doubtful public state once more, with their exponent.
  virtual Fields redo(const Fields &values, Lanes /*count*/, Lanes /*exponent*/,
                      AddUp) const {
    return values;
  }
  /// `result` times 2^`exponent`, for a kind whose result is at most the
  /// largest element, and so must not become infinite just by rounding.
  static Lanes scaleBounded(Lanes result, Lanes exponent);
  static Lanes getZeroExponent(Lanes model) {
    return Lanes::number(model.getBuilder(), model.getBuilder().getI64Type(),
                         model.size(), 0);
  }
  /// Whether the last public field is an exponent by which the elements behind
  /// the other fields were scaled.
  bool scalesElements() const {
    return attr.hasRangeField() &&
           (info.merge == Merge::Add || info.merge == Merge::Moments);
  }

  /// `value` as `element`, with this combiner's signedness.
  Lanes to(Type element, Lanes value) const {
    return convert(value, element, options.instructions, attr.zeroExtends());
  }
  /// The identity of this kind's merge, as a `type`.
  Lanes getIdentityAs(ImplicitLocOpBuilder &builder, Type type,
                      int64_t lanes) const {
    return Lanes::constant(
        builder, getIdentity(info.merge, type, attr.zeroExtends()), lanes);
  }
  IntegerType getIntegerType(unsigned bits) const {
    return IntegerType::get(attr.getContext(), bits);
  }
  /// The bits of an input element in memory.
  unsigned getInputBits() const {
    return std::max(8U, attr.getInput().getIntOrFloatBitWidth());
  }
  /// Counts in a state are whole numbers in `f64`: exact up to 2^53, and
  /// unlike `i64` quick to divide by in a vector.
  Type getCountType() const { return Float64Type::get(attr.getContext()); }
  /// Whether one instruction gives the maximum of two accumulators, and treats
  /// NaNs as this combiner must.
  bool hasFloatMaximum() const {
    return options.instructions.floatMaximum && attr.getAcc().isF32() &&
           !attr.ignoresNan();
  }
  /// `next`, but `previous` in the lanes that `step` masks off.
  static Fields unlessMasked(const Step &step, Fields next,
                             const Fields &previous);

  CombinerAttr attr;
  KindInfo info;
  CombinerOptions options;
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
