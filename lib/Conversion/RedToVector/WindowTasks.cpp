// Windows on the threads of a CPU. Each task has scratch arrays of its own, and
// works through a range of tiles with vectors along their lines.
//
// A loop over scratch arrays ends with a whole vector, and so writes up to a
// vector too far. Those loops run in the order of memory, so what comes next
// overwrites the excess.

#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/Windows.h"
#include "Parallel.h"
#include "Prefetcher.h"
#include "RangeFlags.h"
#include "Streaming.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::red;

/// More lanes than this would be mostly empty in the rows of an image.
static constexpr int64_t kMostLanes = 32;
/// The vectors after the last state of an array that a loop may read.
static constexpr int64_t kSpareVectors = kLongestShuffledStride + 1;

/// A small state takes two vectors at a time, so that a narrow field fills one.
static int64_t chooseLanes(StridedOp op, const WindowCombiner &combiner) {
  int64_t widest = 0;
  for (Type type : combiner.getStateTypes())
    widest = std::max<int64_t>(widest, type.getIntOrFloatBitWidth());
  int64_t vectors = combiner.getStateBytes() * 8 < 2 * widest ? 2 : 1;
  return std::min(vectors * op.getCpuSchedule().getVectorBits() / widest,
                  kMostLanes);
}

namespace {
/// The tiles of an op, and the workspace of its tasks.
struct WindowSchedule {
  WindowSchedule(StridedOp op, const Layout &layout, const CpuTarget &target,
                 Index threads)
      : axes(listWindowedAxes(op, layout)),
        plain(op, axes, target.instructions, RangeMode::Plain, true),
        unbounded(op, axes, target.instructions, RangeMode::Unbounded, true),
        lanes(chooseLanes(op, plain.combiner)),
        grid(axes, chooseLimits(op, target), threads),
        tasks(min(threads, grid.countTiles())),
        capacity(roundUp(grid.countPlaces() + kSpareVectors * kMostLanes,
                         kCacheLineBytes)),
        taskBytes(capacity * unbounded.countBytesPerPlace()) {}

  TileLimits chooseLimits(StridedOp op, const CpuTarget &target) const {
    int64_t bytes = plain.countBytesPerPlace();
    int64_t perLine = kCacheLineBytes / getElementBytes(op.getInputs()[0]);
    return {target.l1Bytes * 3 / 4 / bytes, target.l2Bytes * 3 / 4 / bytes,
            2 * perLine, kFewestStreamedLines * perLine, lanes};
  }

  WindowedAxes axes;
  WindowPlan plain;
  WindowPlan unbounded;
  int64_t lanes;
  WindowGrid grid;
  Index tasks;
  /// The states in each scratch array, and the bytes of one task's arrays.
  Index capacity;
  Index taskBytes;
};

/// The work on one tile, in vectors.
class TileEmitter {
public:
  TileEmitter(WindowTile tile, Operands &operands, int64_t lanes,
              Condition isStreamed)
      : tile(std::move(tile)), emitter(this->tile.emitter),
        combiner(this->tile.plan.combiner), axes(this->tile.axes),
        last(axes.size() - 1), operands(operands), lanes(lanes),
        isStreamed(isStreamed) {}

  void emit() {
    loadBox(0, tile.origin, 0);
    clearEnd(0, tile.getPitch(0) * tile.getPlaces(0).size);
    tile.runPasses([&](const WindowPass &pass, const PassLoops &loops) {
      runPass(pass, loops);
      clearEnd(pass.target, loops.countStates());
    });
    writeBox(0, tile.origin, 0, {}, 0);
  }

private:
  /// Spare lanes read past the `end` of an array. What an earlier tile has left
  /// there could raise flags, or be subnormal and slow.
  void clearEnd(size_t array, Index end) {
    for (int64_t vector = 0; vector < kSpareVectors; ++vector)
      tile.getArray(array).store(combiner.identity(emitter, lanes),
                                 end + vector * lanes);
  }

  void pad(Index begin, Index end) {
    emitter.loop(begin, end, lanes, [&](Index at) {
      tile.getArray(0).store(combiner.getPadding(emitter, lanes), at);
    });
  }

  /// Lifts the places of the tile that have the indices of `offsets` along the
  /// axes before `axis`. Their states start `at` an index.
  void loadBox(size_t axis, const Offsets &offsets, Index at) {
    const Group &elements = axes[axis].elements;
    Span places = tile.getPlaces(axis);
    Index pitch = tile.getPitch(axis);
    Index begin = 0;
    Index end = places.size;
    if (axes[axis].slides) {
      begin = min(max(0 - places.begin, 0), end);
      end = max(min(elements.extent - places.begin, end), begin);
    }
    auto locate = [&](Index place) {
      return advance(offsets, elements.strides, places.begin + place);
    };
    if (axes[axis].slides)
      pad(at, at + begin * pitch);
    if (axis == last)
      loadLine(locate(begin), at + begin, end - begin);
    else
      emitter.loop(begin, end, 1, [&](Index place) {
        loadBox(axis + 1, locate(place), at + place * pitch);
      });
    if (axes[axis].slides)
      pad(at + end * pitch, at + places.size * pitch);
  }

  void loadLine(const Offsets &first, Index at, Index count) {
    ArrayRef<Index> strides = axes[last].elements.strides;
    auto load = [&](Index done, std::optional<Index> valid) {
      Access access{advance(first, strides, done), strides, lanes, valid};
      access.testsStrides = true;
      prefetch(access);
      tile.getArray(0).store(combiner.lift(operands.read(access).values),
                             at + done);
    };
    Index whole = count - count % lanes;
    emitter.loop(0, whole, lanes,
                 [&](Index done) { load(done, std::nullopt); });
    emitter.when(whole < count, [&] { load(whole, count - whole); });
  }

  void prefetch(const Access &access) {
    Prefetcher prefetcher(emitter, operands, 4096);
    if (last == 0)
      return prefetcher.fetchAhead(access);
    Index rows = ceilDiv(prefetcher.getDistance(), tile.getPlaces(last).size);
    prefetcher.fetch(
        {advance(access.offsets, axes[last - 1].elements.strides, rows),
         access.strides, access.lanes});
  }

  /// The states of `array` from `at` on, `step` apart, of which so many are
  /// `valid`.
  State loadEvery(const StateArray &array, Index at, int64_t step,
                  Index valid) const {
    if (step == 1)
      return array.load(at, lanes);
    if (step <= kLongestShuffledStride)
      return mapFields(array.load(at, lanes * step), [&](Lanes wide) {
        return wide.shuffle(wide, lanes,
                            [&](int64_t lane) { return lane * step; });
      });
    SmallVector<Fields> each;
    for (int64_t lane = 0; lane < lanes; ++lane)
      each.push_back(array.load(at + min(lane, valid - 1) * step)[0]);
    return {
        llvm::map_to_vector<4>(llvm::seq(each[0].size()), [&](size_t field) {
          return fromScalars(
              emitter,
              llvm::map_to_vector(each, [&](const Fields &own) -> Value {
                return own[field];
              }));
        })};
  }

  State mergeRuns(const WindowPass &pass, Index at, int64_t step = 1,
                  Index valid = 1) const {
    return tile.mergeRun(pass, at, [&](const StateArray &array, Index first) {
      return loadEvery(array, first, step, valid);
    });
  }

  void runPass(const WindowPass &pass, const PassLoops &loops) {
    StateArray target = tile.getArray(pass.target);
    emitter.loop(loops.rows, [&](Index row) {
      if (pass.axis == last && !loops.step.is(0))
        return emitter.loop(0, loops.results, lanes, [&](Index result) {
          target.store(mergeRuns(pass, loops.locate(row, result, 0),
                                 axes[last].window.stride,
                                 loops.results - result),
                       row * loops.results + result);
        });
      emitter.loop(loops.results, [&](Index result) {
        Index first = (row * loops.results + result) * loops.length;
        emitter.loop(0, loops.length, lanes, [&](Index within) {
          target.store(mergeRuns(pass, loops.locate(row, result, within)),
                       first + within);
        });
      });
    });
  }

  /// Writes the results of the tile that have the indices of `offsets` along
  /// the axes before `axis`. Their runs start `at` an index, and they have
  /// these `clips` so far. So many more results `follow` them in each output.
  void writeBox(size_t axis, const Offsets &offsets, Index at,
                SmallVector<Clip> clips, Index follow) {
    Span own = tile.results[axis];
    ArrayRef<Index> strides = axes[axis].results.strides;
    if (axis == last)
      return writeLine(advance(offsets, strides, own.begin), at, clips, follow);
    Index length = tile.results[last].size;
    Condition adjoins = axis + 1 == last;
    for (Index stride : strides.drop_front(operands.getFirstOutput()))
      adjoins = adjoins && stride == length;
    emitter.loop(own.size, [&](Index steps) {
      if (axes[axis].slides)
        clips.push_back(
            tile.findClip(axis, own.begin + steps, lanes, /*advance=*/false));
      writeBox(axis + 1, advance(offsets, strides, own.begin + steps),
               at + tile.stepToResult(axis, steps), clips,
               select(adjoins, (own.size - 1 - steps) * length, 0));
    });
  }

  void writeLine(const Offsets &first, Index at, ArrayRef<Clip> outer,
                 Index follow) {
    const WindowPass &pass = tile.plan.passes.back();
    Span own = tile.results[last];
    ArrayRef<Index> strides = axes[last].results.strides;
    auto findResults = [&](Index done, const Access &access) {
      SmallVector<Clip> clips(outer);
      if (axes[last].slides)
        clips.push_back(
            tile.findClip(last, own.begin + done, lanes, /*advance=*/true));
      State state = mergeRuns(pass, at + tile.stepToResult(last, done),
                              pass.axis == last ? axes[last].window.stride : 1,
                              access.valid.value_or(lanes));
      return combiner.finish(state, clips);
    };
    auto writeWhole = [&](Index wanted) {
      // The last vector overlaps the one before, which spares it a mask.
      Index done = min(wanted, own.size - lanes);
      Access access{advance(first, strides, done), strides, lanes};
      access.testsStrides = true;
      for (auto [number, value] : llvm::enumerate(
               operands.runEpilogue(access, findResults(done, access))))
        store(operands.getFirstOutput() + number, access, value,
              isStreamed && done == wanted);
    };
    emitter.when(
        own.size >= lanes,
        [&] { emitter.loop(0, own.size, lanes, writeWhole); },
        [&] {
          Access access{first, strides, lanes, own.size};
          access.maySpill = own.size + follow >= lanes;
          operands.write(access, findResults(0, access));
        });
  }

  void store(size_t output, const Access &access, Lanes value,
             Condition streams) {
    emitter.when(
        streams,
        [&] {
          int64_t piece = std::min(lanes, kStreamedPieceBytes * 8 /
                                              operands.getBits(output));
          for (int64_t lane = 0; lane < lanes; lane += piece) {
            Access own{
                Offsets(output + 1, access.offsets[output] + lane), {}, piece};
            own.isStreamed = true;
            operands.store(output, own, value.slice(lane, piece));
          }
        },
        [&] { operands.store(output, access, value); });
  }

  WindowTile tile;
  Emitter &emitter;
  const WindowCombiner &combiner;
  ArrayRef<WindowedAxis> axes;
  size_t last;
  Operands &operands;
  int64_t lanes;
  Condition isStreamed;
};
} // namespace

/// Whether the results are large, and lie in long lines that start aligned.
static Condition canStream(Emitter &emitter, const Core &core,
                           const WindowSchedule &schedule) {
  size_t output = core.op.getBuffers().size() - 1;
  int64_t bytes = getElementBytes(core.operands[output]);
  if (core.op.getOutputs().size() != 1 ||
      schedule.lanes * bytes < kStreamedPieceBytes)
    return false;
  const Layout &layout = core.layout;
  auto isAligned = [&](Index offset) {
    return offset * bytes % kStreamedPieceBytes == 0;
  };
  Condition holds =
      countPoints(layout.kept) >= kStreamedBytes / bytes &&
      layout.kept.back().strides[output] == 1 &&
      schedule.grid.locateTile(0).back().size * bytes >= 512 &&
      isAligned(getAddress(emitter, core.operands[output]) / bytes +
                layout.offsets[output]);
  for (const Group &group : ArrayRef(layout.kept).drop_back())
    holds = holds && (group.extent == 1 || isAligned(group.strides[output]));
  return holds;
}

Index red::countWindowBytes(StridedOp op, const Layout &layout,
                            const CpuTarget &target, Index threads) {
  WindowSchedule schedule(op, layout, target, threads);
  return schedule.tasks * schedule.taskBytes;
}

void red::emitWindowTasks(Emitter &emitter, const Core &core,
                          const CpuTarget &target) {
  WindowSchedule schedule(core.op, core.layout, target, core.threads);
  const WindowCombiner &plain = schedule.plain.combiner;
  // Plain arithmetic is faster, and right unless it leaves the range. So it
  // runs first, and the CPU's flags tell whether a tile must be run again.
  bool triesPlain = plain.minds({}).isTrue() && target.instructions.rangeFlags;
  RangeFlags flags(emitter, target, triesPlain, /*mindsInvalid=*/false);
  Condition isStreamed = canStream(emitter, core, schedule);
  Index tiles = schedule.grid.countTiles();

  auto runTile = [&](Index task, Index number, const WindowPlan &plan,
                     Condition streams) {
    Value offset = (task * schedule.taskBytes).get(emitter);
    Value bytes =
        memref::ViewOp::create(emitter, getBytesType(emitter), core.workspace,
                               offset, schedule.taskBytes.get(emitter));
    StateArray scratch =
        StateArray::view(emitter, plan.combiner.identity(emitter, 1),
                         schedule.capacity * plan.numArrays, bytes);
    Operands operands(emitter, core.op, core.operands, target.instructions);
    TileEmitter({emitter, core, plan, schedule.grid, number, scratch,
                 schedule.capacity},
                operands, chooseLanes(core.op, plan.combiner), streams)
        .emit();
  };
  auto runTask = [&](Index task) {
    Span own = getPiece(tiles, ceilDiv(tiles, schedule.tasks), task);
    emitter.loop(own.begin, own.begin + own.size, 1, [&](Index number) {
      if (!triesPlain)
        return runTile(task, number, schedule.unbounded, isStreamed);
      flags.clear();
      runTile(task, number, schedule.plain, isStreamed);
      emitter.when(plain.minds(flags.read()), [&] {
        finishStreaming(emitter, isStreamed);
        runTile(task, number, schedule.unbounded, false);
      });
    });
    finishStreaming(emitter, isStreamed);
  };
  runTasks(emitter, core.name + "_task", schedule.tasks, core.threads > 1,
           runTask);
}
