// What a thread of a staged kernel must keep from one stage to the next.

#include "red/Dialect/Stages.h"
#include "red/Schedule/Gpu/GpuSchedule.h"

#include "mlir/Interfaces/DataLayoutInterfaces.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kRegisterBytes = 4;

/// The values of `op` that come from a load for each element. A position does
/// not, and neither does an input with one value for a whole slice.
static SetVector<Value> findLoadedValues(StridedOp op, const Layout &layout,
                                         const Stages &stages) {
  SetVector<Value> loaded;
  for (BlockArgument input :
       op.getBody()->getArguments().take_front(layout.getNumInputs()))
    if (!PositionOp::takes(input) &&
        llvm::any_of(layout.reduced, [&](const Group &group) {
          return !group.strides[input.getArgNumber()].is(0);
        }))
      loaded.insert(input);
  for (Operation &inner : op.getBody()->without_terminator())
    if (stages.isOfPoint(inner.getResult(0)) &&
        llvm::any_of(inner.getOperands(),
                     [&](Value operand) { return loaded.contains(operand); }))
      loaded.insert_range(inner.getResults());
  return loaded;
}

bool red::isSharedBySlices(const Layout &layout, size_t operand) {
  auto stays = [&](size_t number) {
    return llvm::all_of(layout.kept, [&](const Group &group) {
      return group.strides[number].is(0);
    });
  };
  return stays(operand) && !stays(0);
}

Holding::Holding(StridedOp op, const Layout &layout, GpuVersionAttr version) {
  Stages stages(op);
  unsigned lastStage = stages.countReductions();
  // A value is computed in the first stage that needs it, and lives until the
  // last that does. Its users come after it, so their stages are known.
  DenseMap<Operation *, unsigned> stageOf;
  for (CombinerOpInterface combine : op.getCombiners())
    stageOf[combine] = stages.getStageOfTerms(combine);
  // For each element, the bytes that are live when a stage has made its loads.
  SmallVector<int64_t> live(lastStage + 1);
  int64_t ofInputs = 0;
  SetVector<Value> loaded = findLoadedValues(op, layout, stages);
  for (Value value : llvm::reverse(loaded)) {
    unsigned first = lastStage;
    unsigned last = 0;
    for (Operation *user : value.getUsers()) {
      first = std::min(first, stageOf.lookup_or(user, lastStage));
      last = std::max(last, stageOf.lookup_or(user, lastStage));
    }
    auto size = static_cast<int64_t>(DataLayout().getTypeSize(value.getType()));
    for (unsigned stage = first + 1; stage <= last; ++stage)
      live[stage] += std::max(size, kRegisterBytes);
    if (Operation *source = value.getDefiningOp()) {
      stageOf[source] = std::min(first, stageOf.lookup_or(source, lastStage));
      continue;
    }
    // The last stage loads only a few elements at a time.
    if (first == lastStage ||
        isSharedBySlices(layout, cast<BlockArgument>(value).getArgNumber()))
      continue;
    // Narrow elements of one load share a register until they are first used.
    size = std::max(size, kRegisterBytes / version.getLoadWidth());
    live[first] += size;
    ofInputs += size;
  }
  int64_t elements = GpuGrid(layout, version).elementsOfThread;
  bytes = *llvm::max_element(live) * elements;
  keepsOnlyInputs =
      bytes > kMostHeldBytes && ofInputs * elements <= kMostHeldBytes;
  if (keepsOnlyInputs)
    bytes = ofInputs * elements;
}
