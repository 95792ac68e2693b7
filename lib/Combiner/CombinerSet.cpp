#include "red/Combiner/CombinerSet.h"

using namespace mlir;
using namespace mlir::red;

CombinerSet::CombinerSet(ArrayRef<CombinerAttr> combiners,
                         const CombinerOptions &options) {
  for (CombinerAttr attr : combiners)
    add(Combiner::create(attr, options));
}

void CombinerSet::add(std::unique_ptr<Combiner> member) {
  CombinerTraits own = member->getTraits();
  traits.sweeps = std::max(traits.sweeps, own.sweeps);
  traits.isExact &= own.isExact;
  traits.laneBits =
      members.empty() ? own.laneBits : std::min(traits.laneBits, own.laneBits);
  traits.accumulatorBits += own.accumulatorBits;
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
    unsigned sweep, function_ref<Fields(const Combiner &, size_t)> fn) const {
  State result(members.size());
  for (auto [i, member] : llvm::enumerate(members))
    if (sweep < member->getTraits().sweeps)
      result[i] = fn(*member, i);
  return result;
}

static Fields getOwn(const State &context, size_t member) {
  return context.empty() ? Fields() : context[member];
}

State CombinerSet::start(ImplicitLocOpBuilder &builder, Sweep sweep) const {
  // Members that narrow their accumulators would disagree on the lanes.
  sweep.mayPack = members.size() == 1;
  return collect(sweep.number, [&](const Combiner &member, size_t) {
    return member.start(builder, sweep);
  });
}

State CombinerSet::step(Sweep sweep, const State &accumulator,
                        const Fields &elements, Index first,
                        const State &context, Lanes mask) const {
  return collect(sweep.number, [&](const Combiner &member, size_t i) {
    return member.step(sweep, accumulator[i],
                       {elements[i], first, getOwn(context, i), mask});
  });
}

State CombinerSet::settle(Sweep sweep, const State &accumulator) const {
  return collect(sweep.number, [&](const Combiner &member, size_t i) {
    return member.settle(sweep, accumulator[i]);
  });
}

State CombinerSet::join(Sweep sweep, const State &a, const State &b) const {
  return collect(sweep.number, [&](const Combiner &member, size_t i) {
    return member.join(sweep, a[i], b[i]);
  });
}

State CombinerSet::conclude(Sweep sweep, const State &partial,
                            const State &context, const Leaf &leaf) const {
  return collect(0, [&](const Combiner &member, size_t i) {
    if (sweep.number >= member.getTraits().sweeps)
      return context[i];
    return member.conclude(sweep, partial[i], getOwn(context, i), leaf);
  });
}

State CombinerSet::identity(ImplicitLocOpBuilder &builder,
                            int64_t lanes) const {
  return collect(0, [&](const Combiner &member, size_t) {
    return member.identity(builder, lanes);
  });
}

State CombinerSet::advance(const State &state, Index distance) const {
  if (distance.is(0))
    return state;
  return collect(0, [&](const Combiner &member, size_t i) {
    return member.advance(state[i], distance);
  });
}

State CombinerSet::merge(const State &a, const State &b) const {
  return collect(0, [&](const Combiner &member, size_t i) {
    return member.merge(a[i], b[i]);
  });
}

Fields CombinerSet::finish(const State &state, Index elements) const {
  Fields results;
  for (auto [member, fields] : llvm::zip_equal(members, state))
    results.append(member->finishAll(fields, elements));
  return results;
}

std::optional<CombinerSet> CombinerSet::createScreen() const {
  std::unique_ptr<Combiner> screen = members.front()->createScreen();
  if (!screen || members.size() != 1)
    return std::nullopt;
  CombinerSet set;
  set.add(std::move(screen));
  return set;
}
