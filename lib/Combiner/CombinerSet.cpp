#include "red/Combiner/CombinerSet.h"

#include "Factories.h"
#include "red/Combiner/Scaling.h"

using namespace mlir;
using namespace mlir::red;

bool red::hasExtremeElements(CombineOp combine) {
  Value term = combine.getTerm();
  while (auto widening = term.getDefiningOp<arith::ExtFOp>())
    term = widening.getIn();
  Type acc = combine.getCombiner().getAcc();
  return term.getType().isFloat() &&
         FloatRange(term.getType()).highest > FloatRange(acc).moderate;
}

CombinerSet::CombinerSet(StridedOp op, const CombinerOptions &options)
    : isStage(op.isStaged()) {
  DenseMap<Value, size_t> keepers;
  size_t firstTerm = 0;
  for (CombinerOpInterface each : op.getCombiners()) {
    std::unique_ptr<Combiner> member = Combiner::create(each, options);
    size_t owner = size();
    if (member->getTraits().keepsCandidates)
      owner = keepers.try_emplace(each->getOperand(0), owner).first->second;
    auto combine = dyn_cast<CombineOp>(each.getOperation());
    bool mayBeDoubtful = combine && member->getTraits().mayNeedRescue &&
                         !combine->hasAttr(kInRangeAttrName) &&
                         hasExtremeElements(combine);
    // The combiner of a `red.combine` is always that of a kind.
    rescuable.push_back(mayBeDoubtful
                            ? static_cast<const KindCombiner *>(member.get())
                            : nullptr);
    traits.mayNeedRescue |= mayBeDoubtful;
    add(std::move(member), owner, {firstTerm, each->getNumOperands()});
    firstTerm += each->getNumOperands();
  }
  for (auto [i, member] : llvm::enumerate(rescuable))
    if (member && !options.instructions.rangeFlags)
      add(member->createPeak(), size(), terms[i]);
}

void CombinerSet::add(std::unique_ptr<Combiner> member, size_t owner,
                      TermRange range) {
  CombinerTraits own = member->getTraits();
  traits.startsWithSample |= own.startsWithSample;
  hasWholeEarlySweep |= own.sweeps > 1 && !own.startsWithSample;
  traits.sweeps = 1 + traits.startsWithSample + hasWholeEarlySweep;
  traits.serialSweeps = std::max(traits.serialSweeps, own.serialSweeps);
  traits.isExact &= member->isExact() && !isStage;
  traits.isSymmetric &= member->isSymmetric();
  traits.needsAscendingSteps |= own.needsAscendingSteps;
  traits.addsSquares |= own.addsSquares;
  traits.multipliesFloats |= own.multipliesFloats;
  bool isOnly = members.empty() && !isStage;
  traits.hasExactLeaves = isOnly && own.sweeps == 1 && member->isExactIn({});
  traits.stepsAtOnce = members.empty() ? own.stepsAtOnce : 1;
  traits.canBeDecided = isOnly && own.canBeDecided;
  traits.isDecidedSoon = isOnly && own.isDecidedSoon;
  traits.undecidingElement =
      members.empty() ? own.undecidingElement : std::nullopt;
  traits.laneBits =
      members.empty() ? own.laneBits : std::min(traits.laneBits, own.laneBits);
  if (owner == size())
    traits.accumulatorBits += own.accumulatorBits;
  owners.push_back(owner);
  terms.push_back(range);
  llvm::append_range(traits.stateTypes, own.stateTypes);
  members.push_back(std::move(member));
}

int64_t CombinerSet::getStateBytes() const {
  int64_t bytes = 0;
  for (Type type : traits.stateTypes)
    bytes += type.getIntOrFloatBitWidth() / 8;
  return bytes;
}

State CombinerSet::collect(
    function_ref<Fields(const Combiner &, size_t)> fn) const {
  State result;
  for (auto [i, member] : llvm::enumerate(members))
    result.push_back(fn(*member, i));
  return result;
}

std::optional<Sweep> CombinerSet::findOwn(Sweep sweep,
                                          const Combiner &member) const {
  CombinerTraits its = member.getTraits();
  bool isLast = sweep.number + 1 == traits.countSweeps(sweep);
  Sweep own = sweep;
  own.number = isLast ? its.countSweeps(sweep) - 1 : 0;
  if (isLast || (its.countSweeps(sweep) > 1 &&
                 its.takesSample(own) == traits.takesSample(sweep)))
    return own;
  return std::nullopt;
}

State CombinerSet::collect(
    Sweep sweep,
    function_ref<Fields(const Combiner &, size_t, Sweep)> fn) const {
  return collect([&](const Combiner &member, size_t i) {
    std::optional<Sweep> own = findOwn(sweep, member);
    return own ? fn(member, i, *own) : Fields();
  });
}

static Fields getOwn(const State &context, size_t member) {
  return context.empty() ? Fields() : context[member];
}

State CombinerSet::start(ImplicitLocOpBuilder &builder, Sweep sweep) const {
  // Members that narrow their accumulators would disagree on the lanes.
  sweep.mayPack = isAlone();
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    return borrows(sweep, i) ? Fields() : member.start(builder, own);
  });
}

State CombinerSet::startColumn(Emitter &emitter, Sweep sweep, Index rounds,
                               function_ref<Fields(Index)> readRow) const {
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    if (borrows(sweep, i))
      return Fields();
    return member.startColumn(emitter, own, rounds, [&](Index row) {
      return getTermsOf(i, readRow(row));
    });
  });
}

State CombinerSet::step(Sweep sweep, const State &accumulator,
                        const Fields &elements, Index first,
                        const State &context, Lanes mask) const {
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    if (borrows(sweep, i))
      return Fields();
    return member.step(
        own, accumulator[i],
        {getTermsOf(i, elements), first, getOwn(context, i), mask});
  });
}

State CombinerSet::stepAnywhere(Sweep sweep, const State &accumulator,
                                ArrayRef<Fields> elements,
                                ArrayRef<Index> numbers, const State &context,
                                bool areLatest) const {
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    if (borrows(sweep, i))
      return Fields();
    bool isApart = member.getTraits().needsAscendingSteps;
    Fields fields = isApart ? Fields() : accumulator[i];
    for (auto [each, number] : llvm::zip_equal(elements, numbers))
      fields = member.step(
          own, fields, {getTermsOf(i, each), number, getOwn(context, i), {}});
    if (!isApart)
      return fields;
    return areLatest ? member.joinLater(own, accumulator[i], fields)
                     : member.join(own, accumulator[i], fields);
  });
}

State CombinerSet::settle(Sweep sweep, const State &accumulator) const {
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    return member.settle(own, accumulator[borrows(sweep, i) ? owners[i] : i]);
  });
}

State CombinerSet::join(Sweep sweep, const State &a, const State &b) const {
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    return member.join(own, a[i], b[i]);
  });
}

State CombinerSet::joinByHalves(Sweep sweep,
                                SmallVector<State> partials) const {
  for (size_t half = llvm::PowerOf2Ceil(partials.size()) / 2; half > 0;
       half /= 2)
    for (size_t k = 0; k < half && k + half < partials.size(); ++k)
      partials[k] = join(sweep, partials[k], partials[k + half]);
  return partials.front();
}

bool CombinerSet::isExactIn(Sweep sweep) const {
  return llvm::all_of(members, [&](const std::unique_ptr<Combiner> &member) {
    std::optional<Sweep> own = findOwn(sweep, *member);
    return !own || member->isExactIn(*own);
  });
}

State CombinerSet::startRun(ImplicitLocOpBuilder &builder, Sweep sweep,
                            const State &total) const {
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    return member.isExactIn(own) ? total[i] : member.start(builder, own);
  });
}

State CombinerSet::endRun(Sweep sweep, const State &total,
                          const State &run) const {
  return collect(sweep, [&](const Combiner &member, size_t i, Sweep own) {
    return member.isExactIn(own) ? run[i] : member.join(own, total[i], run[i]);
  });
}

State CombinerSet::conclude(Sweep sweep, const State &partial,
                            const State &context, const Leaf &leaf) const {
  return collect([&](const Combiner &member, size_t i) {
    std::optional<Sweep> own = findOwn(sweep, member);
    return own ? member.conclude(*own, partial[i], getOwn(context, i), leaf)
               : getOwn(context, i);
  });
}

State CombinerSet::identity(ImplicitLocOpBuilder &builder,
                            int64_t lanes) const {
  return collect([&](const Combiner &member, size_t) {
    return member.identity(builder, lanes);
  });
}

State CombinerSet::lift(const Fields &elements) const {
  return collect([&](const Combiner &member, size_t i) {
    return member.lift(getTermsOf(i, elements));
  });
}

State CombinerSet::advance(const State &state, Index distance) const {
  if (distance.is(0))
    return state;
  return collect([&](const Combiner &member, size_t i) {
    return member.advance(state[i], distance);
  });
}

State CombinerSet::merge(const State &a, const State &b) const {
  return collect([&](const Combiner &member, size_t i) {
    return member.merge(a[i], b[i]);
  });
}

State CombinerSet::mergePairwise(ArrayRef<State> states) const {
  if (states.size() == 1)
    return states.front();
  size_t half = llvm::PowerOf2Ceil(states.size()) / 2;
  State left = mergePairwise(states.take_front(half));
  return merge(left, mergePairwise(states.drop_front(half)));
}

Fields CombinerSet::finish(const State &state, Index elements) const {
  Fields results;
  for (auto [member, fields] : llvm::zip_first(getCombiners(), state))
    results.append(member->finish(fields, elements));
  return results;
}

Lanes CombinerSet::findPeak(const State &state, size_t member) const {
  for (size_t hidden = rescuable.size(); hidden < size(); ++hidden)
    if (terms[hidden].first == terms[member].first)
      return state[hidden].front();
  return {};
}

Lanes CombinerSet::isDoubtful(const State &state, size_t member, Index elements,
                              RaisedFlags raised) const {
  Lanes doubt = rescuable[member]->isDoubtful(state[member], elements, raised);
  Lanes peak = findPeak(state, member);
  return peak ? doubt & isFinite(peak) & (peak != peak.like(0)) : doubt;
}

Lanes CombinerSet::isDoubtful(const State &state, Index elements,
                              RaisedFlags raised) const {
  Lanes any;
  for (size_t i = 0; i < rescuable.size(); ++i)
    if (rescuable[i]) {
      Lanes own = isDoubtful(state, i, elements, raised);
      any = any ? any | own : own;
    }
  return any;
}

Fields CombinerSet::finishSingle(const Fields &elements) const {
  Fields results;
  for (auto [i, member] : llvm::enumerate(getCombiners())) {
    Fields own = member->finishSingle(getTermsOf(i, elements));
    if (own.empty())
      return {};
    results.append(own);
  }
  return results;
}

Lanes CombinerSet::isDecided(const State &state) const {
  return members.front()->isDecided(state.front());
}

std::optional<CombinerSet> CombinerSet::createScreen() const {
  std::unique_ptr<Combiner> screen = members.front()->createScreen();
  if (!screen || !isAlone())
    return std::nullopt;
  CombinerSet set;
  set.rescuable.push_back(nullptr);
  set.add(std::move(screen), 0, {0, 1});
  return set;
}
