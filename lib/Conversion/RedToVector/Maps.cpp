// Maps, vectorized along the fastest group. A task writes about one grain, or
// one tile of a map that transposes.

#include "Maps.h"

#include "Crosswise.h"
#include "Parallel.h"
#include "Prefetcher.h"
#include "Streaming.h"
#include "Tasks.h"
#include "red/Schedule/Cpu/CpuSchedule.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

using namespace mlir;
using namespace mlir::red;

static constexpr int64_t kRowsAhead = 4;
/// Rows of fewer long steps spend too much time outside their main loop.
static constexpr int64_t kStepsOfShortMapRow = 4;

/// The group that counts the rows. With only one row, it has no strides.
static Group getDown(ArrayRef<Group> kept) {
  return kept.size() > 1 ? kept[kept.size() - 2] : Group();
}

namespace {
struct Row {
  Offsets first;
  /// If rows repeat one value, that of each output.
  Fields repeated;
  /// If set, more work for each access to the row.
  function_ref<void(const Access &)> afterWriting = nullptr;
};

class MapEmitter {
public:
  MapEmitter(Emitter &emitter, const Core &core, const CpuTarget &target,
             const MapOptions &options)
      : emitter(emitter), core(core), options(options),
        schedule(core.op.getCpuSchedule()),
        operands(emitter, core.op, core.operands, target.instructions,
                 target.maskedLoadBits),
        prefetcher(emitter, operands, /*bytes=*/0, options.toNextStrip),
        hasMaskedStores(target.maskedLoadBits == 8),
        firstOutput(core.op.getLateInputs().size()),
        stream(emitter, operands, firstOutput, schedule.getVectorBits()),
        lanes(schedule.getVectorBits() / operands.getBits(firstOutput)),
        vectorsPerStep(getVectorsPerMapStep(target)),
        across(core.layout.kept.back()), down(getDown(core.layout.kept)) {
    // Wider vectors than a row would only compute more spare lanes.
    while (lanes > 2 && (across.extent <= lanes / 2).isTrue())
      lanes /= 2;
    // Narrow elements are computed as `f32`, which takes more registers.
    longStep = std::max(
        lanes, vectorsPerStep * std::min(lanes, schedule.getVectorBits() / 32));
  }

  void writeBlock(const Offsets &first, Index rows, Index width) {
    if (options.isInPlace)
      return emitter.loop(rows, [&](Index number) {
        Row row = startRow(advance(first, down.strides, number));
        writeExactly(row,
                     writeSteps(row, 0, width, longStep, /*isStreamed=*/false),
                     width);
      });
    emitter.when(
        width >= lanes, [&] { writeLongRows(first, rows, width); },
        [&] { writeShortRows(first, rows, width); });
  }

  /// Streams `rows`, and after each access has `other` write the same points.
  void streamBeside(const Offsets &first, Index rows, Index width,
                    MapEmitter &other, const Offsets &otherFirst) {
    emitter.loop(rows, [&](Index number) {
      Row row = startRow(advance(first, down.strides, number));
      Row otherRow =
          other.startRow(advance(otherFirst, other.down.strides, number));
      auto writeOther = [&](const Access &access) {
        Access own =
            other.getAccess(otherRow.first, access.offsets[firstOutput] -
                                                row.first[firstOutput]);
        own.lanes = access.lanes;
        own.valid = access.valid;
        other.write(otherRow, own);
      };
      row.afterWriting = writeOther;
      streamRow(row, width);
    });
  }

private:
  Access getAccess(const Offsets &row, Index column) {
    Access access{advance(row, across.strides, column), across.strides, lanes};
    access.testsStrides = true;
    return access;
  }

  /// Whether each row has one value throughout, as in the gradient of a sum.
  Condition rowsRepeat() {
    Condition repeats = true;
    for (Index stride : ArrayRef(across.strides).take_front(firstOutput))
      repeats = repeats && stride == 0;
    return repeats;
  }

  Row startRow(const Offsets &first) {
    Fields values;
    if (rowsRepeat().isFalse())
      return {first, values};
    State repeated = emitter.choose(
        rowsRepeat(),
        [&] {
          values = operands.runEpilogue({first}, {});
          return State{values};
        },
        [&] {
          return mapFields({values}, [](Lanes value) { return value.like(0); });
        });
    return {first, repeated[0]};
  }

  Fields compute(const Row &row, const Access &access) {
    prefetcher.fetchNextStrip(access);
    return emitter.choose(
        rowsRepeat(),
        [&] {
          return mapFields({row.repeated}, [&](Lanes value) {
            return value.splat(access.lanes);
          });
        },
        [&] { return State{operands.runEpilogue(access, {})}; })[0];
  }

  void write(const Row &row, const Access &access) {
    for (auto [i, value] : llvm::enumerate(compute(row, access))) {
      size_t output = firstOutput + i;
      if (access.valid || !(across.strides[output] == 1).isFalse()) {
        operands.store(output, access, value);
        continue;
      }
      // An output with known gaps, such as one column of a concatenation.
      for (int64_t lane = 0; lane < access.lanes; ++lane)
        operands.store(output, {advance(access.offsets, across.strides, lane)},
                       value.extract(lane));
    }
    if (row.afterWriting)
      row.afterWriting(access);
  }

  /// Whether the whole lines in a run of so many results bypass the caches.
  Condition isStreamed(Index run) {
    if (core.op.getOutputs().size() != 1)
      return false;
    return options.isLarge && across.strides[firstOutput] == 1 &&
           run >= kFewestStreamedLines * stream.getPerLine();
  }

  Condition rowsAdjoin(Index width) {
    // The rows of a fill would have merged into one.
    Condition adjoin = !down.strides.empty() && firstOutput > 0;
    for (Index stride : ArrayRef(down.strides)
                            .drop_front(down.strides.empty() ? 0 : firstOutput))
      adjoin = adjoin && stride == width;
    return adjoin;
  }

  /// Writes as many whole steps of `count` lanes as fit, and returns their end.
  Index writeSteps(const Row &row, Index begin, Index end, int64_t count,
                   bool isStreamed) {
    end = end - (end - begin) % count;
    emitter.loop(begin, end, count, [&](Index column) {
      Access access = getAccess(row.first, column);
      access.lanes = count;
      access.isStreamed = isStreamed;
      write(row, access);
    });
    return end;
  }

  /// The last vector overlaps the one before it.
  void writeRow(const Row &row, Index width) {
    Index done = writeSteps(row, 0, width, longStep, /*isStreamed=*/false);
    emitter.loop(done, width, lanes, [&](Index column) {
      write(row, getAccess(row.first, min(column, width - lanes)));
    });
  }

  /// Touches no streamed line, which would have to come back from memory.
  void writeExactly(const Row &row, Index begin, Index end) {
    emitter.loop(begin, end, lanes, [&](Index column) {
      Access access = getAccess(row.first, column);
      access.valid = min(end - column, lanes);
      write(row, access);
    });
  }

  void streamRow(const Row &row, Index width) {
    auto [begin, end] = stream.findWholeLines(row.first[firstOutput], width);
    // A miss on a shared line would hold up all the stores behind it.
    if (!down.strides.empty())
      prefetcher.fetch(firstOutput,
                       row.first[firstOutput] +
                           down.strides[firstOutput] * kRowsAhead,
                       1, 1);
    writeExactly(row, 0, begin);
    Index done = writeSteps(row, begin, end, longStep, /*isStreamed=*/true);
    if (longStep > stream.getPerLine())
      writeSteps(row, done, end, lanes, /*isStreamed=*/true);
    writeExactly(row, end, width);
  }

  /// How many short rows share each trip through a loop, so that they hide each
  /// other's latency and share the cost of the loop.
  int64_t countRowsTogether() const {
    bool areStridesKnown = llvm::all_of(across.strides, [](Index stride) {
      return stride.getConstant().has_value();
    });
    if (!options.groupsShortRows || !areStridesKnown)
      return 1;
    return std::clamp<int64_t>(vectorsPerStep * schedule.getVectorBits() / 32 /
                                   lanes,
                               1, kMostRowsTogether);
  }

  /// Writes `access`, and the same columns of the next rows, `count` in all.
  void writeTogether(const Access &access, int64_t count) {
    SmallVector<Access> accesses(count, access);
    for (auto [row, own] : llvm::enumerate(accesses)) {
      own.offsets =
          advance(access.offsets, down.strides, static_cast<int64_t>(row));
      prefetcher.fetchNextStrip(own);
    }
    operands.writeTogether(accesses);
  }

  /// Writes `rows` rows of at least a vector, to the output or to the spool.
  void writeRows(const Offsets &first, Index rows, Index width) {
    int64_t count = countRowsTogether();
    Index together = select(count > 1 && width < kStepsOfShortMapRow * longStep,
                            rows - rows % count, 0);
    emitter.loop(0, together, count, [&](Index row) {
      Offsets start = advance(first, down.strides, row);
      emitter.loop(0, width, lanes, [&](Index column) {
        writeTogether(getAccess(start, min(column, width - lanes)), count);
      });
    });
    emitter.loop(together, rows, 1, [&](Index row) {
      writeRow(startRow(advance(first, down.strides, row)), width);
    });
  }

  void writeLongRows(const Offsets &first, Index rows, Index width) {
    auto streamRows = [&] {
      emitter.loop(rows, [&](Index row) {
        streamRow(startRow(advance(first, down.strides, row)), width);
      });
    };
    emitter.when(isStreamed(width), streamRows, [&] {
      stream.spoolRows(
          rowsAdjoin(width) && isStreamed(rows * width), first[firstOutput],
          rows, width, [&](Span own, Index shift) {
            Offsets start = advance(first, down.strides, own.begin);
            start[firstOutput] = start[firstOutput] - shift;
            writeRows(start, own.size, width);
          });
    });
  }

  /// Where rows repeat one value: computes a vector of rows, and spreads it.
  /// Returns how many rows it wrote.
  Index spreadRows(const Offsets &first, Index rows, Condition adjoin) {
    Condition repeats = adjoin && rowsRepeat();
    for (Index stride : ArrayRef(across.strides).drop_front(firstOutput))
      repeats = repeats && stride == 1;
    int64_t count = schedule.getVectorBits() / operands.getBits(firstOutput);
    Index whole = rows - rows % count;
    Offsets unit(first.size(), 1);
    Condition isSpread = false;
    for (int64_t width = 2; width <= kWidestSpreadRow; ++width) {
      Condition fits = repeats && across.extent == width;
      isSpread = isSpread || fits;
      emitter.when(fits, [&] {
        emitter.loop(0, whole, count, [&](Index row) {
          Access access{advance(first, down.strides, row), down.strides, count};
          access.testsStrides = true;
          for (auto [i, values] :
               llvm::enumerate(operands.runEpilogue(access, {})))
            for (int64_t begin = 0; begin < width * count; begin += count)
              operands.store(
                  firstOutput + i,
                  {advance(access.offsets, unit, begin), unit, count},
                  values.shuffle(values, count, [&](int64_t lane) {
                    return (begin + lane) / width;
                  }));
        });
      });
    }
    return select(isSpread, whole, 0);
  }

  /// Without masked stores, a short row with a gap behind it is best written as
  /// two narrower vectors that overlap. Each width of vector needs the body
  /// again, so with a dynamic extent only a copy or a fill gets them all.
  /// Returns how many rows it wrote.
  Index writeInHalves(const Offsets &first, Index rows, Index width,
                      Condition adjoin) {
    bool onlyMoves =
        llvm::all_of(core.op.getBody()->without_terminator(),
                     [](Operation &op) { return op.getNumOperands() == 0; });
    if (hasMaskedStores || !(width.getConstant() || onlyMoves))
      return 0;
    Condition isDense = true;
    Offsets strides;
    for (auto [operand, stride] : llvm::enumerate(across.strides)) {
      bool isInput = operand < firstOutput;
      strides.push_back(isInput && stride.getConstant() ? stride : 1);
      isDense = isDense && stride == strides.back();
    }
    Condition fits = isDense && !adjoin && width > 1;
    for (int64_t count = 2; count < lanes; count *= 2)
      emitter.when(fits && width >= count && width < 2 * count, [&] {
        emitter.loop(rows, [&](Index row) {
          Offsets start = advance(first, down.strides, row);
          for (Index column : {Index(0), width - count})
            operands.write({advance(start, strides, column), strides, count},
                           {});
        });
      });
    return select(fits, rows, 0);
  }

  /// Where rows adjoin, each overwrites what spilled from those before it.
  void writeShortRows(const Offsets &first, Index rows, Index width) {
    Condition adjoin = rowsAdjoin(width);
    Index spread = spreadRows(first, rows, adjoin && width == across.extent);
    Index halved = writeInHalves(first, rows, width, adjoin);
    Index spilling = select(adjoin, max(rows - (lanes - 1) / width, spread), 0);
    auto writeEach = [&](Index begin, Index end, int64_t count, bool maySpill) {
      emitter.loop(begin, end, count, [&](Index row) {
        Access access = getAccess(advance(first, down.strides, row), 0);
        access.valid = width;
        access.maySpill = maySpill;
        writeTogether(access, count);
      });
    };
    int64_t count = countRowsTogether();
    Index together = spilling - (spilling - spread) % count;
    writeEach(spread, together, count, /*maySpill=*/true);
    writeEach(together + halved, rows, 1, /*maySpill=*/false);
  }

  Emitter &emitter;
  const Core &core;
  const MapOptions &options;
  CpuScheduleAttr schedule;
  Operands operands;
  Prefetcher prefetcher;
  bool hasMaskedStores;
  size_t firstOutput;
  OutputStream stream;
  int64_t lanes;
  int64_t vectorsPerStep;
  /// The lanes that one trip through the main loop of a row takes.
  int64_t longStep;
  /// The fastest group, and the next.
  const Group &across;
  Group down;
};
} // namespace

void red::emitMapBlock(Emitter &emitter, const Core &core,
                       const CpuTarget &target, const MapOptions &options,
                       const Offsets &first, Index rows, Index width) {
  MapEmitter(emitter, core, target, options).writeBlock(first, rows, width);
}

void red::emitMapsTogether(Emitter &emitter, const CpuTarget &target,
                           const MapBlock &streamed, const MapBlock &other,
                           Index rows, Index width) {
  MapEmitter ofOther(emitter, other.core, target, other.options);
  MapEmitter(emitter, streamed.core, target, streamed.options)
      .streamBeside(streamed.first, rows, width, ofOther, other.first);
}

void red::emitMapTasks(Emitter &emitter, const Core &core,
                       const CpuTarget &target) {
  int64_t bytes = getElementBytes(core.op.getOutputs().front());
  MapOptions options{countPoints(core.layout.kept) >= kStreamedBytes / bytes,
                     {}};
  CrosswiseInputs crosswise(emitter, core);
  ArrayRef<Group> groups = crosswise.getGroups();
  Index allColumns = groups.back().extent;
  Index allRows = getDown(groups).extent;
  ArrayRef<Group> slabs = groups.drop_back(std::min<size_t>(groups.size(), 2));

  Index grain =
      std::max<int64_t>(core.op.getCpuSchedule().getGrain() / bytes, 1);
  Index width =
      select(crosswise.exist(), crosswise.getWidth(), min(allColumns, grain));
  Index height = select(crosswise.exist(), crosswise.getHeight(),
                        min(ceilDiv(grain, allColumns), allRows));
  Index depth = ceilDiv(grain, allColumns * allRows);
  Index perRow = ceilDiv(allColumns, width);
  Index perSlab = ceilDiv(allRows, height);
  Index tasks = perRow * perSlab * ceilDiv(countPoints(slabs), depth);
  runTasks(
      emitter, core.name + "_task", tasks, core.threads > 1, [&](Index task) {
        Span columns = getPiece(allColumns, width, task % perRow);
        Span rows = getPiece(allRows, height, task / perRow % perSlab);
        Span own = getPiece(countPoints(slabs), depth, task / perRow / perSlab);
        emitter.loop(own.size, [&](Index slab) {
          crosswise.withTile(
              locate({core.layout.offsets}, slabs, own.begin + slab).offsets,
              rows, columns, [&](const Core &map, const Offsets &first) {
                emitMapBlock(emitter, map, target, options, first, rows.size,
                             columns.size);
              });
        });
        finishStreaming(emitter, options.isLarge);
      });
}
