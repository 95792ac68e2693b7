// Obeys a SelectMethod.

#include "Conversion/Common/PlainSelection.h"
#include "Parallel.h"
#include "SelectMethods.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/SelectMethod.h"

using namespace mlir;
using namespace mlir::red;

/// A batch of large windows stays in the caches from its copy to its results.
static constexpr BatchLimits kCpuBatch{1 << 17, 256};

Index red::countSelectionBytes(StridedOp op, const Layout &layout,
                               Index threads, Backend &backend) {
  Index method = chooseSelectMethod(op, layout);
  if ((method == SelectMethod::Network || method == SelectMethod::Sliding)
          .isTrue())
    return 0;
  if ((method == SelectMethod::Plain).isTrue())
    return countPlainSelectionBytes(op, layout, threads, backend, kCpuBatch);
  Index ofCopies = countCopiedSliceBytes(op, layout, threads,
                                         method == SelectMethod::Columns);
  Index ofShared = countSharedSliceBytes(SelectShape(op, layout));
  return select(method == SelectMethod::Network, 0,
                select(method == SelectMethod::Shared, ofShared, ofCopies));
}

void red::emitSelectionTasks(Emitter &emitter, const Core &core,
                             const CpuTarget &target, Backend &backend) {
  Index method = chooseSelectMethod(core.op, core.layout);
  if ((method == SelectMethod::Plain).isTrue())
    return emitPlainSelection(
        emitter, core, backend, kCpuBatch,
        [&](StringRef role, Index count, function_ref<void(Index)> body) {
          runShares(emitter, core.name + "_" + role, count, core.threads,
                    [&](Span own) {
                      emitter.loop(own.begin, own.begin + own.size, 1, body);
                    });
        });

  Selector selector(emitter, core, target.instructions, target.maskedLoadBits);
  if ((method == SelectMethod::Sliding).isTrue())
    return selectBySliding(selector);
  emitter.when(
      method == SelectMethod::Network, [&] { selectByNetwork(selector); },
      [&] {
        Quickselect quickselect(selector, target);
        emitter.when(
            method == SelectMethod::Shared,
            [&] { selectInSharedSlices(selector, quickselect, target); },
            [&] {
              selectInCopies(selector, quickselect,
                             method == SelectMethod::Columns);
            });
      });
}
