// Maps that transpose. A map's vectors run along its last group, where its
// output is dense. An input is *crosswise* if it is dense along another group
// instead, as x is in y[i, j] = x[j, i] + b[j]. Gathering a vector of it would
// touch one cache line for each lane.
//
// So such a map goes one tile at a time. It first transposes the tile of each
// crosswise input, in squares of registers, into a copy on the stack. Then it
// runs as any other map does, and reads the copies. The map's body is compiled
// only once, even if only the run can tell which inputs are crosswise.

#ifndef RED_LIB_CONVERSION_REDTOVECTOR_CROSSWISE_H
#define RED_LIB_CONVERSION_REDTOVECTOR_CROSSWISE_H

#include "Conversion/Common/CallingConvention.h"

namespace mlir::red {

class CrosswiseInputs {
public:
  CrosswiseInputs(Emitter &emitter, const Core &core);

  Condition exist() const { return bytesPerPoint != 0; }
  /// The map's kept groups, in an order in which the crosswise inputs are dense
  /// along the last but one. That one counts the *rows* of a tile.
  ArrayRef<Group> getGroups() const { return map.layout.kept; }
  /// The most rows and columns of a tile, if there are crosswise inputs.
  Index getHeight() const { return height; }
  Index getWidth() const { return width; }

  /// Transposes one tile of the matrix that starts at `origin`. Then gives
  /// `write` a map that reads the copies, and the tile's offsets in that map.
  void withTile(const Offsets &origin, Span rows, Span columns,
                function_ref<void(const Core &, const Offsets &)> write) const;

private:
  Condition isCrosswise(size_t input, const Group &down) const;
  Condition isAnyCrosswise(const Group &down) const;

  Emitter &emitter;
  Core map;
  /// The sum of the element sizes of the crosswise inputs.
  Index bytesPerPoint;
  Index height;
  Index width;
  /// The elements from one row of a copy to the next.
  Index pitch;
};

} // namespace mlir::red

#endif // RED_LIB_CONVERSION_REDTOVECTOR_CROSSWISE_H
