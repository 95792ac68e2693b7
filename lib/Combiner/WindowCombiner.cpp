#include "red/Combiner/WindowCombiner.h"

#include "Factories.h"

using namespace mlir;
using namespace mlir::red;

WindowCombiner::WindowCombiner(StridedOp op, const Instructions &instructions,
                               RangeMode range)
    : window(op.getWindow()), instructions(instructions) {
  int64_t places = window.countPlaces();
  int64_t minCount = window.getMinCount();
  // If each window that lacks an element gives NaN, its state may be anything.
  bool showsGaps =
      window.mayLackElements() && (minCount < places || places == 1);
  CombinerOptions options{instructions, /*hasShortSlices=*/true,
                          Products::Unbounded, /*mergesIdentity=*/showsGaps,
                          /*countsFitInFloat=*/places <= 1 << 24};
  auto combine = dyn_cast<CombineOp>(*op.getCombiners().front());
  if (!combine) {
    own = Combiner::create(op.getCombiners().front(), options);
    return;
  }

  scales = RangeScales(combine, instructions, range);
  CombinerAttr attr = scales.getAttr();
  KindInfo info = attr.getInfo();
  if (range == RangeMode::Plain)
    options.products = Products::Plain;
  multipliesFloats = info.merge == Merge::Multiply && attr.hasRangeField();
  std::unique_ptr<KindCombiner> created = KindCombiner::create(attr, options);
  kind = created.get();
  own = std::move(created);

  bool needsCount = info.needsCount() || attr.findsPosition() || minCount > 0;
  if (attr.ignoresNan() ? needsCount
                        : info.merge == Merge::Moments && showsGaps)
    countType = IntegerType::get(
        op.getContext(),
        llvm::isInt<16>(places) && !instructions.wordLanes ? 16 : 32);
}

Condition WindowCombiner::minds(const RaisedFlags &raised) const {
  return multipliesFloats ? raised.overflow || raised.underflow
                          : scales.minds(raised);
}

bool WindowCombiner::findsSpread() const {
  return kind && kind->getAttr().getInfo().merge == Merge::Moments;
}

bool WindowCombiner::hasCostlyMerge() const {
  return !kind || kind->getAttr().getInfo().merge == Merge::LogAddExp ||
         (findsSpread() && (countType || scales.size() > 1));
}

bool WindowCombiner::isIdempotent() const {
  return kind && !countType && !kind->getAttr().findsPosition() &&
         llvm::is_contained({Merge::Min, Merge::Max, Merge::And, Merge::Or},
                            kind->getAttr().getInfo().merge);
}

size_t WindowCombiner::countOwnFields(const State &state) const {
  return (state[0].size() - (countType ? 1 : 0)) / scales.size();
}

SmallVector<Type> WindowCombiner::getStateTypes() const {
  // The identity shows the fields of a state. Its ops are thrown away.
  Block scratch;
  MLIRContext *context = window.getContext();
  ImplicitLocOpBuilder builder(UnknownLoc::get(context), context);
  builder.setInsertionPointToStart(&scratch);
  return llvm::map_to_vector(identity(builder, 1)[0],
                             [](Lanes field) { return field.getType(); });
}

int64_t WindowCombiner::getStateBytes() const {
  int64_t bits = 0;
  for (Type type : getStateTypes())
    bits += type.getIntOrFloatBitWidth();
  return bits / 8;
}

void WindowCombiner::pack(Fields fields, Fields &stored) const {
  if (std::optional<size_t> field =
          kind ? kind->findCountField() : std::nullopt)
    fields.erase(fields.begin() + *field);
  stored.append(fields);
}

Fields WindowCombiner::unpack(const State &state, size_t number,
                              Lanes count) const {
  size_t each = countOwnFields(state);
  Fields fields(ArrayRef(state[0]).slice(number * each, each));
  if (std::optional<size_t> field =
          kind ? kind->findCountField() : std::nullopt)
    fields.insert(
        fields.begin() + *field,
        count.cast<arith::SIToFPOp>(own->getTraits().stateTypes[*field]));
  return fields;
}

State WindowCombiner::identity(ImplicitLocOpBuilder &builder,
                               int64_t lanes) const {
  // The position of no element must lose even after it has been advanced.
  Fields none =
      own->advance(own->identity(builder, lanes), -window.countPlaces());
  Fields stored;
  for (size_t number = 0; number < scales.size(); ++number)
    pack(none, stored);
  if (countType)
    stored.push_back(Lanes::number(builder, countType, lanes, 0));
  return {stored};
}

State WindowCombiner::getPadding(ImplicitLocOpBuilder &builder,
                                 int64_t lanes) const {
  if (!window.getFill())
    return identity(builder, lanes);
  return lift(llvm::map_to_vector<4>(window.getFill(), [&](Attribute term) {
    return Lanes::constant(builder, cast<TypedAttr>(term), lanes);
  }));
}

State WindowCombiner::lift(const Fields &terms) const {
  Fields stored;
  for (size_t number = 0; number < scales.size(); ++number) {
    Fields scaled = terms;
    scaled[0] = scales.scale(terms[0], number);
    // A variance's pivot is the element, and its offset and squares are 0.
    if (findsSpread())
      stored.append({convert(scaled[0], kind->getAttr().getAcc(), instructions,
                             kind->getAttr().zeroExtends()),
                     {},
                     {}});
    else
      pack(own->lift(scaled), stored);
  }
  if (countType) {
    Lanes one =
        Lanes::number(terms[0].getBuilder(), countType, terms[0].size(), 1);
    stored.push_back(kind->getAttr().ignoresNan()
                         ? (isNarrowFloat(terms[0].getElementType())
                                ? ~hasNanBits(terms[0])
                                : isNumber(terms[0]))
                               .cast<arith::ExtUIOp>(countType)
                         : one);
  }
  return {stored};
}

State WindowCombiner::completeSingle(State state) const {
  for (size_t number = 0; findsSpread() && number < scales.size(); ++number) {
    Lanes *fields = &state[0][number * countOwnFields(state)];
    // Adding -0 costs nothing, since it changes no number.
    fields[1] = fields[2] = fields[0].like(-0.0);
  }
  return state;
}

Lanes WindowCombiner::getCount(const Part &part) const {
  Lanes last = part.state[0].back();
  Type i32 = last.getBuilder().getI32Type();
  return countType
             ? last.cast<arith::ExtSIOp>(i32)
             : Lanes::index(last.getBuilder(), i32, last.size(), part.places);
}

WindowCombiner::Part WindowCombiner::merge(const Part &earlier,
                                           const Part &later) const {
  Fields stored;
  for (size_t number = 0; number < scales.size(); ++number) {
    Fields a = unpack(earlier.state, number, getCount(earlier));
    Fields b = unpack(later.state, number, getCount(later));
    pack(own->merge(a, own->advance(b, earlier.places)), stored);
  }
  if (countType)
    stored.push_back(earlier.state[0].back() + later.state[0].back());
  return {{stored}, earlier.places + later.places};
}

Fields WindowCombiner::finishKind(const State &state, Lanes count) const {
  CombinerAttr attr = kind->getAttr();
  if (attr.findsPosition())
    return kind->finish(unpack(state, 0, count), 1);

  State atScales;
  for (size_t number = 0; number < scales.size(); ++number)
    atScales.push_back(unpack(state, number, count));
  auto [fields, exponent] = scales.choose(atScales, window.countPlaces());
  Type i64 = count.getBuilder().getI64Type();
  // An infinite element must give NaN. It shows in the squares, or if it is
  // alone in its window, only in the pivot.
  if (findsSpread()) {
    fields[3] = fields[3] + (fields[3] - fields[3]);
    if (countType || window.countPlaces() == 1)
      fields[3] = fields[3] + (fields[1] - fields[1]);
  }
  return {kind->finishCounted(
      fields, attr.getAcc().isFloat() ? count : count.cast<arith::ExtSIOp>(i64),
      exponent)};
}

/// Turns a position among all places of a window into one among its elements.
Lanes WindowCombiner::skipPadding(Lanes position, ArrayRef<Clip> clips) const {
  Type result = position.getElementType();
  Lanes rest = convert(position, clips[0].elements.getElementType(), {});
  Lanes found = rest.like(0);
  Lanes weight = rest.like(1);
  for (size_t axis = clips.size(); axis-- > 0;) {
    Lanes size = rest.like(static_cast<double>(window.getSize()[axis]));
    Lanes place = axis == 0 ? rest : rest.apply<arith::RemUIOp>(size);
    rest = rest.apply<arith::DivUIOp>(size);
    found = found + (place - clips[axis].skipped) * weight;
    weight = weight * clips[axis].elements;
  }
  return convert(found, result, {});
}

Fields WindowCombiner::finish(const State &state, ArrayRef<Clip> clips) const {
  auto multiply = [&](Lanes Clip::*number) {
    Lanes product = clips.front().*number;
    for (const Clip &clip : clips.drop_front())
      product = product * clip.*number;
    return product;
  };
  Lanes elements = multiply(&Clip::elements);
  Lanes count = countType ? getCount({state, 0}) : elements;
  Fields results;
  if (!kind)
    results = own->finish(state[0], 1);
  else if (window.getCountPadding())
    results = finishKind(state, count + (multiply(&Clip::padded) - elements));
  else // A maximum tells a window of NaNs from an empty one by its elements.
    results = finishKind(state, kind->findCountField() ? count : elements);

  if (kind && kind->getAttr().findsPosition() && !window.getFill()) {
    Lanes position = skipPadding(results[0], clips);
    results[0] = select(count == count.like(0), position.like(-1), position);
  }
  for (Lanes &result : results)
    if (result.isFloat() && window.getMinCount() > 0) {
      // The NaN is selected as an integer, since a CPU may lack a narrow float.
      Lanes isShort =
          count < count.like(static_cast<double>(window.getMinCount()));
      result = select(isShort, result.like(kNan).bitcast(), result.bitcast())
                   .bitcast(result.getElementType());
    }
  return results;
}
