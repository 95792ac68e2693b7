// Every number that the CPU's schedules rest on, with its reason. None changes
// a result: the numbers that do are in Order.h, and the same on every device.
//
// Sizes follow from one core's lanes, registers and caches. The number of cores
// is known only at run time, so work is stated for each thread.

#ifndef RED_SCHEDULE_CPU_CPUTHRESHOLDS_H
#define RED_SCHEDULE_CPU_CPUTHRESHOLDS_H

#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

/// Waking a thread costs about as much as reading this from a cache. So 64
/// cores all get work from 8 MiB on.
inline constexpr int64_t kGrainBytes = 128 << 10;
/// Enough tasks that all threads finish at about one time.
inline constexpr int64_t kTasksPerThread = 32;
/// Narrow strips read memory worse, so they are cut only to get this many.
inline constexpr int64_t kFewestTasksPerThread = 4;
/// Input bytes for each byte of workspace, which keeps that under 1%.
inline constexpr int64_t kInputPerWorkspace = 128;

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

inline constexpr int64_t kCacheLineBytes = 64;
/// A strip's states leave half of L1 to the data that passes through.
inline int64_t getStripBytes(const CpuTarget &target) {
  return target.l1Bytes / 2;
}
/// Each row of a strip of columns is a run for the prefetcher. Runs of a few
/// pages are worth accumulators that spill into a tenth of L2.
inline constexpr int64_t kColumnRunBytes = 16 << 10;
inline int64_t getColumnStateBytes(const CpuTarget &target) {
  return target.l2Bytes * 3 / 32;
}
/// The leaves of a strip that is swept twice stay in half of L2.
inline int64_t getSweptTwiceBytes(const CpuTarget &target) {
  return target.l2Bytes / 2;
}
/// About what memory delivers to each of several streams in the time of one
/// miss. A lone stream looks as far as they all do.
inline constexpr int64_t kPrefetchBytes = 1024;
/// Columns pause to conclude their leaves, and memory should work meanwhile.
inline constexpr int64_t kColumnPrefetchBytes = 2048;
/// Short slices give results faster than they give input, so those are fetched
/// further ahead.
inline constexpr int64_t kResultPrefetchLines = 64;
/// Operands up to this size are likely in a cache, where prefetching costs 10%.
inline int64_t getCachedBytes(const CpuTarget &target) {
  return target.l2Bytes * 4;
}
/// The quarters of a leaf of columns up to this size are too short to be
/// streams, so the next leaf is prefetched whole. Both fit in half of a small
/// L2.
inline constexpr int64_t kShortLeafBytes = 128 << 10;
/// Results from this size on would only push everything else out of the caches,
/// so maps write them past those.
inline constexpr int64_t kStreamedBytes = 32 << 20;
/// A line that runs share is written the usual way, so a run needs this many.
inline constexpr int64_t kFewestStreamedLines = 32;
/// Shorter rows gather in L1 until this many lines can stream out. A longer
/// burst would leave the core waiting for memory.
inline constexpr int64_t kSpooledLines = 16;
/// A reduction gathers a whole strip's results before they stream out. This
/// holds the widest strip of 64-bit results.
inline constexpr int64_t kSpoolBytes = 64 << 10;

//===----------------------------------------------------------------------===//
// Strategies
//===----------------------------------------------------------------------===//

/// Several streams read memory 10 to 25% faster than one; more than four don't.
inline constexpr int64_t kStreams = 4;
/// A stream starts cold, so tasks along rows grow to this many grains, as long
/// as there are enough of them.
inline constexpr int64_t kMostGrainsPerTask = 16;
/// `rows` reads so many leaves of a row before it turns to the next row.
inline constexpr int64_t kLeavesPerTile = 8;
/// `long_rows` shares a tile's leaves among its streams: the fewest make tasks
/// of a few grains, and the most make long streams.
inline constexpr int64_t kFewestLeavesPerLongTile = 32;
inline constexpr int64_t kMostLeavesPerLongTile = 256;
/// Each stream has its own accumulators. The rest hold terms and constants.
inline int64_t getAccumulatorRegisters(const CpuTarget &target) {
  return target.vectorRegisters * 3 / 4;
}
/// Where the length of rows is dynamic, each up to this gets a version of
/// `packed_rows`, and so does twice this.
inline constexpr int64_t kLongestDynamicPackedRow = 8;
/// Rows that lie apart are cheaper to pick up element by element, each into a
/// lane, than to fold one by one: up to this length for each sweep.
inline constexpr int64_t kLongestPickedRow = 4;
/// In a JIT, each short length has a kernel of its own, which saves a few
/// nanoseconds a slice. That is worth compiling from so many slices, or
/// elements.
inline constexpr int64_t kFewestPackedSlices = 2048;
inline constexpr int64_t kFewestPackedElements = 16384;
/// A segment that is not packed costs far more than a slice.
inline constexpr int64_t kFewestPackedSegments = 128;
/// Wider slabs leave too few of a vector's lanes idle to be worth copying.
inline int64_t getWidestPackedSlab(int64_t lanes) { return lanes * 3 / 4; }
/// Slabs are transposed into so much of L1 at a time. Nothing is prefetched
/// meanwhile, so for data in memory that pause must be short.
inline int64_t getTransposedBytes(bool prefetches) {
  return prefetches ? 2 << 10 : 8 << 10;
}
/// A few rows fill no vector when they are transposed.
inline constexpr int64_t kFewestTransposedRows = 32;
/// The states of so many short segments merge together, which pays for the last
/// merges, whose vectors are nearly empty.
inline constexpr int64_t kSegmentsPerTile = 1024;
/// A strip is read a leaf at a time, so of packed slabs with several leaves it
/// takes only this many vectors, and memory is read nearly in order.
inline constexpr int64_t kVectorsOfTallSlabs = 4;
/// Up to this length, transposing a row costs less than joining its lanes in
/// each sweep.
inline int64_t getLongestTransposedRow(int64_t lanes, int64_t sweeps) {
  constexpr int64_t kLongest = 48;
  return sweeps > 1 ? kLongest : std::min(2 * lanes, kLongest);
}
/// Short rows share the work of ending them, as far as registers allow.
inline int64_t getShortRowsAtOnce(const CpuTarget &target) {
  return target.vectorRegisters / 4;
}
/// Longer rows gain less from that than from being distant streams.
inline int64_t getShortRow(const CpuTarget &target) {
  return 16 * getShortRowsAtOnce(target);
}
/// Up to this width, a map that repeats one value along each row is bound by
/// its rows, and not by its bytes.
inline constexpr int64_t kWidestSpreadRow = 4;
/// From this many leaves on, streams within one row are seldom left idle.
inline constexpr int64_t kLongRowLeaves = 16;
/// From this many on, screening them costs less than searching them all.
inline constexpr int64_t kScreenedRowLeaves = 4;
/// Asking whether a row is decided costs a few percent of reading this much.
inline constexpr int64_t kStretchBytes = 1024;
/// A row of up to two stretches has too little to skip, unless its first
/// elements are likely to decide it.
inline int64_t getLongestUnaskedRow(int64_t elementBytes, bool isDecidedSoon) {
  return 2 * (isDecidedSoon ? kCacheLineBytes : kStretchBytes) / elementBytes;
}
/// So much of a long row is searched first, in case that decides it.
inline constexpr int64_t kProbedBytes = 2048;

//===----------------------------------------------------------------------===//
// Stages
//===----------------------------------------------------------------------===//

/// A strip of rows and the terms that it keeps fit in any L1 cache together.
inline constexpr int64_t kStagedRowBytes = 16 << 10;
/// A strip of columns needs long runs of each row, so it gets to fill some of
/// L2.
inline constexpr int64_t kStagedColumnBytes = 128 << 10;
/// Shorter runs would leave memory idle, so a tall strip overflows that
/// instead.
inline constexpr int64_t kShortestStagedRunBytes = 1024;
/// Up to this length, a few rows and their terms stay in a small L2 cache.
inline constexpr int64_t kLongestKeptRow = 8192;
/// With fewer strips than this for each thread, the threads share slices.
inline constexpr int64_t kFewestStagedStrips = 2;

//===----------------------------------------------------------------------===//
// Sorts
//===----------------------------------------------------------------------===//

/// Sorting an element into its place takes as long as reading this many bytes.
inline constexpr int64_t kBytesPerSortedPlace = 128;
/// Up to here, comparing all pairs costs less than summing buckets.
inline constexpr int64_t kMostRanked = 64;
/// With more places, their keys and positions do not fit in registers.
inline constexpr int64_t kMostPlacesInRegisters = 8;
/// Lanes gather from so many rows, which pays until a buffer's own cost is
/// small.
inline constexpr int64_t kLongestGatheredRow = 256;
inline constexpr int64_t kFewestSlicesForLanes = 4;
/// A buffer holds this many times k, so that sorting it costs a constant for
/// each element that gets in.
inline constexpr int64_t kBufferPerPlace = 4;
inline constexpr int64_t kSmallestBuffer = 32;
/// Below this, the pauses between a shared sort's steps outweigh its threads.
inline constexpr int64_t kShortestSharedSlice = 1 << 15;
/// Their counters are on the stack, and one thread sums them.
inline constexpr int64_t kMostShares = 64;
/// Each worker has a buffer, so only small ones are worth this many for a
/// thread.
inline constexpr int64_t kWorkersPerThread = 8;
inline constexpr int64_t kSmallBuffer = 4096;
/// A part of a slice is at least this many buffers long.
inline constexpr int64_t kBuffersPerPart = 64;

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUTHRESHOLDS_H
