// What one call of a JIT function does, with a constant for every extent and
// stride.

#ifndef RED_LIB_JIT_WORK_H
#define RED_LIB_JIT_WORK_H

#include "FusedFunction.h"
#include "red/Transforms/Layout/Layout.h"

namespace mlir::red {

/// Arrays are numbered: the function's arguments, its results, and then the
/// temporaries, which carry values from one item to a later one.
struct Work {
  /// How an op moves through one array.
  struct Walk {
    size_t array;
    Addressing addressing;
  };
  /// The elements of an array from the lowest that an item touches to the
  /// highest. Of a temporary, an item takes all.
  struct Buffer {
    size_t array;
    int64_t lowest = 0;
    int64_t size = 0;
  };
  /// The number of an argument, or else the bits of a constant.
  struct Scalar {
    std::optional<size_t> argument;
    int64_t bits = 0;
  };
  /// A `cf.assert` of the flag that an item has written to a temporary.
  struct Check {
    size_t array;
    Operation *assertion;
  };
  /// How an item of a nest (Nests.h) repeats for each band. Its layout is that
  /// of the first band.
  struct Repeat {
    /// Whether it starts the loop that the next items of its nest share.
    bool isHead;
    /// The op's loop along the rows, their number, and that of one band.
    int64_t loop;
    int64_t rows;
    int64_t height;
    /// How far each operand moves on from one row to the next.
    SmallVector<int64_t> strides = {};
  };
  /// One op in the normal form.
  struct Item {
    mutable GenericOp op;
    Layout layout;
    SmallVector<Buffer> buffers;
    /// After those of `op` come the extent and the stride of each axis that it
    /// gathers along.
    SmallVector<Scalar> scalars;
    std::optional<Repeat> repeat;
    SmallVector<Check, 0> checks = {};
  };
  struct Temporary {
    Type element;
    int64_t size;
  };

  explicit Work(const FusedFunction &function)
      : numOperands(function.operands.size()) {}

  /// `walks` has one for each shaped operand of `op`. Fails as the kernel
  /// would, say for an empty slice of an `argmax`, but before any item has run.
  llvm::Error addItem(GenericOp op, ArrayRef<Walk> walks,
                      ArrayRef<int64_t> extents, ArrayRef<int64_t> reducedDims,
                      SmallVector<Scalar> scalars,
                      const std::optional<Repeat> &repeat = std::nullopt);
  bool isTemporary(size_t array) const { return array >= numOperands; }

  size_t numOperands;
  SmallVector<Item, 1> items;
  SmallVector<Temporary> temporaries;
  /// Only for a function of arrays.
  SmallVector<SmallVector<int64_t>, 2> resultShapes;
};

/// The offset 0, and the strides of `array`.
Addressing getAddressing(const RedArray &array);

/// The bits of an integer or a float, if `constant` is one.
std::optional<int64_t> getBits(Attribute constant);

/// Checks that a function of a slice has become one reduction of its arguments.
LogicalResult verifySliceFunction(const FusedFunction &fused);
/// The work of such a function on each slice along `axes`.
llvm::Expected<Work> traceSlices(const FusedFunction &fused, uint64_t axes,
                                 Arrays arrays);

/// The work of a function of arrays, for dense results. Gives nothing if the
/// function does more than run `red.generic` ops one after another. `bandBytes`
/// is as for `red-tile-nests`.
llvm::Expected<std::optional<Work>>
traceArrays(const FusedFunction &fused, Arrays arguments, int64_t bandBytes);

} // namespace mlir::red

#endif // RED_LIB_JIT_WORK_H
