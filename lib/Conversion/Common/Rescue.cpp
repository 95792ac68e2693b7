#include "Rescue.h"

#include "red/Combiner/Scaling.h"

using namespace mlir;
using namespace mlir::red;

/// So many terms are added plainly. The sums of those blocks are added by
/// Kahan's method, whose error does not grow with the length.
static constexpr int64_t kBlockLength = 16;
/// A large peak is scaled down only this far, which keeps more of the small
/// elements and still leaves room for any sum of squares.
static constexpr int64_t kHighestPeakExponent = 24;

/// The exponent of the power of two by which to divide a slice's elements. Both
/// that power and its inverse are normal numbers.
static Lanes chooseExponent(Lanes peak) {
  Lanes own = SplitFloat(peak).exponent;
  Lanes wanted =
      plainMin(plainMax(own, own.like(0)), own.like(kHighestPeakExponent));
  return plainMax(own - wanted,
                  own.like(FloatRange(peak.getElementType()).lowest));
}

/// Results leave a branch as integers. LLVM would pass a `bf16` on as an `f32`,
/// and call a library to narrow it again.
static State toBits(const Fields &results) {
  return mapFields({results}, [](Lanes each) { return each.bitcast(); });
}

namespace {
/// The rescue of one member of a set of combiners.
struct Rescue {
  using Take = function_ref<Fields(const Fields &, Index)>;

  /// Folds `take` over the numbers from 0 up to `count`, `step` apart.
  Fields fold(Index count, Index step, const Fields &start, Take take) const {
    return emitter.loop(0, count, step, {start},
                        [&](Index i, const State &before) {
                          return State{take(before[0], i)};
                        })[0];
  }

  /// Folds `take` over the segments of the slice, given where each starts.
  Fields foldSegments(
      const Fields &start,
      function_ref<Fields(const Fields &, const Offsets &)> take) const {
    ArrayRef<Group> groups = layout.getSegmentGroups();
    return fold(countPoints(groups), 1, start,
                [&](const Fields &before, Index segment) {
                  return take(before, locate({first}, groups, segment).offsets);
                });
  }

  Lanes read(const Offsets &segment, Index i) const {
    Terms all =
        operands.read({advance(segment, layout.reduced.back().strides, i)});
    return combiners.getTermsOf(number, all.values).front();
  }

  Lanes findPeak() const {
    std::unique_ptr<Combiner> peak = member.createPeak();
    return foldSegments(peak->identity(emitter, 1),
                        [&](const Fields &start, const Offsets &segment) {
                          return fold(layout.reduced.back().extent, 1, start,
                                      [&](const Fields &before, Index i) {
                                        return peak->step(
                                            {}, before,
                                            {{read(segment, i)}, i, {}, {}});
                                      });
                        })[0];
  }

  /// The sums of the terms of `count` elements, from number `begin` on.
  Fields addBlock(const Offsets &segment, Index begin, Index count,
                  const Fields &zeros,
                  function_ref<Fields(Lanes)> getTerms) const {
    return fold(count, 1, zeros, [&](Fields sums, Index i) {
      Lanes x = convert(read(segment, begin + i), member.getAttr().getAcc(),
                        operands.getInstructions());
      for (auto [sum, term] : llvm::zip_equal(sums, getTerms(x)))
        sum = member.getAttr().ignoresNan()
                  ? select(isNumber(x), sum + term, sum)
                  : sum + term;
      return sums;
    });
  }

  Fields addUp(size_t count, function_ref<Fields(Lanes)> getTerms) const {
    Lanes zero = Lanes::number(emitter, member.getAttr().getAcc(), 1, 0);
    Index length = layout.reduced.back().extent;
    // The totals, and then what each has lost to rounding.
    Fields totals =
        foldSegments(Fields(2 * count, zero), [&](const Fields &start,
                                                  const Offsets &segment) {
          return fold(length, kBlockLength, start, [&](Fields next, Index at) {
            Fields sums = addBlock(segment, at, min(length - at, kBlockLength),
                                   Fields(count, zero), getTerms);
            for (auto [k, sum] : llvm::enumerate(sums)) {
              Lanes due = sum + next[count + k];
              Lanes total = next[k] + due;
              next[count + k] = due - (total - next[k]);
              next[k] = total;
            }
            return next;
          });
        });
    totals.truncate(count);
    return totals;
  }

  Fields emitResults(const Fields &state, Lanes peak) const {
    Lanes exponent = chooseExponent(peak);
    Lanes scale = raiseTwo(exponent.like(0) - exponent, peak.getElementType());
    return member.emitRescued(
        state, countPoints(layout.reduced), exponent,
        [&](size_t count, function_ref<Fields(Lanes)> getTerms) {
          return addUp(count, [&](Lanes x) { return getTerms(x * scale); });
        });
  }

  Emitter &emitter;
  Operands &operands;
  const Layout &layout;
  const Offsets &first;
  const CombinerSet &combiners;
  const KindCombiner &member;
  size_t number;
};
} // namespace

void red::finishWithRescue(Emitter &emitter, Operands &operands,
                           const CombinerSet &combiners, const Layout &layout,
                           const Offsets &first, const State &state,
                           RaisedFlags raised) {
  Index elements = countPoints(layout.reduced);
  Fields results;
  for (size_t i = 0; i < combiners.getCombiners().size(); ++i) {
    Fields plain = combiners.getCombiners()[i]->finish(state[i], elements);
    const KindCombiner *member = combiners.getRescuable(i);
    if (!member) {
      results.append(plain);
      continue;
    }
    auto keep = [&] { return toBits(plain); };
    auto attempt = [&] {
      Rescue rescue{emitter, operands, layout, first, combiners, *member, i};
      auto redo = [&](Lanes peak) {
        return toBits(rescue.emitResults(state[i], peak));
      };
      if (Lanes known = combiners.findPeak(state, i))
        return redo(known);
      Lanes peak = rescue.findPeak();
      return emitter.choose(
          {emitter, SplitFloat(peak).hasExponent}, [&] { return redo(peak); },
          keep);
    };
    Condition isDoubtful =
        holdsInAnyLane(combiners.isDoubtful(state, i, elements, raised));
    State chosen = emitter.choose(isDoubtful, attempt, keep);
    for (auto [bits, model] : llvm::zip_equal(chosen[0], plain))
      results.push_back(bits.bitcast(model.getElementType()));
  }
  operands.write({first}, results);
}
