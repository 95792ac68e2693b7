// Obeys a SortMethod.

#include "Parallel.h"
#include "SortMerges.h"
#include "SortPairs.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/SortMethod.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::red;

/// Elements that are compared before one branch.
static constexpr int64_t kChunk = 32;
/// From this length on, it pays to look at a slice before copying it.
static constexpr int64_t kShortestInspectedSlice = 128;
/// A start that is in order saves more than the last merge costs, if it is at
/// least this part of the slice.
static constexpr int64_t kSmallestOrderedPart = 5;

namespace {
class SortEmitter {
public:
  SortEmitter(Emitter &emitter, const Core &core, const CpuTarget &target)
      : emitter(emitter), core(core),
        sorter(emitter, core, target.instructions, target.maskedLoadBits),
        shape(sorter.shape), method(core.op, core.layout, core.threads),
        vectorBits(core.op.getCpuSchedule().getVectorBits()) {}

  void emit() {
    emitter.when(
        method.usesLanes, [&] { sortInLanes(); },
        [&] {
          emitter.when(
              method.isShared, [&] { sortSharedNarrowly(); },
              [&] { sortInWorkers(); });
        });
  }

private:
  void run(StringRef role, Index count, function_ref<void(Index)> body) {
    runTasks(emitter, core.name + "_" + role, count, method.threads > 1, body);
  }

  Lanes readKeys(const Offsets &offsets, ArrayRef<Index> strides, int64_t lanes,
                 std::optional<Index> valid = std::nullopt) {
    Access access{offsets, strides, lanes, valid};
    access.testsStrides = true;
    return sorter.readKeys(access);
  }

  auto readKeysOf(const Offsets &slice) {
    return [this, &slice](Index i, int64_t lanes, std::optional<Index> valid) {
      return readKeys(advance(slice, shape.along.strides, i),
                      shape.along.strides, lanes, valid);
    };
  }

  State readPair(const Offsets &slice, Index position) {
    return {{readKeysOf(slice)(position, 1, std::nullopt),
             sorter.getPositions(position, 1)}};
  }

  Halves getHalves(Index worker) {
    return {sorter.viewPairs(core.workspace, method.pairs)
                .from(worker * method.pitch * 2),
            method.pitch};
  }

  /// Stores the pairs of `span`, and perhaps some more.
  void fill(const Offsets &slice, Span span, const StateArray &pairs) {
    int64_t lanes = vectorBits / std::max(32U, shape.keyType.getWidth());
    auto copy = [&](Index i, std::optional<Index> valid) {
      Index position = span.begin + i;
      Lanes keys = readKeysOf(slice)(position, lanes, valid);
      pairs.store({{keys, sorter.getPositions(position, lanes)}}, i);
    };
    Index rest = span.size % lanes;
    emitter.loop(0, span.size - rest, lanes,
                 [&](Index i) { copy(i, std::nullopt); });
    emitter.when(rest != 0, [&] { copy(span.size - rest, rest); });
  }

  void writePlaces(const Offsets &slice, Span places, const StateArray &pairs) {
    emitter.loop(places.begin, places.begin + places.size, 1, [&](Index place) {
      sorter.write(slice, place, getPosition(pairs.load(place)));
    });
  }

  //===--------------------------------------------------------------------===//
  // Whole slices
  //===--------------------------------------------------------------------===//

  /// `topk` is spared the code, though its k may be the length too.
  Condition isArgsort() const {
    StridedOp op = core.op;
    return op.getOutputs().size() == 1 && shape.k == shape.length;
  }

  /// `sortFrom` sorts the pairs of a slice from a position on. What is in order
  /// before that never becomes pairs, and neither do bytes.
  void sortWhole(const Offsets &slice, Index shares,
                 function_ref<StateArray(Index)> sortFrom) {
    Condition isInspected =
        isArgsort() && shape.length >= kShortestInspectedSlice;
    Index ordered = emitter.chooseIndex(
        isInspected,
        [&] {
          Index found =
              countOrderedKeys(sorter, readKeysOf(slice), shape.length);
          return select(found * kSmallestOrderedPart < shape.length, 0,
                        min(found, shape.length - 1));
        },
        [] { return Index(0); });
    auto write = [&](const State &pair, Index place) {
      sorter.write(slice, place, getPosition(pair));
    };
    auto sortBytes = [&] {
      emitByteSort(
          sorter, [&](Index i) { return readPair(slice, i); }, shape.length,
          shares, write);
    };
    auto sortPairs = [&] {
      StateArray rest = sortFrom(ordered);
      forEachShare(sorter, "write", shares, [&](Index share) {
        Span places = getShare(shape.k, shares, share);
        emitter.when(
            ordered == 0, [&] { writePlaces(slice, places, rest); },
            [&] {
              emitMerge(sorter,
                        {ordered,
                         [&](Index i, int64_t) { return readPair(slice, i); }},
                        {shape.length - ordered,
                         [&](Index i, int64_t) { return rest.load(i); }},
                        places, {1, write});
            });
      });
    };
    emitter.when(shape.keyType.isInteger(8) && isInspected && ordered == 0,
                 sortBytes, sortPairs);
  }

  //===--------------------------------------------------------------------===//
  // A slice in each lane
  //===--------------------------------------------------------------------===//

  /// Puts `key` into `best`, which has a pair for each place that is taken, up
  /// to so many `places`.
  State insert(const State &best, Lanes key, Index position, int64_t places) {
    auto taken = static_cast<int64_t>(best.size());
    Lanes number =
        Lanes::index(emitter, key.getElementType(), key.size(), position);
    State next;
    Lanes pushesDown;
    for (int64_t place = 0; place <= taken && place < places; ++place) {
      Fields pair{key, number};
      Lanes wins;
      if (place < taken) {
        wins = key < best[place][0];
        pair = {plainMin(key, best[place][0]),
                select(wins, number, best[place][1])};
      }
      if (place > 0)
        pair = {plainMax(best[place - 1][0], pair[0]),
                select(pushesDown, best[place - 1][1], pair[1])};
      next.push_back(pair);
      pushesDown = wins;
    }
    return next;
  }

  /// A dynamic k takes the first of these numbers of places that holds it.
  SmallVector<int64_t> listPlaceCounts() const {
    if (std::optional<int64_t> k = shape.k.getConstant())
      return {*k};
    return {1, 2, 3, 5, kMostPlacesInRegisters};
  }

  /// Stores the positions of the first keys that `read` gives, in order.
  void findFirstPairs(function_ref<Lanes(Index)> read, ArrayRef<int64_t> counts,
                      Value positions) {
    int64_t places = counts.front();
    auto find = [&] {
      State best;
      for (int64_t position = 0; position < places; ++position) {
        // Spare places may outnumber the elements. They then get keys that rank
        // last, since they lose every tie.
        Lanes key = read(min(position, shape.length - 1));
        key = select(position < shape.length, key,
                     key.like(APInt::getSignedMaxValue(key.getBits())));
        best = insert(best, key, position, places);
      }
      best = emitter.loop(places, shape.length, 1, best,
                          [&](Index position, const State &previous) {
                            return insert(previous, read(position), position,
                                          places);
                          });
      for (auto [place, pair] : llvm::enumerate(best))
        emitter.store(pair[1], positions,
                      static_cast<int64_t>(place) * pair[1].size());
    };
    emitter.when(counts.size() == 1 || shape.k <= places, find,
                 [&] { findFirstPairs(read, counts.drop_front(), positions); });
  }

  void sortVector(const Offsets &first, int64_t lanes,
                  std::optional<Index> valid, Type type) {
    const Group &across = shape.batch.back();
    auto read = [&](Index position) {
      return readKeys(advance(first, shape.along.strides, position),
                      across.strides, lanes, valid)
          .cast<arith::ExtSIOp>(type);
    };
    SmallVector<int64_t> counts = listPlaceCounts();
    Value positions = emitter.allocateOnStack(type, counts.back() * lanes);
    // At most one vector of each row is partial, so it is spared the choice.
    findFirstPairs(read, ArrayRef(counts).take_back(valid ? 1 : counts.size()),
                   positions);
    emitter.loop(valid.value_or(lanes), [&](Index lane) {
      Offsets slice = advance(first, across.strides, lane);
      emitter.loop(shape.k, [&](Index place) {
        sorter.write(slice, place,
                     emitter.load(positions, lane + place * lanes));
      });
    });
  }

  void sortInLanes() {
    const Group &across = shape.batch.back();
    unsigned bits = std::max(32U, shape.keyType.getWidth());
    int64_t lanes = vectorBits / bits;
    Index perRow = ceilDiv(across.extent, lanes);
    Index vectors = perRow * countPoints(shape.batch.drop_back());
    Index tasks = min(vectors, method.threads * kTasksPerThread);
    run("lanes", tasks, [&](Index task) {
      Span span = getShare(vectors, tasks, task);
      emitter.loop(span.begin, span.begin + span.size, 1, [&](Index vector) {
        Span own = getPiece(across.extent, lanes,
                            shape.batch.size() == 1 ? vector : vector % perRow);
        Offsets first = locate(locate({core.layout.offsets}, across, own.begin),
                               shape.batch.drop_back(), vector / perRow)
                            .offsets;
        Type type = emitter.getIntegerType(bits);
        emitter.when(
            own.size == lanes,
            [&] { sortVector(first, lanes, std::nullopt, type); },
            [&] { sortVector(first, lanes, own.size, type); });
      });
    });
  }

  //===--------------------------------------------------------------------===//
  // All threads on each slice
  //===--------------------------------------------------------------------===//

  /// Its time is that of moving pairs, so a dynamic length gets narrow
  /// positions too.
  void sortSharedNarrowly() {
    emitter.when(
        sorter.shape.positionType.isInteger(32) ||
            shape.length > llvm::maxIntN(32),
        [&] { sortShared(); },
        [&] {
          llvm::SaveAndRestore narrow(sorter.shape.positionType,
                                      emitter.getI32Type());
          sortShared();
        });
  }

  StateArray sortInShares(const Offsets &slice, Index first, Index shares) {
    Halves halves = getHalves(0);
    Index count = shape.length - first;
    // Whole vectors, so that no share's padding lands in the next.
    Index size = roundUp(ceilDiv(count, shares), kPairPadding);
    run("fill", ceilDiv(count, size), [&](Index share) {
      Span span = getPiece(count, size, share);
      fill(slice, {first + span.begin, span.size},
           halves.pairs.from(span.begin));
    });
    return halves.pairs.from(emitSharedSort(sorter, halves, count, shares));
  }

  void writeUnmoved(const Offsets &slice, Index shares, Condition isReversed) {
    Index first = select(isReversed, shape.length - 1, 0);
    Index step = select(isReversed, -1, 1);
    run("copy", shares, [&](Index share) {
      Span span = getShare(shape.k, shares, share);
      emitter.loop(span.begin, span.begin + span.size, 1, [&](Index place) {
        sorter.write(slice, place,
                     sorter.getPositions(first + step * place, 1));
      });
    });
  }

  /// Input that is in order, or strictly in reverse, leaves the workspace
  /// alone, whose first use costs more than all the rest.
  void sortShared() {
    Index shares = min(method.threads, kMostShares);
    emitter.loop(shape.slices, [&](Index number) {
      Offsets slice = sorter.locateSlice(number);
      Index descents =
          emitSharedDescents(sorter, readKeysOf(slice), shape.length, shares);
      emitter.when(
          descents == 0 || descents == shape.length - 1,
          [&] { writeUnmoved(slice, shares, descents != 0); },
          [&] {
            sortWhole(slice, shares, [&](Index first) {
              return sortInShares(slice, first, shares);
            });
          });
    });
  }

  //===--------------------------------------------------------------------===//
  // Workers
  //===--------------------------------------------------------------------===//

  /// Returns the offset of the half that then holds the pairs.
  Index sort(Index worker, Index offset, Index count) {
    SmallVector<Value> arguments{core.workspace};
    for (Index number :
         {method.pairs, worker * method.pitch * 2, method.pitch, offset, count})
      arguments.push_back(number.get(emitter));
    return emitter.index(
        func::CallOp::create(emitter, sortFunction, arguments).getResult(0));
  }

  /// A buffer that is being filled, and the key that a newcomer must beat.
  struct Buffer {
    Index offset;
    Index count;
    Lanes bar;
  };
  State wrap(const Buffer &buffer) {
    Value offset = buffer.offset.get(emitter);
    return {{Lanes(emitter, offset), Lanes(emitter, buffer.count.get(emitter)),
             buffer.bar}};
  }
  Buffer unwrap(const State &state) {
    return {emitter.index(Value(state[0][0])),
            emitter.index(Value(state[0][1])), state[0][2]};
  }

  Buffer keepFirst(const Halves &halves, Index offset) {
    return {offset, shape.k, getKey(halves.pairs.load(offset + shape.k - 1))};
  }

  /// Lets in those of a chunk of elements that beat the bar.
  State admit(Index worker, const Offsets &slice, Index first,
              std::optional<Index> valid, const State &state) {
    Buffer buffer = unwrap(state);
    Halves halves = getHalves(worker);
    Lanes keys = readKeysOf(slice)(first, kChunk, valid);
    Type word = emitter.getIntegerType(kChunk);
    Lanes beats = keys < buffer.bar.splat(kChunk);
    Lanes winners(emitter, vector::ExtractOp::create(
                               emitter,
                               vector::BitCastOp::create(
                                   emitter, VectorType::get(1, word), beats),
                               0));
    if (valid)
      winners =
          winners & Lanes::index(emitter, word, 1, powerOfTwo(*valid) - 1);

    auto append = [&] {
      Value stored = emitter.allocateOnStack(shape.keyType, kChunk);
      emitter.store(keys, stored, 0);
      Index count =
          buffer.count + toUnsignedIndex(winners.apply<math::CtPopOp>());
      emitter.loop(
          buffer.count, count, 1, {{winners}},
          [&](Index at, const State &left) {
            Lanes bits = left[0][0];
            Index lane =
                toUnsignedIndex(bits.apply<math::CountTrailingZerosOp>());
            halves.pairs.store({{emitter.load(stored, lane),
                                 sorter.getPositions(first + lane, 1)}},
                               buffer.offset + at);
            return State{{bits & (bits - bits.like(1))}};
          });
      return emitter.choose(
          count >= method.capacity,
          [&] {
            return wrap(keepFirst(halves, sort(worker, buffer.offset, count)));
          },
          [&] { return wrap({buffer.offset, count, buffer.bar}); });
    };
    return emitter.choose(Condition(emitter, winners != winners.like(0)),
                          append, [&] { return state; });
  }

  /// Leaves the first k pairs of `span` in the worker's half that it returns.
  Index selectFirst(Index worker, const Offsets &slice, Span span) {
    Halves halves = getHalves(worker);
    fill(slice, {span.begin, method.capacity}, halves.pairs);
    Index offset = sort(worker, 0, method.capacity);
    return emitter.chooseIndex(
        method.isWhole, [&] { return offset; },
        [&] {
          Index rest = (span.size - method.capacity) % kChunk;
          Index end = span.begin + span.size - rest;
          State state = emitter.loop(span.begin + method.capacity, end, kChunk,
                                     wrap(keepFirst(halves, offset)),
                                     [&](Index first, const State &previous) {
                                       return admit(worker, slice, first,
                                                    std::nullopt, previous);
                                     });
          Buffer buffer = unwrap(emitter.choose(
              rest != 0, [&] { return admit(worker, slice, end, rest, state); },
              [&] { return state; }));
          return emitter.chooseIndex(
              buffer.count == shape.k, [&] { return buffer.offset; },
              [&] { return sort(worker, buffer.offset, buffer.count); });
        });
  }

  void copyFirst(const StateArray &from, const StateArray &to) {
    emitter.loop(shape.k, [&](Index i) { to.store(from.load(i), i); });
  }

  void sortInWorkers() {
    sortFunction = defineSortFunction(
        sorter, select(method.isWhole, method.capacity, method.pitch));
    run("task", method.workers, [&](Index worker) {
      StateArray pairs = getHalves(worker).pairs;
      Span items =
          getShare(shape.slices * method.parts, method.workers, worker);
      emitter.loop(items.begin, items.begin + items.size, 1, [&](Index item) {
        Offsets slice = sorter.locateSlice(item / method.parts);
        auto sortFrom = [&](Index first) {
          fill(slice, {first, shape.length - first}, pairs);
          return pairs.from(sort(worker, 0, shape.length - first));
        };
        auto selectInPart = [&] {
          StateArray first = pairs.from(selectFirst(
              worker, slice,
              getShare(shape.length, method.parts, item % method.parts)));
          emitter.when(
              method.parts == 1,
              [&] { writePlaces(slice, {0, shape.k}, first); },
              [&] { copyFirst(first, pairs); });
        };
        emitter.when(
            isArgsort(), [&] { sortWhole(slice, 1, sortFrom); }, selectInPart);
      });
    });
    // The parts are in the order of their positions, so ties stay in order.
    emitter.when(method.parts > 1, [&] {
      run("merge", shape.slices, [&](Index slice) {
        Index worker = slice * method.parts;
        StateArray pairs = getHalves(worker).pairs;
        emitter.loop(1, method.parts, 1, [&](Index part) {
          copyFirst(getHalves(worker + part).pairs, pairs.from(part * shape.k));
        });
        Index offset = sort(worker, 0, method.parts * shape.k);
        writePlaces(sorter.locateSlice(slice), {0, shape.k},
                    pairs.from(offset));
      });
    });
  }

  Emitter &emitter;
  const Core &core;
  Sorter sorter;
  const SortShape &shape;
  SortMethod method;
  int64_t vectorBits;
  func::FuncOp sortFunction;
};
} // namespace

Index red::countSortBytes(StridedOp op, const Layout &layout, Index threads) {
  return SortMethod(op, layout, threads).pairs *
         SortShape(op, layout).getPairBytes();
}

void red::emitSortTasks(Emitter &emitter, const Core &core,
                        const CpuTarget &target) {
  SortEmitter(emitter, core, target).emit();
}
