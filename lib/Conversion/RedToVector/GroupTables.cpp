#include "GroupTables.h"

#include "Conversion/Common/StateArray.h"
#include "Prefetcher.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

/// Terms and labels are computed in vectors of so many lanes.
static constexpr int64_t kLanes = 16;
static constexpr int64_t kMostTablesPerTask = 2;
/// The tables of one task together take at most this much of the cache.
static constexpr int64_t kTaskTableBytes = 128 << 10;
/// A queue takes so many elements of each table, and so has this much room.
static constexpr int64_t kQueueLength = 64;
static constexpr int64_t kQueueRoom = kQueueLength * kMostTablesPerTask;
/// Signs are tested in a vector that AVX2 has.
static constexpr int64_t kFoldedBits = 256;
/// Each range reads all labels of its block, so more of them would gain little.
static constexpr int64_t kMostRanges = 16;
/// It takes so many labels and records to be worth a task.
static constexpr int64_t kUpdatesPerTask = 16384;

GroupTables::GroupTables(const GroupShape &shape, const GroupCombiner &combiner,
                         Index threads, WorkspacePlan &workspace)
    : combiner(combiner), blocks(shape.countBlocks()),
      blockLength(ceilDiv(shape.length, blocks)),
      records(shape, combiner, workspace, blocks),
      tables(blocks * shape.columns),
      tablesPerTask(
          max(min(min(kTaskTableBytes /
                          max(shape.size * records.getRecordBytes(), 1),
                      tables / threads),
                  kMostTablesPerTask),
              1)),
      ranges(
          max(min(min(threads / max(tables, 1), kMostRanges), shape.size), 1)),
      tasks(ceilDiv(tables, tablesPerTask) * ranges),
      stacks(workspace, combiner.isExact() ? 0 : tables * shape.size, tasks,
             combiner.isExact() ? 0 : tablesPerTask * blockLength),
      nodes(workspace.take(stacks.nodes * combiner.getStateBytes())) {}

namespace {
/// Works in rounds. In each, vectors put some elements into a *queue*, with the
/// numbers of their records. Scalars then update the records of the round
/// before, so that they never wait for the vectors.
class TableTask {
public:
  TableTask(GroupWork &work, const GroupTables &plan, Index task)
      : work(work), emitter(work.emitter), shape(work.shape), plan(plan),
        combiner(plan.combiner), stacks(work, plan.stacks, task),
        tables(getPiece(plan.tables, plan.tablesPerTask, task / plan.ranges)),
        numCursors(static_cast<int64_t>(work.operands.getNumInputs()) + 1),
        cursors(emitter.allocateOnStack(emitter.getI64Type(),
                                        kMostTablesPerTask * numCursors)),
        numFull(emitter.allocateOnStack(emitter.getI64Type(), 1)),
        fullRecords(emitter.allocateOnStack(emitter.getI64Type(), kQueueRoom)),
        fullStrands(StateArray::allocate(emitter, combiner.identity(emitter, 1),
                                         kQueueRoom)) {
    matchPattern(work.core.op.getCombiners().front()->getOperand(0),
                 m_Constant(&constantTerm));
    Index range = task % plan.ranges;
    groups.begin = shape.size * range / plan.ranges;
    groups.size = shape.size * (range + 1) / plan.ranges - groups.begin;
    firstRecord = tables.begin * shape.size + groups.begin;
  }

  void run() {
    emitter.loop(tables.size, [&](Index own) { placeCursor(own); });
    forEachRecord(
        [&](Index number) { clearRecord(plan.records.getAddress(number)); });
    emitter.storeIndex(0, numFull, 0);
    emitter.loopIndex(0, ceilDiv(plan.blockLength, kQueueLength) + 1, 1, 0,
                      [&](Index round, Index waiting) {
                        Index own = round % 2 * kQueueRoom;
                        Index queued = fillQueue(own, round * kQueueLength);
                        emptyQueue(kQueueRoom - own, waiting);
                        pushFullStrands();
                        return queued;
                      });
    emitter.when(!combiner.isExact() && stacks.hasNodes(), [&] {
      forEachRecord([&](Index number) { drainStack(number); });
    });
  }

private:
  void forEachRecord(function_ref<void(Index)> body) {
    emitter.loop(tables.size, [&](Index own) {
      Index first = firstRecord + own * shape.size;
      emitter.loop(first, first + groups.size, 1, body);
    });
  }

  /// The *cursor* of a table is the first place of its block, and the offsets
  /// of its column. Finding those takes divisions, so it is done once.
  void placeCursor(Index own) {
    Index table = tables.begin + own;
    Offsets cursor = work.locateColumn(table % shape.columns);
    cursor.truncate(work.operands.getNumInputs());
    cursor.push_back(table / shape.columns * plan.blockLength);
    for (auto [i, each] : llvm::enumerate(cursor))
      emitter.storeIndex(each, cursors,
                         own * numCursors + static_cast<int64_t>(i));
  }

  /// The terms and the labels of one vector. A spare lane has a negative label.
  Fields readVector(const Offsets &column, Index place, Index valid) {
    ArrayRef<Index> strides = shape.along.strides;
    Access access{advance(column, strides, place), strides, kLanes};
    access.testsStrides = true;
    Prefetcher(emitter, work.operands, kGroupPrefetchBytes).fetchAhead(access);
    return emitter.choose(
        valid >= kLanes,
        [&] { return State{work.operands.read(access).values}; },
        [&] {
          access.valid = valid;
          Terms terms = work.operands.read(access);
          Lanes &labels = terms.values[1];
          labels = select(terms.mask, labels, labels.like(-1));
          return State{terms.values};
        })[0];
  }

  /// Queues the elements from `step` on in each table's block, from entry
  /// `first` on. Gives their number.
  Index fillQueue(Index first, Index step) {
    auto takeTable = [&](Index own, Index before) {
      Offsets column;
      for (int64_t i = 0; i < numCursors; ++i)
        column.push_back(emitter.loadIndex(cursors, own * numCursors + i));
      Index block = column.pop_back_val();
      Index end =
          min(block + min(step + kQueueLength, plan.blockLength), shape.length);
      return emitter.loopIndex(
          block + step, end, kLanes, before, [&](Index place, Index next) {
            Fields read = readVector(column, place, end - place);
            return enqueueLanes(read[0], read[1], own, place, next);
          });
    };
    return emitter.loopIndex(0, tables.size, 1, first, takeTable) - first;
  }

  /// An entry of the queue has the address of its record. Then come the bits of
  /// its term unless that is a constant, and its place if the combiner needs
  /// it.
  State createEntries(Lanes addresses, Lanes terms, Index place) {
    termType =
        terms.getBits() == 1 ? emitter.getI8Type() : terms.getElementType();
    State entries{{addresses}};
    if (!constantTerm)
      entries[0].push_back(terms.cast<arith::ExtUIOp>(termType).bitcast());
    Type i64 = emitter.getI64Type();
    if (combiner.findsPosition())
      entries[0].push_back(Lanes::index(emitter, i64, kLanes, place) +
                           Lanes::iota(emitter, i64, kLanes));
    queue = StateArray::allocate(emitter, entries, 2 * kQueueRoom);
    return entries;
  }

  Index enqueueLanes(Lanes terms, Lanes labels, Index own, Index place,
                     Index queued) {
    Type i32 = emitter.getI32Type();
    if (labels.getBits() < 32)
      labels = labels.cast<arith::ExtSIOp>(i32);
    auto spread = [&](Index number) {
      return Lanes::index(emitter, labels.getElementType(), kLanes, number);
    };
    Lanes inRange = labels - spread(groups.begin);
    // This is negative just in the lanes of other ranges. A CPU tests signs
    // more quickly than it compares without them.
    Lanes signs = inRange | (spread(groups.size - 1) - inRange);
    Lanes folded = signs;
    while (folded.size() * folded.getBits() > kFoldedBits)
      folded = folded.slice(0, folded.size() / 2) |
               folded.slice(folded.size() / 2, folded.size() / 2);
    Type i64 = emitter.getI64Type();
    Index first = plan.records.getAddress(firstRecord + own * shape.size);
    State entries =
        createEntries(inRange.cast<arith::ExtUIOp>(i64) *
                              Lanes::index(emitter, i64, kLanes,
                                           plan.records.getRecordBytes()) +
                          Lanes::index(emitter, i64, kLanes, first),
                      terms, place);
    return emitter.chooseIndex(
        !holdsInAnyLane(folded < folded.like(0)),
        [&] {
          queue->store(entries, queued);
          return queued + kLanes;
        },
        [&] {
          work.noteWrongKey(holdsInAnyLane(spread(shape.size) <= labels));
          return enqueueSome(entries, signs > signs.like(-1), queued);
        });
  }

  /// Goes from one lane that `isOwn` to the next, so the others cost nothing.
  Index enqueueSome(const State &entries, Lanes isOwn, Index queued) {
    StateArray all = StateArray::allocate(emitter, entries, kLanes);
    all.store(entries, 0);
    Lanes bits = isOwn.regroup(emitter.getIntegerType(kLanes))
                     .apply<vector::ExtractOp>(0)
                     .cast<arith::ExtUIOp>(emitter.getI32Type());
    Index end = queued + emitter.toIndex(bits.apply<math::CtPopOp>());
    emitter.loop(queued, end, 1, {{bits}}, [&](Index at, const State &left) {
      Lanes rest = left[0][0];
      queue->store(
          all.load(emitter.toIndex(rest.apply<math::CountTrailingZerosOp>())),
          at);
      return State{{rest & (rest - rest.like(1))}};
    });
    return end;
  }

  /// Loads the entries at these `offsets` from `first`, and then updates their
  /// records. A CPU may hold a load back until it knows the address of each
  /// earlier store, so loading one entry at a time would make them wait in
  /// turn.
  void updateSeveral(Index first, ArrayRef<int64_t> offsets) {
    for (const State &entry : llvm::map_to_vector(
             offsets, [&](int64_t i) { return queue->load(first + i); }))
      update(entry[0]);
  }

  /// Updates the records of the `count` entries from `first` on. Two tables
  /// that have filled the queue take turns. A table by itself may be large, so
  /// its records are prefetched.
  void emptyQueue(Index first, Index count) {
    // A static axis without elements has queued nothing.
    if (!queue)
      return;
    auto takeTurns = [&] {
      emitter.loop(first, first + kQueueLength, 2, [&](Index at) {
        updateSeveral(at, {0, kQueueLength, 1, kQueueLength + 1});
      });
    };
    auto takeInOrder = [&] {
      Index whole = combiner.hasScales() ? 0 : count / 4 * 4;
      emitter.loop(0, whole, 4, [&](Index at) {
        // The other queue is next. Past its end, an old entry is prefetched.
        for (int64_t i = 0; i < 4; ++i)
          plan.records.prefetch(work, emitter.toIndex(queue->load(
                                          kQueueRoom - first + at + i)[0][0]));
        updateSeveral(first + at, {0, 1, 2, 3});
      });
      emitter.loop(whole, count, 1,
                   [&](Index at) { updateSeveral(first + at, 0); });
    };
    emitter.when(!combiner.hasScales() && count == kQueueRoom, takeTurns,
                 takeInOrder);
  }

  void clearRecord(Index address) {
    plan.records.store(work, {combiner.identity(emitter, 1), 0}, address);
  }

  void update(const Fields &entry) {
    Index address = emitter.toIndex(entry[0]);
    BlockStates::Record record = plan.records.load(work, address);
    Lanes term = constantTerm ? Lanes::constant(emitter, constantTerm, 1)
                              : entry[1].bitcast(termType);
    Index place = combiner.findsPosition() ? emitter.toIndex(entry.back()) : 0;
    State state = combiner.take(record.state, term, place);
    plan.records.store(work, {state, record.count + 1}, address);
    // Pushing a full strand is left for later, so that this loop stays small.
    emitter.when(!combiner.isExact() && record.count + 1 == kStrandLength, [&] {
      Index full = emitter.loadIndex(numFull, 0);
      emitter.storeIndex(full + 1, numFull, 0);
      emitter.storeIndex(address, fullRecords, full);
      fullStrands.store(state, full);
      clearRecord(address);
    });
  }

  StateArray viewNodes() const {
    return StateArray::view(emitter, combiner.identity(emitter, 1),
                            plan.stacks.nodes,
                            work.view(plan.nodes, emitter.getI8Type()));
  }

  /// A call that fills no strand, as with many small groups, never touches the
  /// stacks. So they are cleared only when the first is needed.
  void pushFullStrands() {
    if (combiner.isExact())
      return;
    emitter.loop(emitter.loadIndex(numFull, 0), [&](Index full) {
      emitter.when(!stacks.hasNodes(), [&] {
        forEachRecord([&](Index number) { stacks.clear(number); });
      });
      auto prepend = [&](Index node) {
        State earlier = viewNodes().load(node);
        fullStrands.store(combiner.merge(earlier, fullStrands.load(full)),
                          full);
      };
      stacks.push(
          plan.records.getNumber(emitter.loadIndex(fullRecords, full)), prepend,
          [&](Index node) { viewNodes().store(fullStrands.load(full), node); });
    });
    emitter.storeIndex(0, numFull, 0);
  }

  void drainStack(Index number) {
    Index address = plan.records.getAddress(number);
    Index latest = plan.records.load(work, address).count;
    Index earlier = stacks.drain(number, [&](Index node) {
      State state = viewNodes().load(node);
      state = combiner.merge(state, plan.records.load(work, address).state);
      plan.records.store(work, {state, 0}, address);
    });
    emitter.when(earlier != 0, [&] {
      plan.records.store(
          work, {plan.records.load(work, address).state, earlier + latest},
          address);
    });
  }

  GroupWork &work;
  Emitter &emitter;
  const GroupShape &shape;
  const GroupTables &plan;
  const GroupCombiner &combiner;
  StrandStacks stacks;
  Span tables;
  Span groups;
  Index firstRecord;
  int64_t numCursors;
  Value cursors;
  /// The strands that this round has filled, and the records that they are of.
  Value numFull;
  Value fullRecords;
  StateArray fullStrands;
  /// Null unless all elements have the same term, as when they are counted.
  TypedAttr constantTerm;
  /// These two are set once the first terms have been read.
  std::optional<StateArray> queue;
  Type termType;
};
} // namespace

void GroupTables::fill(GroupWork &work) const {
  work.workers.forEach(
      "tables", tasks,
      ceilDiv(kUpdatesPerTask, max(blockLength + work.shape.size, 1)),
      [&](Index task) { TableTask(work, *this, task).run(); });
}
