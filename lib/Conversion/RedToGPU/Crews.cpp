#include "Crews.h"

#include "Conversion/Common/Buffers.h"
#include "red/Dialect/Stages.h"

using namespace mlir;
using namespace mlir::red;

/// More than any GPU runs at once of a kernel that holds its elements.
static constexpr int64_t kMostBlocks = 512;

/// At most, each stage sends a state of the whole op, and gets back its
/// temporaries or an empty reply.
static int64_t countBoxesOfRoute(StridedOp op, ArrayRef<Value> temporaries) {
  CombinerSet combiners = createCombiners(op, GpuTarget::of(op).instructions);
  return Stages(op).countReductions() *
             (countBoxes(combiners.getTraits().stateTypes) + 1) +
         countBoxes(ValueRange(temporaries).getTypes());
}

/// How many crews to launch at most. The first block of a crew has a thread for
/// each part, so there is none if that is too few.
static Index countCrews(GpuVersionAttr version, const GpuGrid &grid) {
  return select(grid.parts <= version.getWarpsPerBlock() * kWarpLanes,
                min(grid.strips, kMostBlocks / grid.parts), 0);
}

Index CrewMail::countBytes(StridedOp op, ArrayRef<Value> temporaries,
                           GpuVersionAttr version, const GpuGrid &grid) {
  return select(grid.parts == 1, 0,
                countCrews(version, grid) * grid.parts * grid.stripWidth *
                    (countBoxesOfRoute(op, temporaries) * kBoxBytes));
}

CrewMail::CrewMail(Emitter &emitter, const Core &core,
                   ArrayRef<Value> temporaries, GpuVersionAttr version,
                   const GpuGrid &grid)
    : emitter(emitter), version(version), grid(grid),
      threads(version.getWarpsPerBlock() * kWarpLanes),
      boxesOfRoute(countBoxesOfRoute(core.op, temporaries)),
      boxes(takeCounters(
          emitter, emitter.getI64Type(), getAddress(emitter, core.workspace),
          countBytes(core.op, temporaries, version, grid) / kBoxBytes)) {}

Condition CrewMail::launch(Launcher &launcher,
                           function_ref<void(const Place &)> body) {
  return launcher.launchCrews(
      getRole(version) + "_crews", grid.strips, countCrews(version, grid),
      grid.parts, threads, [&](const Launcher::CrewThread &own) {
        crew = own.crew;
        body(placeThread(version, grid, own.task, own.block, own.thread));
      });
}

Mailboxes CrewMail::getBoxes(const Route &route) const {
  Index number = crew * boxesOfRoute + route.first;
  return {emitter, boxes,
          (number * grid.stripWidth + route.inStrip) * grid.parts + route.part,
          grid.stripWidth * grid.parts};
}

/// The crew's first block receives and merges the states of all parts.
/// Neighbouring threads take the parts of one slice.
void CrewMail::mergeParts(const GpuReduction &reduction, const Place &place,
                          int64_t first) const {
  Span slices = getPiece(grid.slices, grid.stripWidth, place.strip);
  Index perSlice = min(ceilPowerOfTwo(grid.parts), threads);
  Index atOnce = threads / perSlice;
  Index part = place.thread % perSlice;
  bool isOnePass = (grid.stripWidth <= atOnce).isTrue();
  emitter.loop(0, isOnePass ? 1 : slices.size, atOnce, [&](Index begin) {
    Index inStrip = begin + place.thread / perSlice;
    Condition exists = inStrip < slices.size;
    State own = emitter.choose(
        exists && part < grid.parts,
        [&] {
          return getBoxes({first, inStrip, part}).take(reduction.getIdentity());
        },
        [&] { return reduction.getIdentity(); });
    SliceState merged{true, slices.begin + inStrip,
                      mergeInBlock(reduction, own, place.thread, perSlice,
                                   threads / kWarpLanes)};
    emitter.when(exists && part == 0, [&] {
      reduction.rescueIfDoubtful(
          true, merged, [&] { reduction.finish(merged.slice, merged.state); });
    });
    // The next pass overwrites what some warp may still be reading.
    if (!isOnePass)
      gpu::BarrierOp::create(emitter);
  });
}

void CrewMail::shareResults(const GpuReduction &reduction, const Place &place,
                            ArrayRef<size_t> shared) {
  Operands &operands = reduction.operands;
  Span slices = getPiece(grid.slices, grid.stripWidth, place.strip);
  auto locateSlice = [&](Index inStrip) {
    return Access{locate({reduction.layout.offsets}, reduction.layout.kept,
                         slices.begin + inStrip)
                      .offsets};
  };
  auto collect = [&](function_ref<Lanes(size_t)> getField) {
    // Even an empty reply needs a word, for its flag.
    if (shared.empty())
      return State{{Lanes::number(emitter, emitter.getI32Type(), 1, 0)}};
    return State{llvm::map_to_vector<4>(shared, getField)};
  };
  State model = collect([&](size_t operand) {
    return Lanes::number(emitter, operands.getLoadedType(operand), 1, 0);
  });
  int64_t first = std::exchange(usedBoxes, usedBoxes + countBoxes(model));
  auto sendToOthers = [&] {
    gpu::BarrierOp::create(emitter);
    Index others = grid.parts - 1;
    emitter.loop(place.thread, slices.size * others, threads,
                 [&](Index number) {
                   Access slice = locateSlice(number / others);
                   getBoxes({first, number / others, number % others + 1})
                       .send(collect([&](size_t operand) {
                         return operands.load(operand, slice);
                       }));
                 });
  };
  auto takeFromFirst = [&] {
    emitter.loop(place.thread, slices.size, threads, [&](Index inStrip) {
      State message = getBoxes({first, inStrip, place.block}).take(model);
      for (auto [operand, value] : llvm::zip(shared, message.front()))
        operands.store(operand, locateSlice(inStrip), value);
    });
  };
  emitter.when(place.block == 0, sendToOthers, takeFromFirst);
}

void CrewMail::reduce(GpuReduction reduction, const Place &place,
                      ArrayRef<size_t> shared, bool endsStages) {
  int64_t first =
      std::exchange(usedBoxes, usedBoxes + countBoxes(reduction.getIdentity()));
  auto sendPart = [&](Index slice, const State &state) {
    getBoxes({first, slice - place.slicesOfBlock.begin, place.block})
        .send(state);
  };
  reduction.sendPart = sendPart;
  emitKernel(reduction, version, grid, place);
  emitter.when(grid.parts > 1, [&] {
    emitter.when(place.block == 0,
                 [&] { mergeParts(reduction, place, first); });
    if (!endsStages)
      shareResults(reduction, place, shared);
  });
}
