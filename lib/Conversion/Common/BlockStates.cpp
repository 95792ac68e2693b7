#include "BlockStates.h"

#include "StateArray.h"

using namespace mlir;
using namespace mlir::red;

/// It takes so many records to be worth a task of a CPU.
static constexpr int64_t kRecordsPerTask = 4096;

/// A count is stored less this, so that the increment which fills a strand
/// gives 0, and a CPU needs no comparison to notice.
static constexpr int64_t kCountBias = kStrandLength;

static int64_t countBytes(Type type) {
  return type.getIntOrFloatBitWidth() / 8;
}

BlockStates::BlockStates(const GroupShape &shape, const GroupCombiner &combiner,
                         WorkspacePlan &workspace, Index blocks,
                         Condition areUsed)
    : shape(shape), combiner(combiner), blocks(blocks),
      storesCount(combiner.needsCount() && !combiner.findCountField()),
      types(combiner.getStateTypes()) {
  if (storesCount)
    types.push_back(IntegerType::get(types.front().getContext(), 32));
  int64_t widest = 1;
  for (Type type : types) {
    byteOffsets.push_back(llvm::alignToPowerOf2(recordBytes, countBytes(type)));
    recordBytes = byteOffsets.back() + countBytes(type);
    widest = std::max(widest, countBytes(type));
  }
  recordBytes = llvm::alignToPowerOf2(recordBytes, widest);
  bytes =
      workspace.take(select(areUsed, locateTable(blocks, 0) * recordBytes, 0));
}

Value BlockStates::viewField(const GroupWork &work, size_t field,
                             Index address) const {
  return work.view({address + byteOffsets[field], countBytes(types[field])},
                   types[field]);
}

BlockStates::Record BlockStates::load(const GroupWork &work,
                                      Index address) const {
  SmallVector<Value> values;
  for (size_t field = 0; field < types.size(); ++field)
    values.push_back(work.emitter.load(viewField(work, field, address), 0));
  Index count = 1;
  if (storesCount)
    count = work.emitter.toIndex(values.pop_back_val()) + kCountBias;
  State state = unflatten(combiner.identity(work.emitter, 1), values);
  if (std::optional<size_t> field = combiner.findCountField())
    count = work.emitter.toIndex(
        state[0][*field].cast<arith::FPToSIOp>(work.emitter.getI64Type()));
  return {state, count};
}

void BlockStates::store(const GroupWork &work, const Record &record,
                        Index address) const {
  Emitter &emitter = work.emitter;
  SmallVector<Value> values = flatten(record.state);
  if (storesCount)
    values.push_back(
        Lanes::index(emitter, types.back(), 1, record.count - kCountBias));
  for (auto [field, value] : llvm::enumerate(values))
    emitter.store({emitter, value}, viewField(work, field, address), 0);
}

void BlockStates::prefetch(const GroupWork &work, Index address) const {
  prefetchState(work.emitter, work.core.workspace, address);
}

void BlockStates::finish(GroupWork &work) const {
  Emitter &emitter = work.emitter;
  Index perBlock = locateTable(1, 0);
  work.workers.forEach(
      "blocks", perBlock, ceilDiv(kRecordsPerTask, blocks), [&](Index first) {
        auto locate = [&](Index block) {
          return getAddress(first + block * perBlock);
        };
        // The total may not fit in the count of a record.
        Index count =
            emitter.loopIndex(1, blocks, 1, load(work, locate(0)).count,
                              [&](Index block, Index sum) {
                                return sum + load(work, locate(block)).count;
                              });
        mergeInPlace(emitter, blocks, [&](Index earlier, Index later) {
          Record own = load(work, locate(earlier));
          own.state =
              combiner.merge(own.state, load(work, locate(later)).state);
          store(work, own, locate(earlier));
        });
        Fields values =
            combiner.finish(load(work, locate(0)).state, count, shape.length);
        Index column = shape.columns.is(1) ? 0 : first / shape.size;
        work.operands.write({work.locateResult(work.locateColumn(column),
                                               first - column * shape.size)},
                            values);
      });
}
