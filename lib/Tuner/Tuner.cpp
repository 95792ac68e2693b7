// One parameter at a time takes each of its values, and the best stays. Timings
// are noisy, so each schedule takes turns with the one that it is to beat.

#include "Tuner.h"

#include "red/Schedule/Cpu/CpuSearchSpace.h"
#include "red/Schedule/Gpu/GpuSchedule.h"

#include "mlir/Support/DebugStringHelper.h"

using namespace mlir;
using namespace mlir::red;

/// A schedule must be this much faster to replace another.
static constexpr double kSmallestGain = 1.03;
/// Rounds to see whether a schedule may be faster, and to be sure of it.
static constexpr int kFirstRounds = 3;
static constexpr int kSureRounds = 9;

namespace {
class Search {
public:
  Search(Trial &trial, const SearchSpace &space) : trial(trial), space(space) {}

  llvm::Expected<Tuned> run(function_ref<void(double)> showProgress) {
    Attribute original = trial.getOp().getScheduleAttr();
    Attribute best = original;
    if (llvm::Error error = add(original))
      return error;
    for (auto [number, parameter] : llvm::enumerate(space.parameters)) {
      SmallVector<Attribute> schedules = parameter(best);
      for (auto [i, schedule] : llvm::enumerate(schedules)) {
        showProgress((number + static_cast<double>(i) / schedules.size()) /
                     space.parameters.size());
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
    if (llvm::Error error =
            trial.compile(space.trim(schedule)).moveInto(program))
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
  const SearchSpace &space;
  DenseMap<Attribute, std::unique_ptr<Program>> programs;
  std::string expected;
};
} // namespace

llvm::Expected<Tuned> red::tune(Trial &trial,
                                function_ref<void(double)> showProgress) {
  StridedOp op = trial.getOp();
  SearchSpace space = op.getCpuSchedule()
                          ? getCpuSearchSpace(op, trial.getLayout())
                          : getGpuSearchSpace(op);
  return Search(trial, space).run(showProgress);
}
