#include "Crosswise.h"

#include "Conversion/Common/Buffers.h"
#include "Conversion/Common/Operands.h"
#include "Shuffles.h"
#include "red/Schedule/Cpu/CpuThresholds.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::red;

/// The room for the copies of one tile, and the rows of a tile in a large
/// matrix. Both operands then move in runs of several cache lines. Larger tiles
/// were no faster, and prefetching made strides of a power of two slower.
static constexpr int64_t kTileBytes = 32 << 10;
static constexpr int64_t kTileRows = 64;
static constexpr int64_t kSmallestSquare = 4;
static constexpr int64_t kLargestSquare = 16;
/// A smaller matrix is gathered in less time than it takes to start a tile.
static constexpr int64_t kFewestTransposedPoints = 64;

/// A flat buffer that may start anywhere.
static MemRefType getAnyBufferType(Type element) {
  return MemRefType::get(
      ShapedType::kDynamic, element,
      StridedLayoutAttr::get(element.getContext(), ShapedType::kDynamic, {1}));
}

static Value castToAnyBuffer(Emitter &emitter, Value buffer) {
  return emitter.createOrFold<memref::CastOp>(
      getAnyBufferType(getElementTypeOrSelf(buffer)), buffer);
}

/// Defines a function that copies `source[first + row + column * stride]` to
/// `copy[at + row * pitch + column]`, in squares of up to `side` elements.
static void defineTransposer(Emitter &emitter, func::FuncOp function,
                             int64_t side) {
  emitter.define(function, [&](ValueRange arguments) {
    Value source = arguments[0];
    Value copy = arguments[1];
    auto next = arguments.begin() + 2;
    Index first = emitter.index(*next++);
    Index stride = emitter.index(*next++);
    Index at = emitter.index(*next++);
    Index pitch = emitter.index(*next++);
    Index rows = emitter.index(*next++);
    Index columns = emitter.index(*next++);
    auto moveSquare = [&](Index row, Index column, int64_t size) {
      SmallVector<Lanes> vectors;
      Index from = first + row + column * stride;
      for (int64_t i = 0; i < size; ++i) {
        vectors.push_back(emitter.load(source, from, size));
        // With two or three columns, the last one fills the rest of a square.
        Condition hasNext = size > kSmallestSquare || columns > i + 1;
        from = from + select(hasNext, stride, 0);
      }
      Index to = at + row * pitch + column;
      for (Lanes vector : transposeSquare(vectors))
        emitter.store(vector, copy, std::exchange(to, to + pitch));
    };
    // The last square in each direction overlaps the one before it.
    auto moveSquares = [&](int64_t size) {
      emitter.loop(0, columns, size, [&](Index column) {
        column = max(min(column, columns - size), 0);
        emitter.loop(0, rows, size, [&](Index row) {
          moveSquare(min(row, rows - size), column, size);
        });
      });
    };
    emitter.when(
        side == kSmallestSquare || min(rows, columns) >= side,
        [&] { moveSquares(side); }, [&] { moveSquares(kSmallestSquare); });
    func::ReturnOp::create(emitter);
  });
}

/// Calls the function of `defineTransposer`. A module has one for each size of
/// element and of square.
static void callTransposer(Emitter &emitter, int64_t vectorBits, Value source,
                           Value copy, ArrayRef<Index> numbers) {
  int64_t bits = 8 * getElementBytes(source);
  int64_t side = std::clamp(vectorBits / bits, kSmallestSquare, kLargestSquare);
  Type integers = getAnyBufferType(emitter.getIntegerType(bits));
  SmallVector<Value> arguments{castUnrealized(emitter, integers, source),
                               castUnrealized(emitter, integers, copy)};
  for (Index number : numbers)
    arguments.push_back(number.get(emitter));
  std::string name =
      ("red.transpose_" + Twine(side) + "xi" + Twine(bits)).str();
  if (!emitter.hasSymbol(name)) {
    func::FuncOp function =
        emitter.createFunction(name, ValueRange(arguments).getTypes(), {});
    function.setNoInline(true);
    defineTransposer(emitter, function, side);
  }
  func::CallOp::create(emitter, name, TypeRange(), arguments);
}

static void swapIf(Condition condition, Index &a, Index &b) {
  Index first = select(condition, b, a);
  b = select(condition, a, b);
  a = first;
}

CrosswiseInputs::CrosswiseInputs(Emitter &emitter, const Core &core)
    : emitter(emitter), map(core) {
  MutableArrayRef<Group> groups = map.layout.kept;
  if (groups.size() < 2)
    return;
  Group &down = groups[groups.size() - 2];
  for (Group &other : groups.drop_back(2)) {
    Condition swaps = isAnyCrosswise(other) && !isAnyCrosswise(down);
    swapIf(swaps, other.extent, down.extent);
    for (auto [a, b] : llvm::zip_equal(other.strides, down.strides))
      swapIf(swaps, a, b);
  }
  for (auto [input, buffer] : llvm::enumerate(map.op.getLateInputs()))
    bytesPerPoint = bytesPerPoint + select(isCrosswise(input, down),
                                           getElementBytes(buffer), 0);
  if (exist().isFalse())
    return;
  // Where the matrix is narrow in one direction, a tile grows in the other.
  Index points = kTileBytes / ceilPowerOfTwo(max(bytesPerPoint, 1));
  Index wanted = points / ceilPowerOfTwo(min(down.extent, kTileRows));
  width = min(groups.back().extent, max(wanted, kLargestSquare));
  pitch = ceilPowerOfTwo(max(width, kSmallestSquare));
  height = min(down.extent, points / pitch);
}

Condition CrosswiseInputs::isCrosswise(size_t input, const Group &down) const {
  // An operand that stands for positions, say, has no elements to copy.
  if (!llvm::all_of(map.op.getBody()->getArgument(input).getUsers(),
                    [](Operation *user) {
                      return isa<YieldOp>(user) || isLaneWise(user);
                    }))
    return false;
  // A few columns are only a few streams, and if their number is static, LLVM
  // makes better shuffles of the gather than a copy could be.
  const Group &across = map.layout.kept.back();
  if ((across.extent < kLargestSquare).isTrue())
    return false;
  return down.strides[input] == 1 &&
         abs(across.strides[input]) > kLongestShuffledStride &&
         down.extent >= kSmallestSquare && across.extent > 1 &&
         down.extent * across.extent >= kFewestTransposedPoints;
}

Condition CrosswiseInputs::isAnyCrosswise(const Group &down) const {
  Condition any = false;
  for (size_t input = 0; input < map.op.getLateInputs().size(); ++input)
    any = any || isCrosswise(input, down);
  return any;
}

/// The last tile in a direction may be too small for a square. Its copy then
/// starts a little earlier.
static Span widenToSquare(Span span, Index extent) {
  Index size = max(span.size, min(extent, kSmallestSquare));
  return {span.begin + span.size - size, size};
}

void CrosswiseInputs::withTile(
    const Offsets &origin, Span rows, Span columns,
    function_ref<void(const Core &, const Offsets &)> write) const {
  Core reader = map;
  MutableArrayRef<Group> groups = reader.layout.kept;
  Offsets first = advance(origin, groups.back().strides, columns.begin);
  if (groups.size() > 1)
    first = advance(first, groups[groups.size() - 2].strides, rows.begin);
  if (exist().isFalse())
    return write(map, first);

  Group &across = groups.back();
  Group &down = groups[groups.size() - 2];
  Span copiedRows = widenToSquare(rows, down.extent);
  Span copiedColumns = widenToSquare(columns, across.extent);
  SmallVector<Value> operands(map.operands);
  // Each copy starts at a cache line, and a load may read on past the last.
  int64_t roomBytes =
      kTileBytes +
      kCacheLineBytes * static_cast<int64_t>(map.op.getLateInputs().size() + 1);
  Value room = emitter.allocateOnStack(emitter.getI8Type(), roomBytes);
  Index usedBytes = 0;
  for (size_t input = 0; input < map.op.getLateInputs().size(); ++input) {
    Condition isCopied = isCrosswise(input, getGroups()[groups.size() - 2]);
    if (isCopied.isFalse())
      continue;
    Value source = castToAnyBuffer(emitter, operands[input]);
    int64_t bytes = getElementBytes(source);
    Value copy = castToAnyBuffer(
        emitter,
        memref::ViewOp::create(
            emitter,
            MemRefType::get(roomBytes / bytes, getElementTypeOrSelf(source)),
            room, Index(0).get(emitter), ValueRange()));
    Index at = usedBytes / bytes;
    Index stride = across.strides[input];
    emitter.when(isCopied, [&] {
      callTransposer(
          emitter, map.op.getCpuSchedule().getVectorBits(), source, copy,
          {origin[input] + copiedRows.begin + copiedColumns.begin * stride,
           stride, at, pitch, copiedRows.size, copiedColumns.size});
    });
    operands[input] = emitter.createOrFold<arith::SelectOp>(
        isCopied.get(emitter), copy, source);
    first[input] = select(isCopied,
                          at + (rows.begin - copiedRows.begin) * pitch +
                              (columns.begin - copiedColumns.begin),
                          first[input]);
    across.strides[input] = select(isCopied, 1, stride);
    down.strides[input] = select(isCopied, pitch, down.strides[input]);
    usedBytes =
        usedBytes +
        select(isCopied, roundUp(height * pitch * bytes, kCacheLineBytes), 0);
  }
  reader.operands = operands;
  write(reader, first);
}
