// Scans on a GPU. A thread holds one packet in its registers, and a block holds
// a *tile*: the same packets of a few neighbouring slices. The threads find
// their prefixes through shared memory. Mostly a block works through whole
// slices, a tile at a time.
//
// Where that gives too few blocks, each takes one leaf, and needs the carry
// before it. Rows on NVIDIA GPUs get that by mail, within the one launch. For
// the others, one launch first finds the states of the leaves, and a second
// makes carries of them.
//
// A thread adds floats plainly, which takes a seventh of the instructions that
// guarding against overflow does. Only if that gives a total that is not finite
// does it read its packet again, and add with the guards.

#include "Conversion/Common/Scan.h"
#include "Kernels.h"
#include "Mail.h"
#include "red/Combiner/Scaling.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kPacketsInRun = kScanRun / kScanPacket;
static constexpr int64_t kPacketsInLeaf = kScanLeaf / kScanPacket;
/// With fewer blocks than this, long slices are cut into leaves. It is about
/// what a large GPU runs at once.
static constexpr int64_t kFewestBlocks = 256;
/// A *chain* is so many leaves of a row. Each block of a chain reads the mail
/// of those before it, and the last sends the carry on to the next chain.
/// Longer chains would wait for mail less often, but merge more in each block.
static constexpr int64_t kChainLeaves = 128;
/// A packet of larger states would spill if its thread's registers were
/// limited.
static constexpr int64_t kMostLimitedBytes = 12;

namespace {
struct GpuScanGrid {
  GpuScanGrid(StridedOp op, const Layout &layout)
      : isAlongRows(scansRows(op, layout)), slices(countPoints(layout.kept)),
        leaves(ceilDiv(layout.reduced.back().extent, kScanLeaf)) {
    GpuTarget target = GpuTarget::of(op);
    ScanCombiner combiner(op, target.instructions);
    carryBytes = combiner.getCarryBytes();
    boxes = 1 + 2 * slices * leaves * countBoxes(combiner.getCarryTypes());
    // A state for each thread, and fewer than that for the runs and the chain.
    threads = std::min<int64_t>(
        {kPacketsInLeaf, target.blockThreads,
         std::max<int64_t>(
             llvm::bit_floor<uint64_t>(target.sharedBytes * 5 / 8 / carryBytes),
             kWarpLanes)});
    Index packets =
        ceilPowerOfTwo(ceilDiv(layout.reduced.back().extent, kScanPacket));
    Index ofColumns =
        max(threads / ceilPowerOfTwo(layout.kept.back().extent), kPacketsInRun);
    deep = min(packets, select(isAlongRows, threads, ofColumns));
    wide = threads / deep;
    strips = ceilDiv(slices, wide);
    isCut = strips < kFewestBlocks && leaves > 1;
    isChained = isCut && isAlongRows && target.hasDeviceFence &&
                threads == kPacketsInLeaf;
  }

  Condition isAlongRows;
  Index slices;
  Index leaves;
  int64_t carryBytes;
  /// The mail has the count of tickets, and then two messages for each leaf:
  /// its state, and the carry after it.
  Index boxes;
  int64_t threads;
  /// The packets of each slice in a tile, and its slices: both powers of two.
  Index deep;
  Index wide;
  Index strips;
  Condition isCut = false;
  Condition isChained = false;
};

/// Where a thread stands, in its block and in the scan.
struct ScanThread {
  Index thread;
  /// The thread's packet and slice within the tile, and the distance to the
  /// thread of the next packet.
  Index packet;
  Index inStrip;
  Index toNextPacket;
  /// A spare thread has the last slice, but does not `exist`.
  Index slice;
  Condition exists;
  Offsets first;
  /// The block's leaf, if slices are cut, and the elements that it scans.
  Index leaf;
  Span elements;
};

/// The states that a thread has found in one tile.
struct ScannedTile {
  /// For each element, the plain state of its packet up to there.
  SmallVector<State> elements;
  /// The prefixes of the thread's run and leaf, where those exist.
  State ofRun;
  State ofLeaf;
  /// The state of the leaf up to the end of the tile.
  State total;
};

class ScanLauncher {
public:
  ScanLauncher(Emitter &emitter, Launcher &launcher, const Core &core)
      : emitter(emitter), launcher(launcher), core(core),
        scanner(emitter, core, launcher.getTarget().instructions),
        plain(emitter, core, launcher.getTarget().instructions,
              scanner.combiner.hasPlainForm() ? RangeMode::Plain
                                              : RangeMode::Unbounded),
        grid(core.op, core.layout),
        blocks(grid.strips * select(grid.isCut, grid.leaves, 1)) {}

  void launch() {
    emitter.when(grid.isChained, [&] { clearMail(); });
    emitter.when(grid.isCut && !grid.isChained, [&] { findCarries(); });
    int64_t width = std::min(getWidestAccess(core.op), kScanPacket);
    emitter.when(
        allowsWidth(width), [&] { launchScan(width); }, [&] { launchScan(1); });
  }

private:
  /// Whether each `width` elements of a packet are one aligned access. The
  /// results of an exclusive scan lie one place off.
  Condition allowsWidth(int64_t width) const {
    if (scanner.isExclusive || grid.isAlongRows.isFalse())
      return false;
    Layout points{core.layout.offsets, core.layout.kept, {Group()}};
    points.kept.push_back({scanner.length, getStridesInMemory()});
    return grid.isAlongRows &&
           allowsWideAccess(emitter, points,
                            llvm::to_vector_of<Value>(core.operands),
                            core.op.getInputs().size(), width);
  }

  Offsets getStridesInMemory() const {
    Offsets strides = core.layout.reduced.back().strides;
    strides.append(core.layout.reduced.back().outputStrides);
    return strides;
  }

  ScanThread placeThread(Index block, Index thread) const {
    Index packet =
        select(grid.isAlongRows, thread % grid.deep, thread / grid.wide);
    Index inStrip =
        select(grid.isAlongRows, thread / grid.deep, thread % grid.wide);
    Index wanted = block % grid.strips * grid.wide + inStrip;
    Index slice = min(wanted, grid.slices - 1);
    Index leaf = select(grid.isCut, block / grid.strips, 0);
    Index left = scanner.length - leaf * kScanLeaf;
    return {thread,
            packet,
            inStrip,
            select(grid.isAlongRows, 1, grid.wide),
            slice,
            wanted < grid.slices,
            scanner.locateSlice(slice),
            leaf,
            {leaf * kScanLeaf, select(grid.isCut, min(left, kScanLeaf), left)}};
  }

  /// The access to `width` elements from `position` on. Its lanes are in the
  /// order of memory, so those of a reverse scan run backward.
  Access locateElements(const ScanThread &own, Index position, int64_t width,
                        ArrayRef<Index> strides) const {
    Index lowest = position + (scanner.isReverse ? width - 1 : 0);
    return createWideAccess(advance(own.first, scanner.along, lowest), strides,
                            width);
  }

  int64_t findLane(int64_t element, int64_t width) const {
    return scanner.isReverse ? width - 1 - element : element;
  }

  /// Beyond the end of the slice it reads the last elements again, which needs
  /// no branch. Their states reach no result.
  SmallVector<State> scanPacket(Scanner &by, const ScanThread &own,
                                Index position, int64_t width) {
    Offsets strides = getStridesInMemory();
    SmallVector<State> states;
    for (int64_t first = 0; first < kScanPacket; first += width) {
      Terms terms = by.operands.read(locateElements(
          own, min(position + first, scanner.length - width), width, strides));
      for (int64_t i = 0; i < width; ++i)
        states.push_back(by.combiner.lift(
            llvm::map_to_vector<4>(terms.values, [&](Lanes term) {
              return term.extract(findLane(i, width));
            })));
    }
    for (int64_t distance = 1; distance < kScanPacket; distance *= 2)
      for (int64_t i = 0; i < kScanPacket; ++i)
        if (i & distance)
          states[i] = by.combiner.merge(states[findScanPartner(i, distance)],
                                        states[i]);
    return states;
  }

  /// `states` if all their totals are finite, and otherwise `addWithGuards()`.
  State keepIfFinite(const State &states, function_ref<State()> addWithGuards) {
    if (!scanner.combiner.hasPlainForm())
      return states;
    Condition areFinite = true;
    for (const Fields &each : states)
      areFinite = areFinite && Condition(emitter, isFinite(each.front()));
    return emitter.choose(areFinite, [&] { return states; }, addWithGuards);
  }

  StateArray allocateShared(const State &model, int64_t size) const {
    return StateArray::allocate(emitter, model, [&](Type element) {
      return launcher.allocateShared(element, size);
    });
  }

  /// Scans the tile that starts at `position`. `before` is the state of the
  /// earlier tiles of its leaf, if there are any.
  ScannedTile scanTile(const ScanThread &own, Index position,
                       const State &before, int64_t width) {
    State none = scanner.getEmptyState();
    Index start = position + own.packet * kScanPacket;
    SmallVector<State> elements = scanPacket(plain, own, start, width);
    State ofPacket =
        keepIfFinite(scanner.combiner.fromPlain(elements.back()), [&] {
          return scanPacket(scanner, own, start, width).back();
        });
    StateArray packets = allocateShared(none, grid.threads);
    packets.store(ofPacket, own.thread);
    gpu::BarrierOp::create(emitter);

    Index inRun = own.packet % kPacketsInRun;
    StateArray ownRun = packets.from(own.thread - inRun * own.toNextPacket);
    State ofRun = emitter.loop(
        1, inRun, 1, ownRun.load(0), [&](Index packet, const State &prefix) {
          return scanner.combiner.merge(prefix,
                                        ownRun.load(packet * own.toNextPacket));
        });
    StateArray runs =
        allocateShared(none, grid.threads / kPacketsInRun).from(own.inStrip);
    Index run = own.packet / kPacketsInRun;
    emitter.when(inRun == kPacketsInRun - 1, [&] {
      runs.store(scanner.combiner.merge(ofRun, ofPacket), run * grid.wide);
    });
    gpu::BarrierOp::create(emitter);

    State found = emitter.loop(
        0, grid.deep / kPacketsInRun, 1, {before[0], before[0]},
        [&](Index number, const State &earlier) {
          State total =
              scanner.follow(position % kScanLeaf + number != 0, {earlier[1]},
                             runs.load(number * grid.wide));
          return State{selectState(number < run, total, {earlier[0]})[0],
                       total[0]};
        });
    return {elements, ofRun, {found[0]}, {found[1]}};
  }

  /// The carry up to each of the `elements` of the packet at `position`.
  State followPrefixes(const Scanner &by, Index position,
                       ArrayRef<State> elements, const State &ofRun,
                       const State &ofLeaf, const State &carry) {
    // Each branch is around all the elements, as one list of states.
    auto followIf = [&](Condition exists, const State &all,
                        function_ref<State(Condition, const State &)> follow) {
      auto followAll = [&](bool isTaken) {
        return llvm::map_to_vector<1>(all, [&](const Fields &each) {
          return follow(isTaken, {each})[0];
        });
      };
      return emitter.choose(
          exists, [&] { return followAll(true); },
          [&] { return followAll(false); });
    };
    State all = joinLists(elements);
    all = followIf(position % kScanRun != 0, all,
                   [&](Condition exists, const State &each) {
                     return by.follow(exists, ofRun, each);
                   });
    all = followIf(position % kScanLeaf >= kScanRun, all,
                   [&](Condition exists, const State &each) {
                     return by.follow(exists, ofLeaf, each);
                   });
    return followIf(
        position >= kScanLeaf, all, [&](Condition exists, const State &each) {
          return by.followCarry(exists, [&] { return carry; }, each);
        });
  }

  /// Writes the results of a thread's packet, which starts at `position`.
  void writePacket(const ScanThread &own, Index position,
                   const ScannedTile &tile, const State &carry, int64_t width) {
    const ScanCombiner &combiner = scanner.combiner;
    State all = keepIfFinite(
        followPrefixes(plain, position, tile.elements,
                       combiner.toPlain(tile.ofRun),
                       combiner.toPlain(tile.ofLeaf), combiner.toPlain(carry)),
        [&] {
          return combiner.toPlain(followPrefixes(
              scanner, position, scanPacket(scanner, own, position, width),
              tile.ofRun, tile.ofLeaf, carry));
        });

    Offsets strides = getStridesInMemory();
    for (int64_t first = 0; first < kScanPacket; first += width)
      emitter.when(own.exists && position + first < scanner.length, [&] {
        SmallVector<Fields> results;
        for (int64_t lane = 0; lane < width; ++lane)
          results.push_back(
              plain.combiner.finish({all[first + findLane(lane, width)]}));
        scanner.operands.write(scanner.locateResults(locateElements(
                                   own, position + first, width, strides)),
                               packLanes(emitter, results));
      });
  }

  /// Runs `body` on the position of each tile of the block, and on what the
  /// call before has given.
  State forEachTile(const ScanThread &own, const State &start,
                    function_ref<State(Index, const State &)> body) {
    return emitter.loop(own.elements.begin,
                        own.elements.begin + own.elements.size,
                        grid.deep * kScanPacket, start, body);
  }

  void launchScan(int64_t width) {
    launcher.launch(
        ("x" + Twine(width)).str(), blocks, grid.threads,
        [&](Index block, Index thread) {
          if (grid.carryBytes <= kMostLimitedBytes)
            launcher.limitRegisters(launcher.hasNarrowIndices()
                                        ? kRegistersOf768Threads
                                        : kRegistersOf512Threads);
          ScanThread own = placeThread(emitter.chooseIndex(
                                           grid.isChained,
                                           [&] { return drawTicket(thread); },
                                           [&] { return block; }),
                                       thread);
          emitter.when(own.exists && own.leaf == 0 && own.packet == 0,
                       [&] { scanner.writeStart({own.first}); });
          State first = emitter.choose(
              own.leaf != 0 && !grid.isChained,
              [&] {
                return viewCarries().load(locateLeaf(own.slice, own.leaf));
              },
              [&] { return scanner.getEmptyCarry(); });
          forEachTile(own, {scanner.getEmptyState()[0], first[0]},
                      [&](Index position, const State &before) {
                        return writeTile(own, position, {before[0]},
                                         {before[1]}, width);
                      });
        });
  }

  /// Gives the state of the leaf so far and the carry, for the next tile.
  State writeTile(const ScanThread &own, Index position, const State &ofLeaf,
                  const State &given, int64_t width) {
    ScannedTile tile = scanTile(own, position, ofLeaf, width);
    State carry = emitter.choose(
        grid.isChained, [&] { return exchangeMail(own, tile.total); },
        [&] { return given; });
    writePacket(own, position + own.packet * kScanPacket, tile, carry, width);
    State next = emitter.choose(
        (position + grid.deep * kScanPacket) % kScanLeaf == 0,
        [&] {
          return scanner.followCarry(
              position >= kScanLeaf, [&] { return carry; }, tile.total);
        },
        [&] { return carry; });
    return {tile.total[0], next[0]};
  }

  //===--------------------------------------------------------------------===//
  // Carries from earlier launches
  //===--------------------------------------------------------------------===//

  Index locateLeaf(Index slice, Index leaf) const {
    return leaf * grid.slices + slice;
  }

  /// The workspace has the state of each leaf, and then the carry before each.
  StateArray viewTotals() const {
    return StateArray::view(emitter, scanner.getEmptyState(),
                            2 * grid.slices * grid.leaves, core.workspace);
  }
  StateArray viewCarries() const {
    return StateArray::view(emitter, scanner.getEmptyCarry(),
                            2 * grid.slices * grid.leaves, core.workspace)
        .from(grid.slices * grid.leaves);
  }

  void findCarries() {
    // No carry needs the last leaf.
    launcher.launch(
        "totals", grid.strips * (grid.leaves - 1), grid.threads,
        [&](Index block, Index thread) {
          ScanThread own = placeThread(block, thread);
          State total = forEachTile(
              own, scanner.getEmptyState(),
              [&](Index position, const State &before) {
                return scanTile(own, position, before, /*width=*/1).total;
              });
          emitter.when(own.exists && own.packet == 0, [&] {
            viewTotals().store(total, locateLeaf(own.slice, own.leaf));
          });
        });
    launcher.launchForEach("carries", grid.slices, [&](Index slice) {
      emitter.loop(0, grid.leaves - 1, 1, scanner.getEmptyCarry(),
                   [&](Index leaf, const State &before) {
                     State carry = scanner.followCarry(
                         leaf != 0, [&] { return before; },
                         viewTotals().load(locateLeaf(slice, leaf)));
                     viewCarries().store(carry, locateLeaf(slice, leaf + 1));
                     return carry;
                   });
    });
  }

  //===--------------------------------------------------------------------===//
  // Carries by mail
  //===--------------------------------------------------------------------===//

  Value viewBoxes() const {
    Value start = Index(0).get(emitter);
    return memref::ViewOp::create(
        emitter, MemRefType::get(ShapedType::kDynamic, emitter.getI64Type()),
        core.workspace, start, grid.boxes.get(emitter));
  }
  Mailboxes getBoxes(Index slice, Index leaf, bool isCarry) const {
    return {emitter, viewBoxes(),
            1 + (2 * slice + (isCarry ? 1 : 0)) * grid.leaves + leaf,
            2 * blocks};
  }

  void clearMail() {
    launcher.launchForEach("clear", grid.boxes, [&](Index box) {
      emitter.store(Lanes::number(emitter, emitter.getI64Type(), 1, 0),
                    viewBoxes(), box);
    });
  }

  /// Blocks take their leaves in the order in which they start. So a block
  /// waits only for others that are running, whatever order the device chooses.
  Index drawTicket(Index thread) const {
    Type type = emitter.getI64Type();
    Value ticket = launcher.allocateShared(type, 1);
    emitter.when(thread == 0, [&] {
      Lanes one = Lanes::number(emitter, type, 1, 1);
      Value boxes = viewBoxes();
      emitter.store({emitter, memref::AtomicRMWOp::create(
                                  emitter, arith::AtomicRMWKind::addi, one,
                                  boxes, Index(0).get(emitter))},
                    ticket, 0);
    });
    gpu::BarrierOp::create(emitter);
    return emitter.toIndex(emitter.load(ticket, 0));
  }

  /// Sends the `total` of the block's leaf, and gives the carry before it.
  State exchangeMail(const ScanThread &own, const State &total) const {
    State none = scanner.getEmptyCarry();
    Index earlier = own.leaf % kChainLeaves;
    Index start = own.leaf - earlier;
    emitter.when(own.thread == grid.threads - 1, [&] {
      getBoxes(own.slice, own.leaf, /*isCarry=*/false).send(total);
    });
    // The carry of the first chain starts as the state of its first leaf. That
    // goes last in `totals`, so the others start where a wide load can.
    Index folded = earlier - select(start == 0, 1, 0);
    StateArray totals = allocateShared(total, kChainLeaves);
    emitter.when(own.thread < earlier, [&] {
      Index place =
          (own.thread + kChainLeaves + folded - earlier) % kChainLeaves;
      totals.store(getBoxes(own.slice, start + own.thread, /*isCarry=*/false)
                       .read(total),
                   place);
    });
    gpu::BarrierOp::create(emitter);

    StateArray found = allocateShared(none, 1);
    emitter.when(own.thread == 0 && own.leaf != 0, [&] {
      State given = emitter.choose(
          start == 0,
          [&] {
            return scanner.combiner.startCarry(totals.load(kChainLeaves - 1));
          },
          [&] {
            return getBoxes(own.slice, start - 1, /*isCarry=*/true).read(none);
          });
      State carry =
          scanner.combiner.extendCarry(emitter, given, folded, [&](Index leaf) {
            return totals.load(leaf);
          });
      emitter.when(earlier == kChainLeaves - 1, [&] {
        getBoxes(own.slice, own.leaf, /*isCarry=*/true)
            .send(scanner.combiner.extendCarry(carry, total));
      });
      found.store(carry, 0);
    });
    gpu::BarrierOp::create(emitter);
    return emitter.choose(
        own.leaf != 0, [&] { return found.load(0); }, [&] { return none; });
  }

  Emitter &emitter;
  Launcher &launcher;
  const Core &core;
  Scanner scanner;
  /// The same, but for the plain form of states that have one.
  Scanner plain;
  GpuScanGrid grid;
  Index blocks;
};
} // namespace

Index red::countGpuScanBytes(StridedOp op, const Layout &layout) {
  GpuScanGrid grid(op, layout);
  return select(
      grid.isChained, grid.boxes * kBoxBytes,
      select(grid.isCut, 2 * grid.slices * grid.leaves * grid.carryBytes, 0));
}

void red::launchScan(Emitter &emitter, Launcher &launcher, const Core &core) {
  ScanLauncher(emitter, launcher, core).launch();
}
