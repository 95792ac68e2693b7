#include "red/Schedule/Cpu/CpuSearchSpace.h"

#include "red/Schedule/Cpu/CpuSchedule.h"

using namespace mlir;
using namespace mlir::red;

using Parameter = SearchSpace::Parameter;

namespace {
/// The parameters of a CPU schedule, and of the version of it that runs.
class CpuSpace {
public:
  CpuSpace(StridedOp op, const Layout &layout) : op(op), layout(layout) {
    for (auto [i, version] : llvm::enumerate(op.getCpuSchedule().getVersions()))
      if (!running && runs(version))
        running = i;
  }

  SmallVector<Parameter> getParameters() const {
    SmallVector<Parameter> parameters;
    if (running) {
      // With dynamic extents the strategy stays, because a new one would also
      // run shapes that the tuner has not timed.
      if (op.getDynamicLayout().empty())
        parameters.push_back(
            varyVersion([this](CpuVersion own) { return getStrategies(own); }));
      parameters.push_back(varyField(&CpuVersion::streams, [](CpuVersion own) {
        StrategyInfo info = describe(own.strategy);
        if (info.streams == Streams::Fixed)
          return Numbers{};
        return info.family == Family::Row ? Numbers{1, 2, 4, 8} : Numbers{1, 4};
      }));
      parameters.push_back(varyField(&CpuVersion::prefetch, [](CpuVersion) {
        return Numbers{0, 512, 1024, 2048, 4096, 8192};
      }));
      parameters.push_back(
          varyField(&CpuVersion::strip, [this](CpuVersion own) {
            bool matters =
                describe(own.strategy).streams != Streams::LeavesOfOneRow &&
                (countPoints(layout.kept) > 64).isTrue();
            return matters ? Numbers{64, 256, 1024, 4096, 8192} : Numbers{};
          }));
    }
    parameters.push_back([](Attribute attr) {
      auto own = cast<CpuScheduleAttr>(attr);
      SmallVector<Attribute> schedules;
      auto add = [&](int64_t bits, int64_t grain) {
        schedules.push_back(CpuScheduleAttr::get(
            own.getContext(), own.getCpu(), bits, grain, own.getVersions()));
      };
      add(own.getVectorBits(), std::max<int64_t>(own.getGrain() / 4, 1));
      add(own.getVectorBits(), own.getGrain() * 4);
      add(std::max<int64_t>(own.getVectorBits() / 2, 128), own.getGrain());
      return schedules;
    });
    return parameters;
  }

  Attribute trim(Attribute attr) const {
    auto own = cast<CpuScheduleAttr>(attr);
    return !running ? own
                    : CpuScheduleAttr::get(own.getContext(), own.getCpu(),
                                           own.getVectorBits(), own.getGrain(),
                                           own.getVersions()[*running]);
  }

private:
  using Numbers = SmallVector<int64_t>;

  bool runs(CpuVersionAttr version) const {
    bool gathers =
        llvm::any_of(getVectorStrides(layout, describe(version).family),
                     [](Index stride) { return !stride.is(1); });
    Condition isSureToFit = fits(version, Layout::read(op, {}, nullptr));
    return canRun(version, layout).isTrue() &&
           (isSureToFit.isTrue() || !gathers);
  }

  /// Each other strategy, with limits that take just this layout.
  SmallVector<CpuVersion> getStrategies(CpuVersion own) const {
    int64_t length = *layout.reduced.back().extent.getConstant();
    int64_t width = *layout.kept.back().extent.getConstant();
    SmallVector<CpuVersion> versions;
    for (CpuStrategy strategy : listCpuStrategies()) {
      StrategyInfo info = describe(strategy);
      if (strategy == own.strategy ||
          (info.mostLength != 0 && length > info.mostLength) ||
          (info.packs == Packs::Width &&
           (width < 2 || width > kWidestPackedSlab)))
        continue;
      CpuVersion &other = versions.emplace_back(own);
      other.strategy = strategy;
      other.length = {length, length};
      other.width = {width, width};
      other.acrossSegments = own.acrossSegments && info.canRunAcrossSegments();
      other.strip = info.streams == Streams::LeavesOfOneRow
                        ? 1
                        : std::max<int64_t>(own.strip, 1024);
    }
    return versions;
  }

  Parameter varyVersion(
      const std::function<SmallVector<CpuVersion>(CpuVersion)> &vary) const {
    return [this, vary](Attribute attr) {
      auto own = cast<CpuScheduleAttr>(attr);
      SmallVector<CpuVersionAttr> versions(own.getVersions());
      CpuVersionAttr &version = versions[*running];
      SmallVector<Attribute> schedules;
      for (CpuVersion each : vary(CpuVersion::from(version))) {
        version = each.toAttr(own.getContext());
        if (runs(version))
          schedules.push_back(CpuScheduleAttr::get(
              own.getContext(), own.getCpu(), own.getVectorBits(),
              own.getGrain(), versions));
      }
      return schedules;
    };
  }

  Parameter
  varyField(int64_t CpuVersion::*field,
            const std::function<Numbers(CpuVersion)> &getValues) const {
    return varyVersion([field, getValues](CpuVersion own) {
      return llvm::map_to_vector<1>(getValues(own), [&](int64_t value) {
        own.*field = value;
        return own;
      });
    });
  }

  mutable StridedOp op;
  const Layout &layout;
  std::optional<size_t> running;
};
} // namespace

SearchSpace red::getCpuSearchSpace(StridedOp op, const Layout &layout) {
  // The parameters point into `space`, and the lambda below keeps it alive.
  auto space = std::make_shared<CpuSpace>(op, layout);
  return {space->getParameters(),
          [space](Attribute schedule) { return space->trim(schedule); }};
}
