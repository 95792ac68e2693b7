#include "PackedConstants.h"

#include "Conversion/Common/Contraction.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Schedule/Cpu/CpuThresholds.h"
#include "red/Schedule/Cpu/CpuTiles.h"
#include "red/Transforms/Common/Queries.h"

using namespace mlir;
using namespace mlir::red;

/// Panels are padded, and repeat what an op reads twice. They may be this many
/// times as large as the constant.
static constexpr int64_t kMostGrowth = 2;

/// Empty unless `global` is a constant with all its elements written out.
static ArrayRef<char> getBytes(memref::GlobalOp global) {
  ElementsAttr value = global ? global.getConstantInitValue() : nullptr;
  if (auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(value))
    return resource.getData();
  auto dense = dyn_cast_if_present<DenseElementsAttr>(value);
  if (!dense || dense.isSplat() || dense.getElementType().isInteger(1))
    return {};
  return dense.getRawData();
}

/// The offset of each point of `groups` in `input`, if they are all static.
static std::optional<SmallVector<int64_t>> listOffsets(ArrayRef<Group> groups,
                                                       size_t input) {
  SmallVector<int64_t> offsets{0};
  for (const Group &group : groups) {
    std::optional<int64_t> extent = group.extent.getConstant();
    std::optional<int64_t> stride = group.strides[input].getConstant();
    if (!extent || !stride)
      return std::nullopt;
    for (int64_t outer : std::exchange(offsets, {}))
      for (int64_t step = 0; step < *extent; ++step)
        offsets.push_back(outer + step * *stride);
  }
  return offsets;
}

namespace {
class Packer {
public:
  explicit Packer(ModuleOp module) : module(module), symbols(module) {}

  void pack(StridedOp op) {
    ImplicitLocOpBuilder builder(op.getLoc(), op);
    CpuScheduleAttr schedule = op.getCpuSchedule();
    size_t along = schedule.getTiles().getAlong();
    Layout layout = Layout::read(op, op.getDynamicLayout(), &builder);
    ContractionShape shape(layout, along);
    if (shape.columnInputs.size() != 1 ||
        shape.movesDown(shape.columnInputs[0]))
      return;
    size_t input = shape.columnInputs[0];
    int64_t panel = schedule.getTiles().getVectors() *
                    countTileLanes(op, schedule.getVectorBits());
    Value packed =
        createPanels(builder, op.getInputs()[input], layout.offsets[input],
                     layout, shape, input, panel);
    if (!packed)
      return;

    Index stride = panel;
    for (Group &group : llvm::reverse(layout.reduced))
      group.strides[input] = std::exchange(stride, stride * group.extent);
    layout.kept[along].strides[input] = stride / panel;
    stride = stride * ceilDiv(shape.columns.extent, panel);
    for (size_t number = layout.kept.size(); number-- > 0;)
      if (Group &group = layout.kept[number];
          number != along && !group.strides[input].is(0))
        group.strides[input] = std::exchange(stride, stride * group.extent);
    layout.offsets[input] = 0;

    SmallVector<Value> buffers = op.getBuffers();
    buffers[input] = packed;
    StridedOp copy =
        layout.createOp(builder, op.getForm(), op.getInputs().size(),
                        op.getLateInputs().size(), buffers, op.getScalars());
    copy.getRegion().takeBody(op.getRegion());
    copy.setScheduleAttr(schedule);
    copy->setAttr(kPackedColumnsAttrName, builder.getUnitAttr());
    Operation *view = op.getInputs()[input].getDefiningOp();
    op.erase();
    while (view && isOpTriviallyDead(view))
      std::exchange(view, view->getNumOperands() == 0
                              ? nullptr
                              : view->getOperand(0).getDefiningOp())
          ->erase();
  }

  void eraseUnusedConstants() {
    SymbolTableCollection tables;
    SymbolUserMap users(tables, module);
    for (memref::GlobalOp global : replaced)
      if (global.isPrivate() && users.useEmpty(global))
        global.erase();
  }

private:
  /// Null unless `buffer` is a constant, and `input` walks it by a static
  /// layout.
  Value createPanels(ImplicitLocOpBuilder &builder, Value buffer, Index offset,
                     const Layout &layout, const ContractionShape &shape,
                     size_t input, int64_t panel) {
    auto flat = buffer.getDefiningOp<memref::ReinterpretCastOp>();
    Value root = buffer;
    while (auto view = root.getDefiningOp<ViewLikeOpInterface>()) {
      // That op alone changes the type of the elements.
      if (isa<memref::ViewOp>(view))
        return nullptr;
      root = view.getViewSource();
    }
    auto getter = root.getDefiningOp<memref::GetGlobalOp>();
    auto global =
        getter ? symbols.lookup<memref::GlobalOp>(getter.getName()) : nullptr;
    ArrayRef<char> source = getBytes(global);
    if (!flat || source.empty())
      return nullptr;
    int64_t bytes = getElementBytes(buffer);
    SmallVector<Group> moving = llvm::filter_to_vector(
        shape.batch, [&](const Group &g) { return !g.strides[input].is(0); });
    Index first = offset + Index(nullptr, flat.getMixedOffsets().front());
    Index size = countPoints(moving) * roundUp(shape.columns.extent, panel) *
                 countPoints(layout.reduced);
    if (!first.getConstant() ||
        !(size > 0 &&
          size * bytes <= kMostGrowth * static_cast<int64_t>(source.size()))
             .isTrue())
      return nullptr;
    auto matrices = listOffsets(moving, input);
    auto columns = listOffsets(shape.columns, input);
    auto elements = listOffsets(layout.reduced, input);
    if (!matrices || !columns || !elements)
      return nullptr;

    // Spare columns repeat the last one.
    columns->resize(llvm::alignTo(columns->size(), panel), columns->back());
    std::vector<char> data(*size.getConstant() * bytes);
    char *next = data.data();
    const char *origin = source.data() + *first.getConstant() * bytes;
    for (int64_t matrix : *matrices)
      for (size_t begin = 0; begin < columns->size(); begin += panel)
        for (int64_t element : *elements)
          for (int64_t column : ArrayRef(*columns).slice(begin, panel))
            next = std::copy_n(origin + (matrix + element + column) * bytes,
                               bytes, next);
    replaced.insert(global);
    return read(builder, global.getName(),
                DenseElementsAttr::getFromRawBuffer(
                    RankedTensorType::get(*size.getConstant(),
                                          getElementTypeOrSelf(buffer)),
                    data));
  }

  /// A constant of these `elements`. Ops that pack a weight alike share it.
  Value read(ImplicitLocOpBuilder &builder, StringRef name,
             DenseElementsAttr elements) {
    auto type = MemRefType::get(elements.size(), elements.getElementType());
    memref::GlobalOp &global = created[elements];
    if (!global) {
      OpBuilder detached(builder.getContext());
      global = memref::GlobalOp::create(
          detached, builder.getLoc(), (name + "_packed").str(),
          builder.getStringAttr("private"), type, elements, /*constant=*/true,
          builder.getI64IntegerAttr(kCacheLineBytes));
      symbols.insert(global);
    }
    return memref::GetGlobalOp::create(builder, type, global.getName());
  }

  ModuleOp module;
  SymbolTable symbols;
  DenseMap<Attribute, memref::GlobalOp> created;
  SetVector<memref::GlobalOp> replaced;
};
} // namespace

void red::packConstants(ModuleOp module) {
  Packer packer(module);
  for (StridedOp op : collectOps<StridedOp>(module))
    // A rescue would read the constant by its strides.
    if (op.getForm() == Form::Contraction && !rescuesSlices(op))
      packer.pack(op);
  packer.eraseUnusedConstants();
}
