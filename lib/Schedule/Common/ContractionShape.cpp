#include "red/Schedule/Common/ContractionShape.h"

using namespace mlir;
using namespace mlir::red;

ContractionShape::ContractionShape(const Layout &layout, size_t along)
    : columns(layout.kept[along]) {
  for (size_t input = 0; input < layout.getNumInputs(); ++input)
    (movesAcross(input) ? columnInputs : rowInputs).push_back(input);
  for (auto [number, group] : llvm::enumerate(layout.kept)) {
    bool isShared = true;
    for (size_t input : columnInputs)
      isShared &= group.strides[input].is(0);
    if (number != along)
      (isShared ? rows : batch).push_back(group);
  }
  sharesColumns = !rows.empty();
  if (!sharesColumns)
    std::swap(rows, batch);
  mergeKnownNeighbours(rows);
}

bool ContractionShape::movesDown(size_t input) const {
  return llvm::any_of(
      rows, [&](const Group &group) { return !group.strides[input].is(0); });
}

std::optional<Index> red::findSliceStride(const Layout &layout, size_t input) {
  auto own = llvm::map_to_vector(layout.reduced, [&](const Group &group) {
    return Group{group.extent, {group.strides[input]}};
  });
  mergeKnownNeighbours(own);
  return own.size() == 1 ? std::optional(own[0].strides[0]) : std::nullopt;
}
