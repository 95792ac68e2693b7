// Every number that the CPU's schedules rest on, with its reason. None changes
// a result: the numbers that do are in Order.h, and the same on every device.
// docs/images/pieces.svg shows the slices, leaves, strips, tiles, parts and
// tasks that they measure.
//
// Sizes follow from one core's lanes, registers and caches. The number of cores
// is known only at run time, so work is stated for each thread.

#ifndef RED_SCHEDULE_CPU_CPUTHRESHOLDS_H
#define RED_SCHEDULE_CPU_CPUTHRESHOLDS_H

#include "red/Order/Order.h"
#include "red/Schedule/Cpu/CpuTarget.h"

namespace mlir::red {

//===----------------------------------------------------------------------===//
// Threads
//===----------------------------------------------------------------------===//

/// The *grain*: the fewest bytes that are worth a task. Waking a thread costs
/// about as much as reading this many from a cache. So 8 MiB can use 64 cores.
inline constexpr int64_t kGrainBytes = 128 << 10;
/// The tasks wanted for each thread: enough that all finish at about one time.
inline constexpr int64_t kTasksPerThread = 32;
/// Narrow strips read memory more slowly. So strips are narrowed only until
/// each thread has this many tasks.
inline constexpr int64_t kFewestTasksPerThread = 4;
/// Each byte of workspace needs this many bytes of input, so the workspace
/// stays under 1% of the input.
inline constexpr int64_t kInputPerWorkspace = 128;

//===----------------------------------------------------------------------===//
// Caches
//===----------------------------------------------------------------------===//

inline constexpr int64_t kCacheLineBytes = 64;
/// How many elements of so many `bits` fill a cache line.
inline int64_t countPerLine(int64_t bits) { return kCacheLineBytes * 8 / bits; }
/// The room for a strip's states. The other half of L1 is for the input.
inline int64_t getStripBytes(const CpuTarget &target) {
  return target.l1Bytes / 2;
}
/// The `columns` strategy reads up to this much of a row before it jumps to the
/// next, since the hardware's prefetcher does best on a few pages in sequence.
/// So wide a strip is worth accumulators that outgrow L1, up to a tenth of L2.
inline constexpr int64_t kColumnRunBytes = 16 << 10;
inline int64_t getColumnStateBytes(const CpuTarget &target) {
  return target.l2Bytes * 3 / 32;
}
/// A kind such as `logsumexp` reads each leaf of columns twice. Its strips are
/// narrow enough that their leaves fit in this room in between.
inline int64_t getSweptTwiceBytes(const CpuTarget &target) {
  return target.l2Bytes / 2;
}
/// How far ahead each of several streams prefetches: about what memory delivers
/// to it in the time of one miss. A single stream looks kStreams times as far.
inline constexpr int64_t kPrefetchBytes = 1024;
/// Columns prefetch further, to keep memory busy while they stop loading to
/// turn a leaf's accumulators into states.
inline constexpr int64_t kColumnPrefetchBytes = 2048;
/// Operands up to this size are likely in a cache, where prefetching costs 10%.
inline int64_t getCachedBytes(const CpuTarget &target) {
  return target.l2Bytes * 4;
}
/// A leaf of columns is read in four quarters. If a strip's leaves have at most
/// this many bytes, the quarters are too short to prefetch along, so the next
/// leaves are prefetched whole. Twice this fits in half of a small L2.
inline constexpr int64_t kShortLeafBytes = 128 << 10;
/// Results from this size on would only push everything else out of the caches,
/// so they are *streamed*: written with stores that bypass the caches.
inline constexpr int64_t kStreamedBytes = 32 << 20;
/// Only whole cache lines can be streamed, and the partial lines at the ends of
/// a range of results get plain stores. So a range needs this many lines.
inline constexpr int64_t kFewestStreamedLines = 32;
/// A map whose rows are shorter collects them in a buffer in L1, the *spool*,
/// and streams this many lines at a time. More would stall the core on memory.
inline constexpr int64_t kSpooledLines = 16;
/// A reduction collects a whole strip's results in its spool before it streams
/// them. This size holds the widest strip of 64-bit results.
inline constexpr int64_t kSpoolBytes = 64 << 10;

//===----------------------------------------------------------------------===//
// Strategies
//===----------------------------------------------------------------------===//

/// A *stream* is a range of addresses that is read in order. Several at once
/// read memory 10 to 25% faster than one, and more than four gain no more.
inline constexpr int64_t kStreams = 4;
/// Nothing is prefetched yet when a stream starts, so long tasks are faster. A
/// task of rows grows to this many grains, as long as enough tasks remain.
inline constexpr int64_t kMostGrainsPerTask = 16;
/// `rows` reads so many leaves of a row before it turns to the next row.
inline constexpr int64_t kLeavesPerTile = 8;
/// The longest row of a version `across_segments`. It is one tile of `rows`,
/// since the states of segments can be merged only once each is complete.
inline constexpr int64_t kLongestSegment = kLeavesPerTile * kRowLeaf;
/// The range of the leaves in a tile of `long_rows`, which its streams share.
/// The fewest still make a task of a few grains; the most make long streams.
inline constexpr int64_t kFewestLeavesPerLongTile = 32;
inline constexpr int64_t kMostLeavesPerLongTile = 256;
/// The vector registers for accumulators, of which each stream has its own. The
/// other registers hold loaded elements and constants.
inline int64_t getAccumulatorRegisters(const CpuTarget &target) {
  return target.vectorRegisters * 3 / 4;
}
/// `packed_rows` needs code for each length of row. If the length is dynamic,
/// it is compiled for each length up to this, and for twice this: 1 to 8, 16.
inline constexpr int64_t kLongestDynamicPackedRow = 8;
/// Tiny rows with gaps between them, as in x[:, :3], are loaded an element at a
/// time so that each row gets a lane. That beats reducing each row by itself up
/// to this length, times the number of passes that the kind makes over a leaf.
inline constexpr int64_t kLongestPickedRow = 4;
/// In the JIT, packing short slices into vectors takes a kernel for each length
/// and saves a few nanoseconds a slice. That is worth compiling only for input
/// with at least this many slices, or this many elements.
inline constexpr int64_t kFewestPackedSlices = 2048;
inline constexpr int64_t kFewestPackedElements = 16384;
/// It is also worth it for slices of this many segments. Fewer suffice, since a
/// short segment that is not packed costs far more than a short slice.
inline constexpr int64_t kFewestPackedSegments = 128;
/// The widest slab that is packed beside others. A wider one fills most of a
/// vector by itself, so packing would not pay for its copy.
inline int64_t getWidestPackedSlab(int64_t lanes) { return lanes * 3 / 4; }
/// How many bytes of slabs are transposed into L1 at a time. Prefetches go out
/// only meanwhile, so small batches keep memory busy more evenly.
inline int64_t getTransposedBytes(bool prefetches) {
  return prefetches ? 2 << 10 : 8 << 10;
}
/// Fewer rows than this are too few for a tile. They would leave vectors empty
/// if they were transposed, and would not share the cost of starting the tile.
inline constexpr int64_t kFewestRowsPerTile = 32;
/// A tile `across_segments` has this many rows, whose states merge in vectors.
/// The last merges use few lanes, and so many rows make their cost small.
inline constexpr int64_t kSegmentsPerTile = 1024;
/// A strip takes the first leaf of all its slabs, then the second, and so on.
/// For packed slabs of several leaves it is only this many vectors wide, so
/// that memory is still read nearly in order.
inline constexpr int64_t kVectorsOfTallSlabs = 4;
/// Up to this length, transposing rows so that each has a lane costs less than
/// combining the lanes of each row's vector. That costs more for a state of
/// several fields, and most if it comes after each of two passes.
inline int64_t chooseLongestTransposedRow(const CpuTarget &target,
                                          int64_t sweeps,
                                          bool hasSeveralFields) {
  if (sweeps > 1)
    return 48;
  return hasSeveralFields ? target.vectorRegisters * 3 / 4 : 8;
}
/// How many rows `short_rows` takes at once. They share the work of combining
/// lanes and storing results, so it takes as many as the registers allow.
inline int64_t getShortRowsAtOnce(const CpuTarget &target) {
  return target.vectorRegisters / 4;
}
/// The longest row of `short_rows`. Out of the cache, `rows` takes over sooner:
/// it has more instructions, but reads each of its streams in order.
inline int64_t getShortRowBytes(bool isCached) { return isCached ? 256 : 128; }
/// A row of up to this many vectors takes as long to finish as to read. So it
/// gets a single register of the accumulators that are cheapest to finish.
inline constexpr int64_t kVectorsOfShortRow = 8;
/// A map computes this many vectors at once, which hide each other's latency.
/// More would push the constants of a function such as `exp` out of registers.
inline int64_t getVectorsPerMapStep(const CpuTarget &target) {
  return target.vectorRegisters / 8;
}
/// If its rows are too short for that, it takes a vector from each of several
/// rows, but from no more than this many.
inline constexpr int64_t kMostRowsTogether = 8;
/// A map that repeats one value along each row, such as the gradient of a sum,
/// spends its time on starting rows if they are at most this wide. It then
/// computes the values of many rows in one vector, and spreads them out.
inline constexpr int64_t kWidestSpreadRow = 4;
/// Rows of this many leaves or more get `long_rows`. They have enough leaves to
/// keep all of its streams busy most of the time.
inline constexpr int64_t kLongRowLeaves = 16;
/// A row is *decided* once no later element can change its result, as when
/// `any` has met a true. A kernel tests for that after each *stretch* of this
/// many bytes, which adds a few percent to the time of reading them.
inline constexpr int64_t kStretchBytes = 1024;
/// Rows of up to this many elements are never tested, as they have too little
/// to skip: two stretches, or two lines if the first elements often decide.
inline int64_t getLongestUnaskedRow(int64_t elementBytes, bool isDecidedSoon) {
  return 2 * (isDecidedSoon ? kCacheLineBytes : kStretchBytes) / elementBytes;
}
/// `long_rows` first searches this many bytes alone, in case they decide a row.
inline constexpr int64_t kProbedBytes = 2048;

//===----------------------------------------------------------------------===//
// Stages
//===----------------------------------------------------------------------===//

/// The input of one strip of rows in a staged op, such as a softmax. It fits in
/// any L1 cache, together with the terms that are kept for a later stage.
inline constexpr int64_t kStagedRowBytes = 16 << 10;
/// The size of a strip of columns in a staged op. It must be wide to read
/// memory well, so it may fill some of L2.
inline constexpr int64_t kStagedColumnBytes = 128 << 10;
/// Such a strip takes at least this much of each row, since shorter reads would
/// leave memory idle. A tall strip exceeds kStagedColumnBytes instead.
inline constexpr int64_t kShortestStagedRunBytes = 1024;
/// The largest strip that still waits in a core's share of the caches from one
/// step to the next. It also bounds the terms, such as a softmax's
/// exponentials, that a strip keeps on the stack.
inline constexpr int64_t kLargestStagedStripBytes = 1 << 20;
/// The longest row of which a strip takes several. A few such rows and their
/// terms stay in a small L2 cache.
inline constexpr int64_t kLongestKeptRow = 8192;
/// One strip prefetches the next, and may finish the one before. So a task
/// takes at least this many, as long as enough tasks remain.
inline constexpr int64_t kStripsPerStagedTask = 8;
/// A staged op cuts its slices into parts only if it has fewer strips than this
/// for each thread.
inline constexpr int64_t kFewestStagedStrips = 2;

//===----------------------------------------------------------------------===//
// Sorts
//===----------------------------------------------------------------------===//

/// Sorting an element into its place takes as long as reading this many bytes.
inline constexpr int64_t kBytesPerSortedPlace = 128;
/// Up to this many elements are sorted by comparing each with all the others,
/// which costs less than summing the buckets of a radix sort.
inline constexpr int64_t kMostRanked = 64;
/// The largest k for which `topk` gives each slice a lane. More keys and
/// positions would not fit in registers.
inline constexpr int64_t kMostPlacesInRegisters = 8;
/// Giving each row a lane means loading element by element. That pays for rows
/// up to this long; for longer ones, the fixed cost of a buffer is small.
inline constexpr int64_t kLongestGatheredRow = 256;
inline constexpr int64_t kFewestSlicesForLanes = 4;
/// The buffer of candidates of a `topk` holds this many times k. It then fills
/// so rarely that sorting it costs a constant for each element that gets in.
inline constexpr int64_t kBufferPerPlace = 4;
inline constexpr int64_t kSmallestBuffer = 32;
/// Threads share the sort of one slice only from this length on. Below it, they
/// lose more by waiting for one another between steps than they gain.
inline constexpr int64_t kShortestSharedSlice = 1 << 15;
/// The most threads that share one slice. Each has counters on the stack, and
/// a single thread sums them all.
inline constexpr int64_t kMostShares = 64;
/// A sort has this many workers for each thread, to balance the load. Each
/// needs a buffer, so beyond kSmallBuffer pairs a thread has just one.
inline constexpr int64_t kWorkersPerThread = 8;
inline constexpr int64_t kSmallBuffer = 4096;
/// `topk` cuts a slice only into parts of at least this many times its buffer.
inline constexpr int64_t kBuffersPerPart = 64;

//===----------------------------------------------------------------------===//
// Selections
//===----------------------------------------------------------------------===//

/// Selecting among the elements of a slice takes as long as reading this many
/// bytes for each.
inline constexpr int64_t kBytesPerSelectedElement = 16;
/// The work of a network for each key grows with the square of the logarithm of
/// the length, but it never mispredicts a branch. Up to these lengths it beats
/// quickselect, and quicksort.
inline constexpr int64_t kLongestSelectingNetwork = 256;
inline constexpr int64_t kLongestSortingNetwork = 2048;
/// Keeping a window in order takes work in proportion to its length. Up to this
/// one it beats the linked lists, whose work is constant but scalar.
inline constexpr int64_t kLongestWindowInLane = 768;
/// With keys of 64 bits, those lengths are this many times shorter.
inline constexpr int64_t kCostOfWideKeys = 4;
/// From this length on, sampling a slice costs less than copying it.
inline constexpr int64_t kShortestSampledSlice = 1 << 17;
/// Threads share such slices unless they could copy at least this many each by
/// itself. About kColumnsPerCopy columns are copied together.
inline constexpr int64_t kFewestCopiedSlices = 16;
inline constexpr int64_t kColumnsPerCopy = 8;
/// They share every longer slice, whose copy would leave the caches.
inline constexpr int64_t kLongestCopiedSlice = 1 << 20;

} // namespace mlir::red

#endif // RED_SCHEDULE_CPU_CPUTHRESHOLDS_H
