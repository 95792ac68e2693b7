#include "ScanStrips.h"

#include "Conversion/Common/Buffers.h"
#include "Shuffles.h"
#include "Streaming.h"
#include "red/Schedule/Common/Schedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

/// So many packets of a slice are added up in one tree of shuffles.
static constexpr int64_t kPacketsAtOnce = 4;

/// The merges of a packet wait for one another, so a step takes as many packets
/// as fill four vectors.
static int64_t countStepAlong(const Core &core, const Scanner &scanner) {
  int64_t lanes = 4 * core.op.getCpuSchedule().getVectorBits() /
                  scanner.combiner.getCarryTypes()[0].getIntOrFloatBitWidth();
  return std::clamp(lanes, kScanPacket, kPacketsAtOnce * kScanPacket);
}

StripScanner::StripScanner(Scanner &scanner, const Core &core,
                           const ScanGrid &grid)
    : scanner(scanner), emitter(scanner.emitter), core(core), grid(grid),
      prefetcher(emitter, scanner.operands, kStreams * kPrefetchBytes),
      stepAlong(countStepAlong(core, scanner)),
      streamedBytes(std::min(kStreamedPieceBytes,
                             core.op.getCpuSchedule().getVectorBits() / 8)) {
  isStreamed = canStream();
}

Index StripScanner::countSlots(Index width) const {
  return select(grid.isAcross, roundUp(width, kScannedColumns), width);
}

Condition StripScanner::canStream() const {
  size_t output = core.op.getInputs().size();
  int64_t bytes = scanner.operands.getBits(output) / 8;
  if (core.op.getOutputs().size() != 1 || kScanPacket * bytes < streamedBytes)
    return false;
  const Layout &layout = core.layout;
  const Group &across = layout.kept.back();
  Index length = layout.reduced.back().extent;
  auto isAligned = [&](Index offset) {
    return offset * bytes % streamedBytes == 0;
  };
  Index first = getAddress(emitter, core.operands[output]) / bytes +
                scanner.locateResults({scanner.locateSlice(0)}).offsets[output];
  Condition holds =
      countPoints(layout.kept) * length >= kStreamedBytes / bytes &&
      isAligned(first + select(!grid.isAcross && scanner.isReverse, 1, 0));
  for (const Group &group : ArrayRef(layout.kept).drop_back())
    holds = holds && (group.extent == 1 || isAligned(group.strides[output]));
  // Where a line gets both sorts of store, it must come back from memory.
  int64_t longEnough = kFewestStreamedLines * kCacheLineBytes / bytes;
  Condition suitsRows =
      scansRows(core.op, layout) &&
      (across.extent == 1 || isAligned(across.strides[output])) &&
      (length >= longEnough || scanner.length % stepAlong == 0 ||
       scanner.length.is(kScanPacket));
  Condition suitsColumns =
      grid.isAcross && across.strides[output] == 1 &&
      isAligned(across.extent) && isAligned(scanner.along[output]) &&
      (grid.width >= longEnough || across.extent % kScannedColumns == 0);
  return holds && (suitsRows || suitsColumns);
}

void StripScanner::prefetch(const Access &access, Index positionsAhead) const {
  prefetcher.fetch({advance(access.offsets, scanner.along, positionsAhead),
                    access.strides, access.lanes});
}

void StripScanner::store(size_t output, Access access, Lanes value) {
  Operands &operands = scanner.operands;
  if (access.valid || access.lanes == 1)
    return operands.store(output, access, value);
  Offsets strides(access.strides);
  Index &offset = access.offsets[output];
  if (strides[output].is(-1)) {
    value = reverseLanes(value);
    offset = offset - (access.lanes - 1);
    strides[output] = 1;
    access.strides = strides;
  }
  auto storePieces = [&](int64_t lanes, bool areStreamed) {
    for (int64_t lane = 0; lane < access.lanes; lane += lanes) {
      Access piece{Offsets(output + 1, offset + strides[output] * lane),
                   strides, lanes};
      piece.isStreamed = areStreamed;
      operands.store(output, piece, value.slice(lane, lanes));
    }
  };
  emitter.when(
      isStreamed && access.lanes >= kScanPacket,
      [&] { storePieces(streamedBytes * 8 / operands.getBits(output), true); },
      [&] {
        emitter.when(
            strides[output] == 1, [&] { storePieces(access.lanes, false); },
            [&] { storePieces(1, false); });
      });
}

void StripScanner::write(const Access &access, const State &carry) {
  Access place = scanner.locateResults(access);
  for (auto [number, value] : llvm::enumerate(
           scanner.operands.runEpilogue(place, scanner.combiner.finish(carry))))
    store(scanner.operands.getNumInputs() + number, place, value);
}

/// Runs `body` on each leaf of each slice of `part`. The slices take turns, so
/// that neighbouring columns find their lines in the cache.
static void forEachLeaf(
    Emitter &emitter, const Layout &layout, const ScanPart &part,
    function_ref<void(const Offsets &first, Index slot, Span elements)> body) {
  Index end = part.elements.begin + part.elements.size;
  emitter.loop(part.elements.begin, end, kScanLeaf, [&](Index begin) {
    emitter.loop(part.width, [&](Index slot) {
      body(advance(part.first, layout.kept.back().strides, slot), slot,
           {begin, min(end - begin, kScanLeaf)});
    });
  });
}

void StripScanner::scan(const ScanPart &part,
                        function_ref<StateArray()> getCarries) {
  auto scanAlong = [&] {
    StateArray carries =
        StateArray::allocate(emitter, scanner.getEmptyCarry(), kScannedColumns);
    emitter.loop(part.width, [&](Index slot) {
      emitter.when(
          part.elements.begin == 0,
          [&] {
            scanner.writeStart(
                {advance(part.first, core.layout.kept.back().strides, slot)});
            carries.store(scanner.getEmptyCarry(), slot);
          },
          [&] { carries.store(getCarries().load(slot), slot); });
    });
    forEachLeaf(emitter, core.layout, part,
                [&](const Offsets &first, Index slot, Span elements) {
                  carries.store(scanLeaf(first, elements, carries.load(slot),
                                         part.hasNextRows && !isStreamed),
                                slot);
                });
  };
  emitter.when(grid.isAcross, [&] { scanAcross(part, getCarries); }, scanAlong);
}

void StripScanner::addUp(const ScanPart &part, const StateArray &totals,
                         Index pitch) {
  auto addUpAlong = [&] {
    forEachLeaf(
        emitter, core.layout, part,
        [&](const Offsets &first, Index slot, Span elements) {
          Index leaf = (elements.begin - part.elements.begin) / kScanLeaf;
          totals.store(addUpLeaf(first, elements.begin), leaf * pitch + slot);
        });
  };
  emitter.when(
      grid.isAcross, [&] { addUpAcross(part, totals, pitch); }, addUpAlong);
}

//===----------------------------------------------------------------------===//
// Along a slice
//===----------------------------------------------------------------------===//

Access StripScanner::accessAlong(const Offsets &first, Index position,
                                 int64_t lanes) const {
  Access access{advance(first, scanner.along, position), scanner.along, lanes};
  access.testsStrides = true;
  return access;
}

static State sliceLanes(const State &states, int64_t first, int64_t count) {
  return mapFields(states,
                   [&](Lanes field) { return field.slice(first, count); });
}

State StripScanner::scanWithinPackets(State states) const {
  int64_t lanes = states[0][0].size();
  for (int64_t distance = 1; distance < std::min(lanes, kScanPacket);
       distance *= 2) {
    State partners = mapFields(states, [&](Lanes field) {
      return field.shuffle(field, lanes, [&](int64_t lane) {
        return findScanPartner(lane | distance, distance);
      });
    });
    states = zipFields(states, scanner.combiner.merge(partners, states),
                       [&](Lanes old, Lanes merged) {
                         return old.shuffle(merged, lanes, [&](int64_t lane) {
                           return lane & distance ? lanes + lane : lane;
                         });
                       });
  }
  return states;
}

/// Writes the results of the packets at `position`, and gives the prefix of
/// their run after them.
State StripScanner::scanPackets(const Access &access, Index position,
                                const Prefixes &prefixes) {
  State own = scanWithinPackets(scanner.read(access));
  int64_t lanes = std::min(access.lanes, kScanPacket);
  State ofRun = prefixes.ofRun;
  SmallVector<State> packets;
  for (int64_t first = 0; first < access.lanes; first += lanes) {
    auto followRun = [&](const State &state) {
      return scanner.follow(first > 0 || position % kScanRun != 0, ofRun,
                            state);
    };
    packets.push_back(followRun(sliceLanes(own, first, lanes)));
    // Taken from the packet, it would make the next wait for two shuffles.
    ofRun = followRun(sliceLanes(own, first + lanes - 1, 1));
  }
  State inLeaf = scanner.follow(position % kScanLeaf >= kScanRun,
                                prefixes.ofLeaf, concatenate(packets));
  write(access,
        scanner.followCarry(
            position >= kScanLeaf, [&] { return prefixes.carry; }, inLeaf));
  return ofRun;
}

/// Gives the carry after the leaf, if that is whole.
State StripScanner::scanLeaf(const Offsets &first, Span elements,
                             const State &carry, Condition maySpill) {
  // Where threads share a strip, each fetches the part that it adds up next.
  Index ahead = select(grid.isShared, core.threads * grid.partLength,
                       prefetcher.getDistance());
  State none = scanner.getEmptyState();
  // A slice that is known to be short has one vector, and no loop. Its spare
  // lanes are fewer than a packet, which is as far as `maySpill` allows.
  int64_t known = scanner.length.getConstant().value_or(kScanLeaf);
  if (known <= kLongestOneStepScan) {
    Access access = accessAlong(
        first, 0,
        static_cast<int64_t>(llvm::PowerOf2Ceil(std::max<int64_t>(known, 1))));
    if (known != access.lanes)
      access.valid = known;
    access.maySpill = maySpill;
    scanPackets(access, 0, {none, none, carry});
    return carry;
  }

  Index end = elements.begin + elements.size;
  auto scanRun = [&](Index begin, const State &ofLeaf) {
    Index runEnd = min(begin + kScanRun, end);
    Index stepsEnd = runEnd - runEnd % stepAlong;
    State ofRun = emitter.loop(
        begin, stepsEnd, stepAlong, none, [&](Index at, const State &before) {
          Access access = accessAlong(first, at, stepAlong);
          prefetch(access, ahead);
          return scanPackets(access, at, {before, ofLeaf, carry});
        });
    ofRun =
        emitter.loop(stepsEnd, runEnd, kScanPacket, ofRun,
                     [&](Index at, const State &before) {
                       Access access = accessAlong(first, at, kScanPacket);
                       access.valid = min(runEnd - at, kScanPacket);
                       access.maySpill = maySpill;
                       return scanPackets(access, at, {before, ofLeaf, carry});
                     });
    return scanner.follow(begin % kScanLeaf != 0, ofLeaf, ofRun);
  };
  State total = emitter.loop(elements.begin, end, kScanRun, none, scanRun);
  return scanner.followCarry(elements.begin != 0, [&] { return carry; }, total);
}

State StripScanner::addUpLeaf(const Offsets &first, Index begin) {
  constexpr int64_t kStep = kPacketsAtOnce * kScanPacket;
  const ScanCombiner &combiner = scanner.combiner;
  State none = scanner.getEmptyState();
  auto addUpRun = [&](Index run) {
    return emitter.loop(0, kScanRun, kStep, none, [&](Index at, State prefix) {
      SmallVector<State> packets;
      for (int64_t done = 0; done < kStep; done += kScanPacket)
        packets.push_back(
            scanner.read(accessAlong(first, run + at + done, kScanPacket)));
      // The last state of Sklansky's network is that of a pairwise tree.
      State sums =
          mergeLanesOfEach(packets, [&](const State &a, const State &b) {
            return combiner.merge(a, b);
          });
      for (int64_t i = 0; i < kPacketsAtOnce; ++i)
        prefix =
            scanner.follow(i > 0 || at != 0, prefix, sliceLanes(sums, i, 1));
      return prefix;
    });
  };
  return emitter.loop(
      0, kScanLeaf, kScanRun, none, [&](Index at, const State &prefix) {
        return scanner.follow(at != 0, prefix, addUpRun(begin + at));
      });
}

//===----------------------------------------------------------------------===//
// Across columns
//===----------------------------------------------------------------------===//

void StripScanner::forEachVector(
    const ScanPart &part, Index position,
    function_ref<void(const Access &, Index)> step) const {
  ArrayRef<Index> across = core.layout.kept.back().strides;
  Offsets row = advance(part.first, scanner.along, position);
  emitter.loop(0, part.width, kScannedColumns, [&](Index slot) {
    Access access{advance(row, across, min(slot, part.width - kScannedColumns)),
                  across, kScannedColumns};
    access.testsStrides = true;
    step(access, slot);
  });
}

void StripScanner::scanAcross(const ScanPart &part,
                              function_ref<StateArray()> getCarries) {
  PrefixStacks stacks(scanner, grid.mostSlots);
  Index begin = part.elements.begin;
  emitter.when(
      begin == 0,
      [&] {
        if (scanner.isExclusive)
          forEachVector(part, 0, [&](const Access &access, Index) {
            scanner.writeStart(access);
          });
      },
      [&] {
        StateArray carries = getCarries();
        emitter.loop(countSlots(part.width), [&](Index slot) {
          stacks.carries.store(carries.load(slot), slot);
        });
      });
  Index rowsAhead = ceilDiv(prefetcher.getDistance(), part.width);
  emitter.loop(begin, begin + part.elements.size, 1, [&](Index position) {
    PrefixStacks::Move move = stacks.plan(position);
    forEachVector(part, position, [&](const Access &access, Index slot) {
      prefetch(access, rowsAhead);
      write(access, stacks.scan(move, slot, scanner.read(access)));
    });
  });
}

void StripScanner::addUpAcross(const ScanPart &part, const StateArray &totals,
                               Index pitch) {
  PrefixStacks stacks(scanner, grid.mostSlots);
  emitter.loop(part.elements.size, [&](Index position) {
    PrefixStacks::Move move = stacks.plan(position);
    forEachVector(part, part.elements.begin + position,
                  [&](const Access &access, Index slot) {
                    State top = stacks.push(move, slot, scanner.read(access));
                    emitter.when(move.endsLeaf, [&] {
                      totals.store(top, position / kScanLeaf * pitch + slot);
                    });
                  });
  });
}
