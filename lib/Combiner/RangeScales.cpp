#include "red/Combiner/RangeScales.h"

#include "Factories.h"
#include "red/Combiner/Scaling.h"

#include <cmath>

using namespace mlir;
using namespace mlir::red;

/// The exponent of the other scales: 96 for `f32`. Divided by that power of
/// two, the largest float can be squared and summed. Multiplied by it, the
/// least subnormal has a normal square.
static int chooseExponent(Type acc) {
  return (FloatRange(acc).highest + 1) / 4 * 3;
}

/// `attr` for terms that have the type of its accumulator already.
static CombinerAttr takeAccumulators(CombinerAttr attr) {
  return CombinerAttr::get(attr.getContext(), attr.getKind(), attr.getAcc(),
                           attr.getAcc(), attr.getResult(), false,
                           attr.getNan(), attr.getTie(), attr.getCorrection(),
                           false, attr.getPartial());
}

RangeScales::RangeScales(CombineOp combine, const Instructions &instructions,
                         RangeMode range)
    : attr(combine.getCombiner()), instructions(instructions) {
  CombinerTraits traits =
      KindCombiner::create(attr, {instructions})->getTraits();
  if (!traits.mayNeedRescue || !hasExtremeElements(combine))
    return;
  mayOverflow = true;
  mayUnderflow = traits.addsSquares;
  attr = takeAccumulators(attr);
  if (range == RangeMode::Plain)
    return;
  exponents.push_back(chooseExponent(attr.getAcc()));
  if (mayUnderflow)
    exponents.push_back(-exponents.back());
}

Lanes RangeScales::scale(Lanes term, size_t number) const {
  if (mayOverflow)
    term = convert(term, attr.getInput(), instructions);
  return number == 0 ? term
                     : term * term.like(std::ldexp(1.0, -exponents[number]));
}

RangeScales::Choice RangeScales::choose(ArrayRef<Fields> states,
                                        Index elements) const {
  Choice choice{states.front(), {}};
  // A variance ends in its sum of squares, and a sum starts with its total.
  auto getTotal = [&](const Fields &state) {
    return attr.getInfo().merge == Merge::Moments ? state.back() : state[0];
  };
  for (size_t number = 1; number < size(); ++number) {
    Lanes plain = getTotal(states.front());
    ImplicitLocOpBuilder &builder = plain.getBuilder();
    Type type = plain.getElementType();
    // Squares that underflow cannot move a total above this by a rounding.
    Lanes safe = Lanes::index(builder, type, plain.size(), elements) *
                 plain.like(std::ldexp(1.0, FloatRange(type).lowest + 2));
    Lanes isBetter = exponents[number] > 0
                         ? ~isFinite(plain)
                         : (plain < safe) & isFinite(getTotal(states[number]));
    for (auto [field, scaled] : llvm::zip_equal(choice.state, states[number]))
      field = select(isBetter, scaled, field);
    Lanes own = Lanes::number(builder, builder.getI64Type(), plain.size(),
                              exponents[number]);
    choice.exponent =
        select(isBetter, own, choice.exponent ? choice.exponent : own.like(0));
  }
  return choice;
}
