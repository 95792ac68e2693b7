// One parameter at a time takes each of its values, and the best stays. Timings
// are noisy, so each schedule takes turns with the one that it is to beat.

#include "Tuner.h"

#include "red/Passes.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Gpu/GpuSchedule.h"

#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;
using namespace mlir::red;

/// A schedule must be this much faster to replace another.
static constexpr double kSmallestGain = 1.03;
/// Rounds to see whether a schedule may be faster, and to be sure of it.
static constexpr int kFirstRounds = 3;
static constexpr int kSureRounds = 9;
/// Beyond this, a column does not stay in registers for any gain.
static constexpr int64_t kLongestTriedShortColumn = 64;

namespace {
/// Gives schedules that differ from one in a single parameter.
using Parameter = std::function<SmallVector<Attribute>(Attribute)>;

/// The parameters of a CPU schedule, and of the version of it that runs.
class CpuSpace {
public:
  explicit CpuSpace(const Trial &trial)
      : op(trial.getOp()), layout(trial.getLayout()) {
    for (auto [i, version] : llvm::enumerate(op.getCpuSchedule().getVersions()))
      if (!running && runs(version))
        running = i;
  }

  SmallVector<Parameter> getParameters() const {
    SmallVector<Parameter> parameters;
    if (running) {
      // With dynamic extents, another strategy would also take other shapes.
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
        bool matters = own.strategy != CpuStrategy::LongRows &&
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

  /// Only the version that runs need be compiled.
  Attribute narrow(Attribute attr) const {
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
        llvm::any_of(ArrayRef((getFamily(version.getStrategy()) == Family::Row
                                   ? layout.reduced
                                   : layout.kept)
                                  .back()
                                  .strides)
                         .take_front(layout.getNumInputs()),
                     [](Index stride) { return !stride.is(1); });
    Condition mayFit = fits(version, Layout::read(op, {}, nullptr));
    return (isInCpuFamily(layout, getFamily(version.getStrategy())) &&
            fits(version, layout))
               .isTrue() &&
           (mayFit.isTrue() || !gathers);
  }

  SmallVector<Version> getStrategies(Version own) const {
    int64_t length = *layout.reduced.back().extent.getConstant();
    int64_t width = *layout.kept.back().extent.getConstant();
    SmallVector<Version> versions;
    auto add = [&](CpuStrategy strategy, int64_t extent) {
      Version other = own;
      other.strategy = strategy;
      other.extent = extent;
      other.strip = strategy == CpuStrategy::LongRows
                        ? 1
                        : std::max<int64_t>(own.strip, 1024);
      if (strategy != own.strategy)
        versions.push_back(other);
    };
    if (length <= kMostPackedElements)
      add(CpuStrategy::PackedRows, length);
    if (length <= kLongestShortRow)
      add(CpuStrategy::ShortRows, length);
    if (width >= 2 && width <= kMostPackedColumns) {
      add(CpuStrategy::TinyColumns, width);
      add(CpuStrategy::PackedColumns, width);
    }
    if (length <= kLongestTriedShortColumn)
      add(CpuStrategy::ShortColumns, length);
    for (CpuStrategy strategy :
         {CpuStrategy::Rows, CpuStrategy::LongRows, CpuStrategy::Columns})
      add(strategy, 0);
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

class Search {
public:
  Search(Trial &trial, function_ref<Attribute(Attribute)> narrow)
      : trial(trial), narrow(narrow) {}

  llvm::Expected<Tuned> run(ArrayRef<Parameter> parameters,
                            function_ref<void(double)> showProgress) {
    Attribute original = trial.getOp().getScheduleAttr();
    Attribute best = original;
    if (llvm::Error error = add(original))
      return error;
    for (auto [number, parameter] : llvm::enumerate(parameters)) {
      SmallVector<Attribute> schedules = parameter(best);
      for (auto [i, schedule] : llvm::enumerate(schedules)) {
        showProgress((number + static_cast<double>(i) / schedules.size()) /
                     parameters.size());
        if (programs.contains(schedule))
          continue;
        if (llvm::Error error = add(schedule))
          return error;
        Duel duel;
        for (int rounds : {kFirstRounds, kSureRounds})
          if (rounds == kFirstRounds || duel.gain >= kSmallestGain)
            if (llvm::Error error =
                    compare(best, schedule, rounds).moveInto(duel))
              return error;
        if (duel.gain >= kSmallestGain)
          best = schedule;
      }
    }
    // Afresh, since the winner of many duels has had its share of luck.
    llvm::Expected<Duel> last = compare(
        original, best, best == original ? kFirstRounds : 2 * kSureRounds);
    if (!last)
      return last.takeError();
    if (best == original || last->gain < kSmallestGain)
      return Tuned{original, last->seconds, last->seconds, programs.size()};
    return Tuned{best, last->seconds, last->seconds / last->gain,
                 programs.size()};
  }

private:
  struct Duel {
    /// Of the holder, and how many times as fast the challenger is: medians.
    double seconds = 0;
    double gain = 0;
  };

  /// Compiles a schedule, and checks its results against the first one's.
  llvm::Error add(Attribute schedule) {
    std::unique_ptr<Program> &program = programs[schedule];
    std::string results;
    if (llvm::Error error = trial.compile(narrow(schedule)).moveInto(program))
      return error;
    if (llvm::Error error = trial.getResults(*program).moveInto(results))
      return error;
    if (programs.size() == 1)
      expected = results;
    if (results == expected)
      return llvm::Error::success();
    return createFailure(RedAssertionFailed,
                         "the result changed with " + debugString(schedule));
  }

  llvm::Expected<Duel> compare(Attribute holder, Attribute challenger,
                               int rounds) {
    SmallVector<double> seconds(rounds);
    SmallVector<double> gains(rounds);
    for (auto [own, gain] : llvm::zip_equal(seconds, gains)) {
      if (llvm::Error error = trial.time(*programs[holder]).moveInto(own))
        return error;
      if (llvm::Error error = trial.time(*programs[challenger]).moveInto(gain))
        return error;
      gain = own / gain;
    }
    llvm::sort(seconds);
    llvm::sort(gains);
    return Duel{seconds[rounds / 2], gains[rounds / 2]};
  }

  Trial &trial;
  function_ref<Attribute(Attribute)> narrow;
  DenseMap<Attribute, std::unique_ptr<Program>> programs;
  std::string expected;
};
} // namespace

/// What the tile pass gives for each of its limits.
static Parameter getGpuSchedules(StridedOp op) {
  return [op](Attribute) mutable {
    SmallVector<Attribute> schedules;
    RedTileGpuOptions options;
    for (int64_t width : {16, 8, 4, 2, 1})
      for (int64_t warps : {8, 4, 2, 1}) {
        options.maxLoadWidth = width;
        options.maxWarps = warps;
        op.removeScheduleAttr();
        if (succeeded(tileForGpu(op->getParentOp(), options)))
          schedules.push_back(op.getScheduleAttr());
      }
    return schedules;
  };
}

llvm::Expected<Tuned> red::tune(Trial &trial,
                                function_ref<void(double)> showProgress) {
  if (!trial.getOp().getCpuSchedule())
    return Search(trial, [](Attribute schedule) { return schedule; })
        .run(getGpuSchedules(trial.getOp()), showProgress);
  CpuSpace space(trial);
  return Search(trial,
                [&](Attribute schedule) { return space.narrow(schedule); })
      .run(space.getParameters(), showProgress);
}
