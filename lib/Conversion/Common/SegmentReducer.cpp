#include "SegmentReducer.h"

using namespace mlir;
using namespace mlir::red;

/// So many parts merge into one of the next level.
static constexpr int64_t kPartsPerMerge = 32;
/// To start and finish a segment costs about as much as so many elements.
static constexpr int64_t kSegmentCost = 8;
/// Up to this length, a narrow segment gains more from fewer branches than it
/// loses by masking each vector.
static constexpr int64_t kLongestShortSegment = 128;
/// Sorted or gathered rows lie anywhere, so no hardware prefetcher finds them.
/// Their prefetches run so many times as far ahead as those of a stream.
static constexpr int64_t kPrefetchFactor = 2;
/// It takes so many elements to be worth a task of a CPU.
static constexpr int64_t kElementsPerTask = 32768;

SegmentPlan::SegmentPlan(const GroupShape &shape, const GroupCombiner &combiner,
                         const SegmentMethod &method, WorkspacePlan &workspace)
    : combiner(combiner), method(method),
      partLength(kStrandLength * method.strands * method.leavesPerPart),
      strips(shape, combiner, method.usesVectors && method.strands == 1),
      // No part but a first one starts in the first stretch.
      states(max(shape.length - 1, 0) / partLength * strips.count *
             strips.rowLength),
      bytes(workspace.take(states * combiner.getStateBytes())) {}

Index SegmentPlan::getPieceLength(Index level) const {
  return partLength * powerOfTwo(level * llvm::Log2_64(kPartsPerMerge));
}

Index SegmentPlan::countLevels(Index elements) const {
  return ceilDiv(bitWidth(max(elements - 1, 0) / partLength),
                 llvm::Log2_64(kPartsPerMerge));
}

namespace {
/// The work of one task on one strip. Its states are in the slots of a stack,
/// and each method leaves its answer in slot 0.
class StripReducer {
public:
  StripReducer(GroupWork &work, const SegmentPlan &plan,
               const SegmentSource &source, Index number)
      : work(work), emitter(work.emitter), shape(work.shape), plan(plan),
        combiner(plan.combiner), source(source), number(number),
        strip(work, plan.strips, number),
        rowsAhead(kPrefetchFactor * strip.countRowsAhead()),
        stack(StateArray::allocate(emitter, combiner.identity(emitter, 1),
                                   countSlots() * plan.strips.longestRow)),
        parts(StateArray::view(emitter, combiner.identity(emitter, 1),
                               plan.states,
                               work.view(plan.bytes, emitter.getI8Type()))) {}

  /// Reduces the first part of `ranks`.
  void reducePart(Span ranks) {
    Index leafLength = kStrandLength * plan.method.strands;
    Index length = min(ranks.size, plan.partLength);
    bool hasScalarStrands = plan.method.strands > 1 && !plan.method.usesVectors;
    Index strands = hasScalarStrands
                        ? ceilPowerOfTwo(max(min(length, kSegmentLanes), 1))
                        : 1;
    emitPairwise(
        emitter,
        plan.method.leavesPerPart == 1 ? 1
                                       : max(ceilDiv(length, leafLength), 1),
        strands,
        [&](Index leaf, Index strand, Index slot) {
          Index begin = ranks.begin + leaf * leafLength;
          Index end = min(begin + leafLength, ranks.begin + length);
          if (plan.strips.lanes > 1)
            return reduceRows(begin, end, slot);
          if (hasScalarStrands)
            begin = begin + reverseBits(strand) / (kSegmentLanes / strands);
          stack.store(plan.method.usesVectors ? reduceLanes(begin, end)
                                              : reduceStrand(begin, end),
                      slot);
        },
        [&](Index slot) { mergeSlots(slot); });
  }

  /// Reduces all of `ranks`, whose later parts have been stored.
  void reduceWhole(Span ranks) {
    auto reduceAny = [&] {
      reducePart(ranks);
      emitter.loop(plan.countLevels(ranks.size), [&](Index level) {
        mergeLater(ranks, plan.getPieceLength(level));
      });
    };
    if (plan.method.strands == 1 || !plan.method.usesVectors)
      return reduceAny();
    // A short segment takes less time than counting its leaves and parts would.
    emitter.when(
        ranks.size <= kLongestShortSegment,
        [&] {
          stack.store(reduceLanes(ranks.begin, ranks.begin + ranks.size,
                                  /*isShort=*/true),
                      0);
        },
        reduceAny);
  }

  /// Slot 0 has the state of the first `length` of `ranks`. This merges in the
  /// stored states of the next such pieces, up to kPartsPerMerge in all.
  void mergeLater(Span ranks, Index length) {
    emitPairwise(
        emitter, 1, min(ceilDiv(ranks.size, length), kPartsPerMerge),
        [&](Index, Index piece, Index slot) {
          emitter.when(piece != 0,
                       [&] { loadPart(ranks.begin + piece * length, slot); });
        },
        [&](Index slot) { mergeSlots(slot); });
  }

  /// Moves the state of the part that starts at `rank` onto the stack, or back.
  void loadPart(Index rank, Index slot) {
    strip.copy(locatePart(rank), getSlot(slot));
  }
  void storePart(Index rank) { strip.copy(getSlot(0), locatePart(rank)); }

  void finish(Index segment, Index count) {
    emitter.when(
        source.blocks > 1,
        [&] {
          source.store(
              {segment % source.blocks, segment / source.blocks, number}, stack,
              count);
        },
        [&] { strip.finish(stack, segment, count); });
  }

private:
  int64_t countSlots() const {
    return *max(countPairwiseSlots(plan.method.leavesPerPart,
                                   plan.method.strands),
                countPairwiseSlots(1, kPartsPerMerge))
                .getConstant();
  }

  /// Merging strands pairwise in this order is merging lanes by halves. It
  /// looks the answer up, because not every OpenCL device can run the
  /// instruction that its compiler would make of the arithmetic.
  static Index reverseBits(Index strand) {
    static_assert(kSegmentLanes == 16, "each answer is one hexadecimal digit");
    constexpr auto kAnswers = static_cast<int64_t>(0xf7b3'd591'e6a2'c480);
    return kAnswers / powerOfTwo(4 * strand) % kSegmentLanes;
  }

  StateArray getSlot(Index slot) const {
    return stack.from(slot * plan.strips.longestRow);
  }
  StateArray locatePart(Index rank) const {
    return parts.from(
        ((rank / plan.partLength - 1) * plan.strips.count + number) *
        plan.strips.rowLength);
  }

  void mergeSlots(Index slot) {
    strip.merge(getSlot(slot), getSlot(slot + 1), getSlot(slot));
  }

  Index findPlace(Index rank) {
    return source.sort ? source.sort->loadPlace(work, rank) : rank;
  }

  /// One strand of one column. Loads past its end repeat the first of their
  /// trip, which needs no branch.
  State reduceStrand(Index begin, Index end) {
    int64_t step = plan.method.strands;
    int64_t atOnce = work.workers.countElementsAtOnce();
    return emitter.loop(
        begin, end, step * atOnce, combiner.identity(emitter, 1),
        [&](Index first, State state) {
          SmallVector<std::tuple<Condition, Index, Lanes>> loads;
          for (int64_t i = 0; i < atOnce; ++i) {
            Condition exists = i == 0 || first + i * step < end;
            Index place = findPlace(select(exists, first + i * step, first));
            loads.emplace_back(
                exists, place,
                work.operands.read({strip.locateRow(place)}).values[0]);
          }
          for (auto &[exists, place, term] : loads)
            state =
                selectState(exists, combiner.take(state, term, place), state);
          return state;
        });
  }

  /// One strand of each column of the strip.
  void reduceRows(Index begin, Index end, Index slot) {
    StateArray states = getSlot(slot);
    strip.clear(states);
    auto take = [&](Index from, Index to, int64_t atOnce) {
      emitter.loop(from, to, atOnce, [&](Index first) {
        SmallVector<ColumnStrip::Row> rows;
        for (int64_t i = 0; i < atOnce; ++i) {
          Index place = findPlace(first + i);
          Index later = first + i + max(rowsAhead, atOnce);
          rows.push_back({place, findPlace(min(later, shape.length - 1))});
        }
        strip.takeRows(states, rows);
      });
    };
    int64_t atOnce = strip.countRowsAtOnce();
    Index rest = atOnce == 1 ? begin : end - (end - begin) % atOnce;
    if (atOnce > 1)
      take(begin, rest, atOnce);
    take(rest, end, 1);
  }

  /// All the strands of a leaf of one column, each in a lane. If the leaf
  /// `isShort`, all its vectors are masked.
  State reduceLanes(Index begin, Index end, bool isShort = false) {
    State none = combiner.identity(emitter, kSegmentLanes);
    auto step = [&](Index place, const State &earlier,
                    std::optional<Index> valid) {
      ArrayRef<Index> strides = shape.along.strides;
      Index later = place + work.getPrefetchDistance();
      work.prefetch({strip.locateRow(later), strides, kSegmentLanes});
      Access access{strip.locateRow(place), strides, kSegmentLanes, valid};
      access.testsStrides = true;
      Terms terms = work.operands.read(access);
      State next =
          combiner.take(earlier, terms.values[0], place, /*runAlongAxis=*/true);
      if (!terms.mask)
        return next;
      return zipFields(next, earlier, [&](Lanes field, Lanes old) {
        return select(terms.mask, field, old);
      });
    };
    Index rest = isShort ? begin : end - (end - begin) % kSegmentLanes;
    State state = none;
    if (!isShort)
      state = emitter.loop(begin, rest, kSegmentLanes, state,
                           [&](Index place, const State &earlier) {
                             return step(place, earlier, std::nullopt);
                           });
    // A CPU cannot predict how many trips this loop makes. So cheap steps come
    // two to a trip, unless most segments need only one.
    Condition takesTwo = isShort && combiner.isCheap() &&
                         shape.length >= shape.size * (kSegmentLanes * 3 / 4);
    auto stepMasked = [&](Index place, const State &earlier) {
      return step(min(place, end - 1), earlier,
                  min(end - place, kSegmentLanes));
    };
    state = emitter.loop(
        rest, end, select(takesTwo, 2, 1) * kSegmentLanes, state,
        [&](Index place, const State &earlier) {
          State next = stepMasked(place, earlier);
          return emitter.choose(
              takesTwo, [&] { return stepMasked(place + kSegmentLanes, next); },
              [&] { return next; });
        });
    for (int64_t half = kSegmentLanes / 2; half > 0; half /= 2) {
      auto getHalf = [&](int64_t from) {
        return mapFields(state,
                         [&](Lanes field) { return field.slice(from, half); });
      };
      State lower = getHalf(0);
      state = combiner.merge(lower, getHalf(half));
    }
    return state;
  }

  GroupWork &work;
  Emitter &emitter;
  const GroupShape &shape;
  const SegmentPlan &plan;
  const GroupCombiner &combiner;
  const SegmentSource &source;
  Index number;
  ColumnStrip strip;
  Index rowsAhead;
  StateArray stack;
  StateArray parts;
};

/// Emits the steps "parts", "merges" and "groups" that SegmentReducer.h lists.
struct SegmentSteps {
  Index countSegments() const { return work.shape.size * source.blocks; }

  /// Offsets are clamped, since nobody has checked those in a device's memory.
  Span getRanks(Index segment) const {
    if (source.sort) {
      Index begin = source.sort->loadStart(work, segment);
      return {begin, source.sort->loadStart(work, segment + 1) - begin};
    }
    auto [begin, end] = work.readOffsets(segment);
    begin = min(max(begin, 0), work.shape.length);
    return {begin, min(max(end, begin), work.shape.length) - begin};
  }

  /// Cuts each segment into pieces of `length`, and runs `body` on each but the
  /// first. It gets the ranks from there to the end of the segment.
  void forEachLaterPiece(StringRef role, Index length,
                         function_ref<void(StripReducer &, Span)> body) const {
    Emitter &emitter = work.emitter;
    Index stretches = max(work.shape.length - 1, 0) / length;
    work.workers.forEach(
        role, stretches * plan.strips.count,
        ceilDiv(kElementsPerTask, plan.partLength * plan.strips.rowLength),
        [&](Index task) {
          Index from = (task / plan.strips.count + 1) * length;
          Span ranks = getRanks(
              emitter.findFirst(0, countSegments() - 1, [&](Index segment) {
                Span each = getRanks(segment);
                return each.begin + each.size > from;
              }));
          Index skipped = roundUp(max(from - ranks.begin, 0), length);
          emitter.when(skipped != 0 && skipped < ranks.size, [&] {
            StripReducer strip(work, plan, source, task % plan.strips.count);
            body(strip, {ranks.begin + skipped, ranks.size - skipped});
          });
        });
  }

  /// The segments of one of so many `tasks`, which share the cost evenly.
  Span findSegments(Index task, Index tasks) const {
    Index each = ceilDiv(countCost(), tasks);
    auto findFrom = [&](Index cost) {
      return work.emitter.findFirst(0, countSegments(), [&](Index segment) {
        return getRanks(segment).begin + segment * kSegmentCost >= cost;
      });
    };
    Index begin = findFrom(task * each);
    return {begin, findFrom((task + 1) * each) - begin};
  }
  Index countCost() const {
    return work.shape.length + countSegments() * kSegmentCost;
  }

  void finishSegments() const {
    Emitter &emitter = work.emitter;
    Index tasks = countSegments();
    Index perTask = 1;
    if (plan.method.tasks) {
      Index cost = countCost() * plan.strips.rowLength;
      tasks = min(ceilDiv(*plan.method.tasks, plan.strips.count),
                  ceilDiv(cost, kElementsPerTask));
      perTask = ceilDiv(kElementsPerTask, cost);
    }
    work.workers.forEach(
        "groups", tasks * plan.strips.count, perTask, [&](Index task) {
          StripReducer strip(work, plan, source, task % plan.strips.count);
          Span own = plan.method.tasks
                         ? findSegments(task / plan.strips.count, tasks)
                         : Span{task / plan.strips.count, 1};
          emitter.loop(own.size, [&](Index i) {
            Span ranks = getRanks(own.begin + i);
            strip.reduceWhole(ranks);
            strip.finish(own.begin + i, ranks.size);
          });
        });
  }

  void emit() const {
    forEachLaterPiece("parts", plan.partLength,
                      [&](StripReducer &strip, Span ranks) {
                        strip.reducePart(ranks);
                        strip.storePart(ranks.begin);
                      });
    work.emitter.loop(
        plan.countLevels(work.shape.length) - 1, [&](Index level) {
          forEachLaterPiece("merges", plan.getPieceLength(level + 1),
                            [&](StripReducer &strip, Span ranks) {
                              strip.loadPart(ranks.begin, 0);
                              strip.mergeLater(ranks,
                                               plan.getPieceLength(level));
                              strip.storePart(ranks.begin);
                            });
        });
    finishSegments();
  }

  GroupWork &work;
  const SegmentPlan &plan;
  const SegmentSource &source;
};
} // namespace

void red::reduceSegments(GroupWork &work, const SegmentPlan &plan,
                         const SegmentSource &source) {
  work.emitter.when(work.shape.size != 0,
                    [&] { SegmentSteps{work, plan, source}.emit(); });
}

void red::checkOffsets(GroupWork &work) {
  if (work.workers.reportsKeys())
    work.workers.forEach("check", work.shape.size, kElementsPerTask,
                         [&](Index group) {
                           auto [begin, end] = work.readOffsets(group);
                           work.noteWrongKey(begin < 0 || end < begin ||
                                             end > work.shape.length);
                         });
}
