#include "red/Schedule/Cpu/CpuSearchSpace.h"

#include "red/Schedule/Cpu/CpuSchedule.h"

using namespace mlir;
using namespace mlir::red;

using Parameter = SearchSpace::Parameter;

/// The tuner tries `short_columns` only on columns up to this long. Longer ones
/// gain nothing from staying in registers.
static constexpr int64_t kLongestTriedShortColumn = 64;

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
            varyVersion([this](Version own) { return getStrategies(own); }));
      parameters.push_back(varyField(&Version::streams, [](Version own) {
        return getFamily(own.strategy) == Family::Row ? Numbers{1, 2, 4, 8}
                                                      : Numbers{};
      }));
      parameters.push_back(varyField(&Version::prefetch, [](Version) {
        return Numbers{0, 512, 1024, 2048, 4096, 8192};
      }));
      parameters.push_back(varyField(&Version::strip, [this](Version own) {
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
  struct Version {
    CpuStrategy strategy;
    int64_t strip, streams, extent;
    bool strided;
    int64_t prefetch;
  };

  bool runs(CpuVersionAttr version) const {
    bool gathers =
        llvm::any_of(getVectorStrides(layout, describe(version).family),
                     [](Index stride) { return !stride.is(1); });
    Condition isSureToFit = fits(version, Layout::read(op, {}, nullptr));
    return canRun(version, layout).isTrue() &&
           (isSureToFit.isTrue() || !gathers);
  }

  /// The `extent` with which a strategy would take the layout, if it has one
  /// that is worth trying.
  std::optional<int64_t> chooseExtent(const StrategyInfo &info) const {
    int64_t length = *layout.reduced.back().extent.getConstant();
    int64_t width = *layout.kept.back().extent.getConstant();
    switch (info.extent) {
    case ExtentMeaning::PackedLength:
    case ExtentMeaning::MostLength:
      if (length >
          (info.mostLength ? info.mostLength : kLongestTriedShortColumn))
        return std::nullopt;
      return length;
    case ExtentMeaning::PackedWidth:
      if (width < 2 || width > kWidestPackedSlab)
        return std::nullopt;
      return width;
    case ExtentMeaning::Nothing:
    case ExtentMeaning::MostLengthOrAny:
    case ExtentMeaning::LeastLength:
      return 0;
    }
    llvm_unreachable("every extent has a meaning");
  }

  SmallVector<Version> getStrategies(Version own) const {
    SmallVector<Version> versions;
    for (CpuStrategy strategy : listCpuStrategies()) {
      StrategyInfo info = describe(strategy);
      std::optional<int64_t> extent = chooseExtent(info);
      if (strategy == own.strategy || !extent)
        continue;
      Version &other = versions.emplace_back(own);
      other.strategy = strategy;
      other.extent = *extent;
      other.strip = info.streams == Streams::LeavesOfOneRow
                        ? 1
                        : std::max<int64_t>(own.strip, 1024);
    }
    return versions;
  }

  Parameter
  varyVersion(const std::function<SmallVector<Version>(Version)> &vary) const {
    return [this, vary](Attribute attr) {
      auto own = cast<CpuScheduleAttr>(attr);
      SmallVector<CpuVersionAttr> versions(own.getVersions());
      CpuVersionAttr &version = versions[*running];
      SmallVector<Attribute> schedules;
      for (Version each : vary({version.getStrategy(), version.getStrip(),
                                version.getStreams(), version.getExtent(),
                                version.getStrided(), version.getPrefetch()})) {
        version = CpuVersionAttr::get(own.getContext(), each.strategy,
                                      each.strip, each.streams, each.extent,
                                      each.strided, each.prefetch);
        if (runs(version))
          schedules.push_back(CpuScheduleAttr::get(
              own.getContext(), own.getCpu(), own.getVectorBits(),
              own.getGrain(), versions));
      }
      return schedules;
    };
  }

  Parameter varyField(int64_t Version::*field,
                      const std::function<Numbers(Version)> &getValues) const {
    return varyVersion([field, getValues](Version own) {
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
