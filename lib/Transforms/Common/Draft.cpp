#include "red/Transforms/Common/Draft.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Dialect/Tensor/Utils/Utils.h"

using namespace mlir;
using namespace mlir::red;

static bool isOutside(Value value, Block *payload) {
  return value.getParentBlock() != payload;
}

/// Whether `value` is the same at every point, and safe to compute for none.
static bool isUniform(Value value, Block *payload) {
  Operation *op = value.getDefiningOp();
  return isOutside(value, payload) ||
         (op && isPure(op) && !dividesIntegers(op) &&
          op->getNumRegions() == 0 && !isa<linalg::IndexOp>(op) &&
          llvm::all_of(op->getOperands(), [&](Value operand) {
            return operand.getType().isIntOrIndexOrFloat() &&
                   isUniform(operand, payload);
          }));
}

Operation *red::findObstacle(Value value, Block *payload) {
  SetVector<Value> needed;
  needed.insert(value);
  for (size_t i = 0; i < needed.size(); ++i) {
    Value each = needed[i];
    Operation *op = each.getDefiningOp();
    if (!op || isOutside(each, payload)) {
      if (!isSupportedElementType(each.getType()))
        return payload->getParentOp();
    } else if (!isSupportedElementType(each.getType()) ||
               !isUniform(each, payload)) {
      if (!isLaneWise(op))
        return op;
      needed.insert_range(op->getOperands());
    }
  }
  return nullptr;
}

Draft::Draft(RewriterBase &rewriter, Operation *place, Form form,
             ArrayRef<OpFoldResult> extents, ArrayRef<int64_t> reducedDims)
    : rewriter(rewriter), place(place), form(form), extents(extents),
      reducedDims(reducedDims), builder(place->getLoc(), place->getContext()) {
  rewriter.setInsertionPoint(place);
  builder.setInsertionPointToEnd(body.get());
}

Draft::Draft(RewriterBase &rewriter, Operation *place, GenericOp model)
    : Draft(rewriter, place, model.getForm(), model.getMixedExtents(),
            model.getReducedDims()) {
  builder.setLoc(model.getLoc());
}

Value Draft::add(Value value, const Indices &indices, Role role) {
  for (const Operand &operand : operands)
    if (operand.value == value && operand.indices == indices &&
        operand.role == role)
      return operand.element;
  Value element =
      body->addArgument(getTypeInBody(value.getType()), builder.getLoc());
  operands.push_back({value, indices, element, role});
  return element;
}

Value Draft::read(Value tensor, const Indices &indices, bool isLate) {
  return add(tensor, indices, isLate ? Role::LateInput : Role::Input);
}

Value Draft::readPosition(unsigned dim) {
  Value counted = tensor::EmptyOp::create(rewriter, builder.getLoc(),
                                          extents[dim], builder.getI64Type());
  return PositionOp::create(builder,
                            read(counted, {builder.getAffineDimExpr(dim)},
                                 /*isLate=*/reducedDims.empty()));
}

Value Draft::capture(Value scalar) {
  if (auto constant = scalar.getDefiningOp<arith::ConstantOp>())
    return builder.clone(*constant)->getResult(0);
  return pass(scalar);
}

ValueRange Draft::combine(Value term, Kind kind, Type result, NanPolicy nan,
                          bool isUnsigned, FloatAttr correction) {
  Type input = term.getType();
  auto combiner =
      CombinerAttr::get(builder.getContext(), kind, input,
                        getDefaultAccumulator(kind, input, result), result,
                        isUnsigned, nan, Tie::First, correction, false, false);
  return CombineOp::create(builder, term, combiner).getResults();
}

Value Draft::hoist(Value value, Block *payload) {
  if (isOutside(value, payload))
    return value;
  IRMapping hoisted;
  Operation *op = value.getDefiningOp();
  for (Value operand : op->getOperands())
    hoisted.map(operand, hoist(operand, payload));
  rewriter.clone(*op, hoisted);
  return hoisted.lookup(value);
}

Value Draft::import(Value value, Block *payload, IRMapping &known) {
  if (Value copy = known.lookupOrNull(value))
    return copy;
  if (isSupportedElementType(value.getType()) && isUniform(value, payload)) {
    known.map(value, capture(hoist(value, payload)));
  } else {
    Operation *op = value.getDefiningOp();
    for (Value operand : op->getOperands())
      import(operand, payload, known);
    builder.clone(*op, known);
  }
  return known.lookup(value);
}

void Draft::write(Value element, Value output, const Indices &indices) {
  if (isa<TensorType>(output.getType()) &&
      llvm::any_of(outputs,
                   [&](const Operand &other) { return other.value == output; }))
    output = tensor::EmptyOp::create(
        rewriter, builder.getLoc(), output.getType(),
        tensor::createDynamicDimValues(rewriter, builder.getLoc(), output));
  outputs.push_back({output, indices, element, Role::Output});
}

Indices Draft::getIndices(GenericOp op, unsigned operand) {
  Indices renamed;
  for (Value symbol : op.getSymbols()) {
    symbols.insert(symbol);
    renamed.push_back(builder.getAffineSymbolExpr(llvm::find(symbols, symbol) -
                                                  symbols.begin()));
  }
  return llvm::map_to_vector(
      op.getIndexingMaps()[operand].getResults(), [&](AffineExpr index) {
        return index.replaceDimsAndSymbols(aligned.lookup(op), renamed);
      });
}

SmallVector<Value>
Draft::append(GenericOp op, IRMapping known,
              function_ref<SmallVector<Value>(CombinerAttr, Value)> recombine) {
  size_t numRead = op.getInputs().size() + op.getLateInputs().size();
  for (BlockArgument argument : op.getBody()->getArguments()) {
    unsigned number = argument.getArgNumber();
    if (known.contains(argument))
      continue;
    known.map(argument,
              number < numRead
                  ? read(op->getOperand(number), getIndices(op, number),
                         number >= op.getInputs().size())
                  : capture(op.getScalars()[number - numRead]));
  }
  for (Operation &inner : op.getBody()->without_terminator())
    if (auto combine = dyn_cast<CombineOp>(inner); combine && recombine)
      known.map(
          combine.getResults(),
          recombine(combine.getCombiner(), known.lookup(combine.getTerm())));
    else
      builder.clone(inner, known);
  return llvm::map_to_vector(op.getBody()->getTerminator()->getOperands(),
                             [&](Value value) { return known.lookup(value); });
}

void Draft::writeOutputs(GenericOp op, ValueRange elements) {
  for (auto [element, output] :
       llvm::zip_equal(elements, op.getOutputsMutable()))
    write(element, output.get(), getIndices(op, output.getOperandNumber()));
}

void Draft::eraseUnusedOps() {
  auto isWritten = [&](Value value) {
    return llvm::any_of(outputs, [&](const Operand &output) {
      return output.element == value;
    });
  };
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(*body)))
    if (op.use_empty() && llvm::none_of(op.getResults(), isWritten))
      op.erase();
  llvm::erase_if(operands, [&](const Operand &operand) {
    return operand.element.use_empty() && !isWritten(operand.element);
  });
}

bool Draft::readsInput() {
  eraseUnusedOps();
  return llvm::any_of(operands, [](const Operand &operand) {
    return operand.role == Role::Input;
  });
}

/// Gives each gather an operand of its own. `read` may have shared its table
/// with an op that loads `table[0, j]`, or with a gather along other axes.
void Draft::separateTables() {
  for (GatherOp gather : body->getOps<GatherOp>()) {
    Operand table = *llvm::find_if(operands, [&](const Operand &operand) {
      return operand.element == gather.getTable();
    });
    table.element = body->addArgument(gather.getType(), builder.getLoc());
    gather.getTableMutable().assign(table.element);
    operands.push_back(table);
  }
}

GenericOp Draft::build() {
  separateTables();
  eraseUnusedOps();

  SmallVector<AffineMap> maps;
  SmallVector<Value> elements;
  auto collect = [&](ArrayRef<Operand> list, Role role) {
    SmallVector<Value> values;
    for (const Operand &operand : list) {
      if (operand.role != role)
        continue;
      values.push_back(operand.value);
      if (role != Role::Output)
        elements.push_back(operand.element);
      if (role != Role::Scalar)
        maps.push_back(AffineMap::get(extents.size(), symbols.size(),
                                      operand.indices, builder.getContext()));
    }
    return values;
  };
  SmallVector<Value> inputs = collect(operands, Role::Input);
  SmallVector<Value> lateInputs = collect(operands, Role::LateInput);
  SmallVector<Value> destinations = collect(outputs, Role::Output);
  SmallVector<Type> resultTypes;
  if (isa<TensorType>(destinations.front().getType()))
    llvm::append_range(resultTypes, ValueRange(destinations).getTypes());

  rewriter.setInsertionPoint(place);
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  auto op = GenericOp::create(
      rewriter, builder.getLoc(), resultTypes, inputs, lateInputs, destinations,
      dynamicExtents, symbols.getArrayRef(), collect(operands, Role::Scalar),
      staticExtents, reducedDims, rewriter.getAffineMapArrayAttr(maps), form);

  YieldOp::create(builder,
                  llvm::map_to_vector(outputs, [](const Operand &each) {
                    return each.element;
                  }));
  unsigned drafted = body->getNumArguments();
  for (Value element : elements)
    element.replaceAllUsesWith(
        body->addArgument(element.getType(), builder.getLoc()));
  body->eraseArguments(0, drafted);
  op.getRegion().push_back(body.release());
  return op;
}
