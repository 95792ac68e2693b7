// The combiners of the built-in kinds. They add two things to a Combiner.
//
// A *public* state is what `red.partial` gives. It has the fields that
// docs/states.md lists, which are the same on every target: an `i64` count, and
// then plain values.
//
// A total of floats may overflow or underflow although the result would fit.
// The last state shows that this may have happened: it is *doubtful*. The slice
// is then *rescued*: added up again, with its elements scaled into range.

#ifndef RED_COMBINER_KINDCOMBINER_H
#define RED_COMBINER_KINDCOMBINER_H

#include "red/Combiner/Combiner.h"

namespace mlir::red {

/// Which flags the arithmetic behind a state may have raised.
struct RaisedFlags {
  Condition overflow = true;
  Condition underflow = true;
  /// The flag of an invalid operation, such as 0 times an infinity.
  Condition invalid = true;
};

/// How a scan or a window adds or multiplies floats.
enum class RangeMode : uint8_t {
  /// As if exponents had no limit, so that an overflow on the way never shows.
  Unbounded,
  /// By plain arithmetic, which is much faster. That gives the same bits unless
  /// it raises a flag that matters, which the caller must check.
  Plain
};

/// Adds up the `count` terms that `getTerms` makes of each element of a slice
/// that is being rescued. The elements come scaled, in the accumulator's type.
using AddUp =
    function_ref<Fields(size_t count, function_ref<Fields(Lanes)> getTerms)>;

class KindCombiner : public Combiner {
public:
  static std::unique_ptr<KindCombiner> create(CombinerAttr attr,
                                              const CombinerOptions &options);

  CombinerAttr getAttr() const { return attr; }
  bool isExact() const final { return attr.isExact(); }
  bool isSymmetric() const final { return true; }

  /// The reduction's result, for slices of so many `elements`.
  virtual Lanes getResult(const Fields &state, Index elements) const = 0;
  /// `getResult` for slices of differing lengths, which are integers. An
  /// integer mean needs those as `i64`. If there is an `exponent`, their
  /// elements were divided by 2 to that power.
  virtual Lanes finishCounted(const Fields &state, Lanes /*count*/,
                              Lanes /*exponent*/) const {
    return getResult(state, 1);
  }
  /// `state` with one more element. It is not for a kind that finds positions.
  virtual Fields extend(const Fields &state, Lanes term) const {
    return merge(state, lift({term}));
  }
  /// Which field of a state counts its elements, if one does.
  virtual std::optional<size_t> findCountField() const { return {}; }
  /// With `partial`, the results are the public state.
  Fields finish(const Fields &state, Index elements) const final {
    return attr.getPartial() ? publish(state, elements)
                             : getAllResults(state, elements);
  }
  Fields finishSingle(const Fields &terms) const final {
    return attr.getPartial() ? Fields() : getResultsOfOne(terms.front());
  }

  Fields publish(const Fields &state, Index elements) const;
  Fields mergePublic(const Fields &a, const Fields &b) const;
  Lanes finishPublic(const Fields &state) const;
  /// A *short* public state lacks the last field of floats, which extends their
  /// range. `completePublic` also takes a state that is not short.
  Fields shortenPublic(Fields state) const;
  Fields completePublic(Fields state) const;

  /// The lanes of a slice's state that are doubtful. It is asked only if the
  /// traits say `mayNeedRescue`.
  virtual Lanes isDoubtful(const Fields &, Index /*elements*/,
                           RaisedFlags) const {
    return {};
  }
  /// The combiner of the largest magnitude among the elements that count.
  std::unique_ptr<Combiner> createPeak() const;
  /// `finish` for a doubtful state, whose elements `addUp` divides by
  /// 2^`exponent`.
  Fields emitRescued(const Fields &state, Index elements, Lanes exponent,
                     AddUp addUp) const;

protected:
  KindCombiner(CombinerAttr attr, const CombinerOptions &options)
      : Combiner(attr.getContext()), attr(attr), info(attr.getInfo()),
        options(options) {}

  /// A few kinds have a second result, such as the element that won.
  virtual Fields getAllResults(const Fields &state, Index elements) const {
    return {getResult(state, elements)};
  }
  /// The results of a slice of one element, or nothing if there is no shortcut.
  virtual Fields getResultsOfOne(Lanes /*element*/) const { return {}; }

  /// The fields of a public state after its count, and the way back.
  virtual Fields toPublic(const Fields &state) const { return state; }
  virtual Fields fromPublic(const Fields &values, Lanes /*count*/) const {
    return values;
  }
  /// The count in a state, if it can differ from the number of elements.
  virtual Lanes findCount(const Fields &) const { return {}; }
  /// Computes the values of a doubtful public state again, from the scaled
  /// elements. Gives them with their exponent.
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
  /// The bits of an input element in memory.
  unsigned getInputBits() const {
    return std::max(8U, attr.getInput().getIntOrFloatBitWidth());
  }
  /// Counts in a state are whole numbers in `f64`: exact up to 2^53, and
  /// unlike `i64` quick to divide by in a vector. Where `f32` is exact too, it
  /// gives an `f32` accumulator the same bits.
  Type getCountType() const {
    return options.countsFitInFloat && attr.getAcc().isF32()
               ? attr.getAcc()
               : Float64Type::get(attr.getContext());
  }
  /// Whether one instruction gives the maximum of two accumulators, and treats
  /// NaNs as this combiner must.
  bool hasFloatMaximum() const {
    return options.instructions.floatMaximum && attr.getAcc().isF32() &&
           !attr.ignoresNan();
  }

  CombinerAttr attr;
  KindInfo info;
  CombinerOptions options;
};

/// A kind whose accumulators within a leaf are not its state. It says how it
/// sweeps a leaf, and `lift` follows from that: one element is a leaf too.
class SweepingCombiner : public KindCombiner {
public:
  Fields lift(const Fields &terms) const final;
  CombinerTraits getTraits() const override = 0;
  Fields start(ImplicitLocOpBuilder &builder, Sweep sweep) const override = 0;
  Fields step(Sweep sweep, const Fields &accumulator,
              const Step &step) const override = 0;

protected:
  using KindCombiner::KindCombiner;
};

} // namespace mlir::red

#endif // RED_COMBINER_KINDCOMBINER_H
