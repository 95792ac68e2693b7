#include "Parallel.h"

#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::red;

void red::runTasks(Emitter &emitter, const Twine &name, Index count,
                   Condition isWorthThreads, function_ref<void(Index)> body) {
  Condition isParallel = isWorthThreads && count > 1;
  if (isParallel.isFalse())
    return emitter.loop(count, [&](Index task) {
      emitter.outline(name.str(), [&] { body(task); });
    });
  Value zero = Index(0).get(emitter);
  Value one = Index(1).get(emitter);
  Value bound = count.get(emitter);
  scf::ParallelOp parallel;
  emitter.when(
      isParallel,
      [&] {
        parallel = scf::ParallelOp::create(emitter, zero, bound, one);
        OpBuilder::InsertionGuard guard(emitter);
        emitter.setInsertionPointToStart(parallel.getBody());
        emitter.outline(name.str(), [&] {
          body(emitter.index(parallel.getInductionVars().front()));
        });
      },
      [&] {
        // The same function, called with no help from the runtime.
        emitter.loop(count, [&](Index task) {
          IRMapping mapping;
          mapping.map(parallel.getInductionVars().front(), task.get(emitter));
          emitter.clone(parallel.getBody()->front(), mapping);
        });
      });
}

Span red::getShare(Index total, Index shares, Index which) {
  Index larger = total % shares;
  return {total / shares * which + min(which, larger),
          total / shares + select(which < larger, 1, 0)};
}

void red::runShares(Emitter &emitter, const Twine &name, Index count,
                    Index threads, function_ref<void(Span)> body) {
  Index shares = min(count, select(threads == 1, 1, threads * kTasksPerThread));
  runTasks(emitter, name, shares, threads > 1,
           [&](Index share) { body(getShare(count, shares, share)); });
}
