#include "Crews.h"

#include "Conversion/Common/Buffers.h"
#include "red/Dialect/Stages.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kBoxBytes = 8;
static constexpr unsigned kDataBits = 32;
/// More than any GPU runs at once of a kernel that holds its elements.
static constexpr int64_t kMostBlocks = 512;

static int64_t countBoxes(Type type) {
  return type.isIndex() || type.getIntOrFloatBitWidth() > kDataBits ? 2 : 1;
}

static int64_t countBoxes(TypeRange types) {
  return llvm::sum_of(
      llvm::map_range(types, [](Type type) { return countBoxes(type); }));
}

static int64_t countBoxes(const State &message) {
  return countBoxes(ValueRange(flatten(message)).getTypes());
}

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

Lanes CrewMail::swap(const Route &route, int64_t word, Lanes value) const {
  Index number = crew * boxesOfRoute + (route.first + word);
  Index at =
      (number * grid.stripWidth + route.inStrip) * grid.parts + route.part;
  return {emitter,
          memref::AtomicRMWOp::create(emitter, arith::AtomicRMWKind::assign,
                                      value, boxes, at.get(emitter))};
}

void CrewMail::send(const Route &route, const State &message) const {
  int64_t word = 0;
  for (Value field : flatten(message)) {
    Lanes bits = Lanes(emitter, field)
                     .bitcast()
                     .cast<arith::ExtUIOp>(emitter.getI64Type());
    Lanes flag = bits.like(1) << kDataBits;
    swap(route, word++, bits | flag);
    if (countBoxes(field.getType()) == 2)
      swap(route, word++, (bits >> kDataBits) | flag);
  }
}

State CrewMail::receive(const Route &route, const State &model) const {
  Lanes empty = Lanes::number(emitter, emitter.getI64Type(), 1, 0);
  SmallVector<Value> start(countBoxes(model), empty);
  auto poll = scf::WhileOp::create(
      emitter, ValueRange(start).getTypes(), start,
      [&](OpBuilder &, Location, ValueRange earlier) {
        SmallVector<Value> words;
        Condition isWhole = true;
        for (auto [number, before] : llvm::enumerate(earlier)) {
          Lanes word = Lanes(emitter, before) |
                       swap(route, static_cast<int64_t>(number), empty);
          isWhole = isWhole && Condition(emitter, word != empty);
          words.push_back(word);
        }
        scf::ConditionOp::create(emitter, (!isWhole).get(emitter), words);
      },
      [&](OpBuilder &, Location, ValueRange words) {
        scf::YieldOp::create(emitter, words);
      });
  auto next = poll.result_begin();
  return mapFields(model, [&](Lanes field) {
    Lanes bits(emitter, *next++);
    if (countBoxes(field.getType()) == 2)
      bits = (bits << kDataBits >> kDataBits) |
             (Lanes(emitter, *next++) << kDataBits);
    return bits.cast<arith::TruncIOp>(emitter.getIntegerType(field.getBits()))
        .bitcast(field.getType());
  });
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
          return receive({first, inStrip, part}, reduction.getIdentity());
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
                   send({first, number / others, number % others + 1},
                        collect([&](size_t operand) {
                          return operands.load(operand, slice);
                        }));
                 });
  };
  auto takeFromFirst = [&] {
    emitter.loop(place.thread, slices.size, threads, [&](Index inStrip) {
      State message = receive({first, inStrip, place.block}, model);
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
    send({first, slice - place.slicesOfBlock.begin, place.block}, state);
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
