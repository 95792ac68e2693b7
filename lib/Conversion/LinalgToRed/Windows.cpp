#include "Windows.h"

#include "red/Support/Evaluator.h"
#include "red/Transforms/Common/Draft.h"
#include "red/Transforms/Common/Extents.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::red;

namespace {
/// An index of the form stride * `windows` + dilation * `places`, in two loops.
/// A single window has no loop that counts it.
struct Slide {
  AffineExpr index;
  std::optional<unsigned> windows;
  unsigned places;
  WindowAxis axis;
  /// The elements along it, without the padding.
  std::optional<Extent> extent;
};

class WindowFinder {
public:
  WindowFinder(RewriterBase &rewriter, GenericOp op)
      : rewriter(rewriter), op(op), combiner(op.getCombiners().front()),
        maps(op.getIndexingMaps()), inputs(op.getInputs()) {
    maps.truncate(inputs.size());
  }

  void run() {
    if (!findSlides() || !slideTogether())
      return;
    foldPads();
    std::optional<bool> isReverse = findScan();
    rebuild(isReverse ? Form::Scan : Form::Window, isReverse.value_or(false));
  }

private:
  bool isReduced(size_t loop) {
    return llvm::is_contained(op.getReducedDims(), loop);
  }

  std::optional<Slide> matchSlide(AffineExpr index) {
    ArrayRef<int64_t> extents = op.getStaticExtents();
    auto map = AffineMap::get(extents.size(), 0, index);
    SmallVector<int64_t> point(extents.size(), 0);
    if (map.compose(point)[0] != 0)
      return std::nullopt;
    auto getFactor = [&](unsigned loop) {
      point[loop] = 1;
      int64_t factor = map.compose(point)[0];
      point[loop] = 0;
      return factor;
    };
    SmallVector<unsigned> kept;
    SmallVector<unsigned> reduced;
    for (unsigned loop = 0; loop < extents.size(); ++loop)
      if (index.isFunctionOfDim(loop))
        (isReduced(loop) ? reduced : kept).push_back(loop);
    if (reduced.size() != 1 || kept.size() > 1)
      return std::nullopt;
    Slide slide{index, std::nullopt, reduced[0], {}, {}};
    slide.axis.size = extents[slide.places];
    slide.axis.dilation = getFactor(slide.places);
    if (!kept.empty()) {
      slide.windows = kept[0];
      slide.axis.stride = getFactor(kept[0]);
    }
    return slide;
  }

  bool usesSlidingLoop(AffineExpr index) const {
    return llvm::any_of(slides, [&](const Slide &slide) {
      return index.isFunctionOfDim(slide.places) ||
             (slide.windows && index.isFunctionOfDim(*slide.windows));
    });
  }

  const Slide *findSlide(AffineExpr index) const {
    const Slide *found = llvm::find_if(
        slides, [&](const Slide &slide) { return slide.index == index; });
    return found == slides.end() ? nullptr : found;
  }

  WindowAttr describeWindows() const {
    return WindowAttr::get(
        rewriter.getContext(),
        llvm::map_to_vector(slides, std::mem_fn(&Slide::axis)), fill);
  }

  /// Reads the slides off the input that has the most axes. They must come in
  /// the order of their loops, which is the logical order of a window.
  bool findSlides() {
    model = *llvm::max_element(maps, [](AffineMap a, AffineMap b) {
      return a.getNumResults() < b.getNumResults();
    });
    for (AffineExpr index : model.getResults())
      if (std::optional<Slide> slide = matchSlide(index)) {
        if (usesSlidingLoop(index) ||
            (!slides.empty() && slide->places < slides.back().places))
          return false;
        slides.push_back(*slide);
      }
    return llvm::any_of(slides,
                        [](const Slide &each) { return each.windows; }) &&
           describeWindows();
  }

  /// Whether the inputs use the reduced loops, and those that count windows,
  /// in the slides alone.
  bool slideTogether() {
    for (AffineMap map : maps)
      for (AffineExpr index : map.getResults())
        if (usesSlidingLoop(index) && !findSlide(index))
          return false;
    return llvm::all_of(op.getReducedDims(), [&](int64_t loop) {
      return op.getStaticExtents()[loop] == 1 ||
             usesSlidingLoop(rewriter.getAffineDimExpr(loop));
    });
  }

  /// The constant with which `pad` fills, if it pads only axes that slide, and
  /// as the earlier inputs do. Notes that padding in `found`.
  Attribute matchPad(tensor::PadOp pad, AffineMap map,
                     MutableArrayRef<Slide> found) const {
    size_t sliding = 0;
    for (auto [axis, index, low, high] : llvm::enumerate(
             map.getResults(), pad.getMixedLowPad(), pad.getMixedHighPad())) {
      const Slide *slide = findSlide(index);
      std::optional<int64_t> before = getConstantIntValue(low);
      if (!slide && isZeroInteger(low) && isZeroInteger(high))
        continue;
      if (!slide || !before || *before < 0 || *before > kLargestWindow)
        return nullptr;
      Slide &own = found[slide - slides.begin()];
      Extent extent(pad.getSource(), static_cast<int64_t>(axis));
      if (own.extent && !(*own.extent == extent && own.axis.before == *before))
        return nullptr;
      own.extent = extent;
      own.axis.before = *before;
      ++sliding;
    }
    Attribute constant;
    Value value = pad.getConstantPaddingValue();
    return sliding == slides.size() && value &&
                   matchPattern(value, m_Constant(&constant))
               ? constant
               : nullptr;
  }

  /// Reads the sources of pads in place of them, if all inputs are pads, and
  /// the terms of the padding are constants.
  void foldPads() {
    SmallVector<Slide> padded = slides;
    SmallVector<Value> sources;
    DenseMap<Value, Attribute> constants;
    for (auto [number, input, map] : llvm::enumerate(inputs, maps)) {
      Value tensor = input;
      while (auto cast = tensor.getDefiningOp<tensor::CastOp>())
        tensor = cast.getSource();
      auto pad = tensor.getDefiningOp<tensor::PadOp>();
      Attribute constant = pad ? matchPad(pad, map, padded) : nullptr;
      if (!constant)
        return;
      constants[op.getBody()->getArgument(number)] = constant;
      sources.push_back(pad.getSource());
    }
    auto lookUp = [&](Value value) { return constants.lookup(value); };
    Evaluator evaluator(lookUp);
    auto terms = llvm::map_to_vector(combiner->getOperands(), [&](Value term) {
      return evaluator.evaluate(term);
    });
    if (!llvm::all_of(terms, llvm::IsaAndPresentPred<IntegerAttr, FloatAttr>))
      return;
    slides = padded;
    inputs = sources;
    fill = rewriter.getArrayAttr(terms);
  }

  /// Whether the padding changes no result. A +0 would turn a sum of -0 into
  /// +0, unless the start value of +0 does that anyway.
  bool isFillNeutral(CombineOp combine) const {
    CombinerAttr attr = combine.getCombiner();
    if (attr.getKind() != Kind::Sum || !attr.getInput().isFloat())
      return fill[0] == attr.getNeutralElement(attr.getInput());
    auto addsPositiveZero = [](Operation *user) {
      return isa<arith::AddFOp>(user) &&
             matchPattern(user->getOperand(0), m_PosZeroFloat());
    };
    return matchPattern(fill[0], m_NegZeroFloat()) ||
           (matchPattern(fill[0], m_PosZeroFloat()) &&
            llvm::all_of(combine->getUsers(), addsPositiveZero));
  }

  /// Whether the op is a reverse scan or a forward one. Nothing if it is none.
  std::optional<bool> findScan() {
    const Slide &slide = slides.front();
    const WindowAxis &axis = slide.axis;
    auto combine = dyn_cast<CombineOp>(*combiner);
    if (slides.size() != 1 || !fill || axis.stride != 1 || axis.dilation != 1 ||
        !combine || !combine.getCombiner().getInfo().canScan() ||
        !isFillNeutral(combine))
      return std::nullopt;
    int64_t length = op.getStaticExtents()[*slide.windows];
    if (ShapedType::isDynamic(length) || axis.size < length ||
        !(*slide.extent == Extent(rewriter.getIndexAttr(length))) ||
        (axis.before != 0 && axis.before != axis.size - 1))
      return std::nullopt;
    return axis.before == 0;
  }

  /// The loops of the new op, and what the indices of the old one become.
  struct Space {
    SmallVector<OpFoldResult> extents;
    SmallVector<int64_t> reducedDims;
    Indices loops;
    DenseMap<AffineExpr, AffineExpr> slides;
  };

  /// The loops follow the axes of the model, and so the order of its memory. A
  /// scan has one loop for both its elements and its results.
  Space createSpace(Form form) {
    ImplicitLocOpBuilder outside(op.getLoc(), op);
    SmallVector<OpFoldResult> old = op.getMixedExtents();
    Space space;
    space.loops.assign(old.size(), outside.getAffineConstantExpr(0));
    auto addLoop = [&](OpFoldResult extent) {
      space.extents.push_back(extent);
      return outside.getAffineDimExpr(space.extents.size() - 1);
    };
    auto keep = [&](function_ref<bool(unsigned)> isWanted) {
      for (auto [loop, extent] : llvm::enumerate(old))
        if (!isReduced(loop) && space.loops[loop] == 0 && isWanted(loop))
          space.loops[loop] = addLoop(extent);
    };
    keep([&](unsigned loop) { return !model.isFunctionOfDim(loop); });
    for (AffineExpr index : model.getResults()) {
      keep([&](unsigned loop) { return index.isFunctionOfDim(loop); });
      const Slide *slide = findSlide(index);
      if (!slide || space.slides.contains(index))
        continue;
      if (!slide->windows)
        addLoop(outside.getIndexAttr(1));
      if (form == Form::Window) {
        Index windows(&outside, space.extents.back());
        addLoop(slide->extent
                    ? slide->extent->get(outside)
                    : max(slide->axis.getSpan(windows), 0).getFolded(outside));
      }
      space.reducedDims.push_back(static_cast<int64_t>(space.extents.size()) -
                                  1);
      space.slides[index] = outside.getAffineDimExpr(space.reducedDims.back());
    }
    return space;
  }

  void rebuild(Form form, bool isReverse) {
    Space space = createSpace(form);
    if (form == Form::Window)
      combiner->setAttr(kWindowAttrName, describeWindows());
    else if (isReverse)
      combiner->setAttr(kReverseAttrName, rewriter.getUnitAttr());

    Draft draft(rewriter, op, form, space.extents, space.reducedDims);
    draft.align(op, space.loops);
    IRMapping known;
    for (auto [number, input, map] : llvm::enumerate(inputs, maps)) {
      Indices indices = draft.getIndices(op, number);
      for (auto [index, old] : llvm::zip_equal(indices, map.getResults()))
        index = space.slides.lookup_or(old, index);
      known.map(op.getBody()->getArgument(number),
                draft.read(input, indices, /*isLate=*/false));
    }
    for (auto [number, late] : llvm::enumerate(op.getLateInputs())) {
      size_t operand = inputs.size() + number;
      known.map(op.getBody()->getArgument(operand),
                draft.read(late, draft.getIndices(op, operand),
                           /*isLate=*/form == Form::Window));
    }
    draft.writeOutputs(op, draft.append(op, known));
    SmallVector<Value> read = op.getInputs();
    rewriter.replaceOp(op, draft.build());
    eraseIfUnread(rewriter, read);
  }

  RewriterBase &rewriter;
  GenericOp op;
  CombinerOpInterface combiner;
  /// The maps of the inputs, and the one that the slides are read off.
  SmallVector<AffineMap> maps;
  AffineMap model;
  SmallVector<Value> inputs;
  SmallVector<Slide> slides;
  /// The terms of the padding, if pads were folded.
  ArrayAttr fill;
};
} // namespace

void red::findWindows(RewriterBase &rewriter, GenericOp op) {
  // On memrefs an output holds its own start values, and the kernel of a window
  // may write a result twice.
  if (op.hasPureTensorSemantics() && op.getCombiners().size() == 1 &&
      op.getForm() != Form::Reduction)
    WindowFinder(rewriter, op).run();
}
