#include "Operands.h"

#include "Buffers.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/TypeUtilities.h"
#include "red/Combiner/LaneWise.h"
#include "red/Dialect/Stages.h"

using namespace mlir;
using namespace mlir::red;

/// The most lanes of a partial vector that are gathered without a loop.
static constexpr int64_t kMostUnrolledTail = 16;

Operands::Operands(Emitter &emitter, StridedOp op, ValueRange values,
                   const Instructions &instructions, unsigned maskedLoadBits)
    : emitter(emitter), op(op),
      buffers(values.take_front(op.getBuffers().size())),
      scalars(values.take_back(op.getScalars().size())),
      instructions(instructions), maskedLoadBits(maskedLoadBits) {
  // These are moved as integers. A memref holds a byte for each `i1`, but a
  // vector load would read bits. LLVM converts narrow floats that a CPU lacks,
  // even if it only moves them. And in a GPU kernel, `index` may be narrower
  // than it is in memory. No upstream op changes an element type; both types
  // lower to one descriptor.
  for (Value &buffer : buffers) {
    auto type = cast<MemRefType>(buffer.getType());
    if (type.getElementType().isFloat() &&
        !isNarrowFloat(type.getElementType()))
      continue;
    MemRefType integers = MemRefType::Builder(type).setElementType(
        emitter.getIntegerType(8 * getElementBytes(buffer)));
    buffer = castUnrealized(emitter, integers, buffer);
  }
}

bool Operands::holdsPositions(size_t operand) {
  if (operand >= getNumInputs() + op.getLateInputs().size())
    return false;
  BlockArgument element = op.getBody()->getArgument(operand);
  return PositionOp::takes(element) || isGathered(element);
}

bool Operands::isLoaded(size_t operand) {
  return !holdsPositions(operand) && !hasNoElements(buffers[operand].getType());
}

int64_t Operands::getBits(size_t operand) {
  return getLoadedType(operand).getIntOrFloatBitWidth();
}

Type Operands::getLoadedType(size_t operand) {
  return holdsPositions(operand) ? emitter.getI64Type()
                                 : getElementTypeOrSelf(buffers[operand]);
}

static Index getSize(Emitter &emitter, Value buffer) {
  return emitter.index(
      memref::getMixedSize(emitter, emitter.getLoc(), buffer, 0));
}

Index Operands::getEnd(size_t operand) {
  return isLoaded(operand) ? getSize(emitter, buffers[operand])
                           : llvm::maxIntN(63);
}

Lanes Operands::getMask(const Access &access, unsigned bits) {
  if (!access.valid || access.valid->is(access.lanes) || access.lanes == 1)
    return {};
  // Lanes as wide as the data's give a mask that needs no conversion.
  return Lanes::tailMask(emitter, emitter.getIntegerType(bits), access.lanes,
                         *access.valid);
}

Lanes Operands::loadContiguous(Value buffer, Index offset,
                               const Access &access) {
  Type element = getElementTypeOrSelf(buffer);
  unsigned bits = element.getIntOrFloatBitWidth();
  Index valid = access.valid.value_or(access.lanes);
  if (valid.is(access.lanes))
    return emitter.load(buffer, offset, access.lanes, access.isAligned);

  if (bits >= maskedLoadBits) {
    Lanes zero = Lanes::number(emitter, element, access.lanes, 0);
    return Lanes(emitter,
                 vector::MaskedLoadOp::create(emitter, zero.getType(), buffer,
                                              offset.get(emitter),
                                              getMask(access, bits), zero));
  }

  // Spare lanes may read on into the buffer. Only at its end is a copy needed.
  State loaded = emitter.choose(
      offset + access.lanes <= getSize(emitter, buffer),
      [&] { return State{{emitter.load(buffer, offset, access.lanes)}}; },
      [&] {
        Value copy = emitter.allocateOnStack(element, access.lanes);
        emitter.store(Lanes::number(emitter, element, access.lanes, 0), copy,
                      0);
        emitter.loop(valid, [&](Index i) {
          emitter.store(emitter.load(buffer, offset + i), copy, i);
        });
        return State{{emitter.load(copy, 0, access.lanes)}};
      });
  return loaded[0][0];
}

/// Loads all from the first element to the last, and picks those that count.
Lanes Operands::loadEvery(Value buffer, Index offset, int64_t stride,
                          int64_t lanes) {
  Lanes picked = emitter.load(buffer, offset, lanes);
  for (int64_t piece = 1; piece < stride; ++piece) {
    int64_t first = std::min(piece * lanes, (lanes - 1) * (stride - 1));
    picked = picked.shuffle(
        emitter.load(buffer, offset + first, lanes), lanes, [&](int64_t lane) {
          int64_t wanted = lane * stride;
          if (wanted / lanes == piece)
            return lanes + wanted - first;
          return piece == 1 && wanted < lanes ? wanted : lane;
        });
  }
  return picked;
}

Lanes Operands::gather(Value buffer, Index offset, Index stride,
                       const Access &access) {
  bool isPartial = access.valid && !access.valid->is(access.lanes);
  if (isPartial && access.lanes > kMostUnrolledTail) {
    // A loop keeps the code small, though the last load waits for its stores.
    Value copy =
        emitter.allocateOnStack(getElementTypeOrSelf(buffer), access.lanes);
    emitter.store(emitter.load(buffer, offset).splat(access.lanes), copy, 0);
    emitter.loop(1, *access.valid, 1, [&](Index i) {
      emitter.store(emitter.load(buffer, offset + stride * i), copy, i);
    });
    return emitter.load(copy, 0, access.lanes);
  }
  SmallVector<Value> elements;
  for (int64_t lane = 0; lane < access.lanes; ++lane) {
    elements.push_back(emitter.load(buffer, offset));
    // Spare lanes repeat the last element.
    offset = offset +
             (isPartial ? select(*access.valid > lane + 1, stride, 0) : stride);
  }
  return fromScalars(emitter, elements);
}

Lanes Operands::load(size_t operand, const Access &access) {
  if (isLoaded(operand))
    return loadElements(operand, access);
  Type type = getLoadedType(operand);
  int64_t lanes = access.lanes;
  if (!holdsPositions(operand))
    return Lanes::number(emitter, type, lanes, 0);
  Lanes first = Lanes::index(emitter, type, lanes, access.offsets[operand]);
  return lanes == 1 ? first
                    : first + Lanes::iota(emitter, type, lanes) *
                                  Lanes::index(emitter, type, lanes,
                                               access.strides[operand]);
}

Lanes Operands::loadElements(size_t operand, const Access &access) {
  Value buffer = buffers[operand];
  Index offset = access.offsets[operand];
  int64_t lanes = access.lanes;
  if (lanes == 1 || access.strides[operand].is(0))
    return emitter.load(buffer, offset).splat(lanes);
  Index stride = access.strides[operand];
  if (stride.is(1))
    return loadContiguous(buffer, offset, access);
  if (access.testsStrides && !stride.getConstant()) {
    auto loadWith = [&](Index known) {
      Offsets strides(access.strides);
      strides[operand] = known;
      Access own = access;
      own.strides = strides;
      own.testsStrides = false;
      return State{{loadElements(operand, own)}};
    };
    return emitter.choose(
        stride == 1, [&] { return loadWith(1); },
        [&] {
          return emitter.choose(
              stride == 0, [&] { return loadWith(0); },
              [&] { return loadWith(stride); });
        })[0][0];
  }
  if ((stride > 1 && stride <= kLongestShuffledStride).isTrue() &&
      !access.valid && !instructions.wordLanes &&
      lanes >= kLongestShuffledStride)
    return loadEvery(buffer, offset, *stride.getConstant(), lanes);
  if (!stride.is(-1) || access.valid)
    return gather(buffer, offset, stride, access);
  return reverseLanes(emitter.load(buffer, offset - (lanes - 1), lanes));
}

/// Spare lanes may have any offset, so each is kept within the buffer.
Lanes Operands::loadEach(Value buffer, Lanes offsets) {
  int64_t lanes = offsets.size();
  offsets = offsets.apply<arith::MinUIOp>(Lanes::index(
      emitter, offsets.getElementType(), lanes, getSize(emitter, buffer) - 1));
  SmallVector<Value> elements;
  for (int64_t lane = 0; lane < lanes; ++lane)
    elements.push_back(
        emitter.load(buffer, emitter.toIndex(offsets.extract(lane))));
  return fromScalars(emitter, elements);
}

/// If all lanes have the same index, as along a row of an embedding, they are
/// loaded like any other operand's, from that much further on.
Lanes Operands::loadGathered(GatherOp gather, Lanes offsets, Lanes shifts,
                             const Access *access) {
  size_t table = gather.getTableNumber();
  if (!access || access->lanes == 1)
    return loadEach(buffers[table], offsets + shifts);

  Condition haveOneIndex = true;
  SmallVector<Value> sources;
  SetVector<Value> needed(llvm::from_range, gather.getIndices());
  for (size_t next = 0; next < needed.size(); ++next) {
    if (Operation *inner = needed[next].getDefiningOp()) {
      haveOneIndex = haveOneIndex && !takesWholeSlice(inner);
      needed.insert_range(inner->getOperands());
    } else if (size_t operand =
                   cast<BlockArgument>(needed[next]).getArgNumber();
               operand < getNumInputs() + op.getLateInputs().size()) {
      sources.push_back(needed[next]);
      if (!hasNoElements(buffers[operand].getType()))
        haveOneIndex = haveOneIndex && access->strides[operand] == 0;
    }
  }
  auto loadRow = [&] {
    Fields loaded = llvm::map_to_vector<4>(sources, [&](Value source) {
      return load(cast<BlockArgument>(source).getArgNumber(),
                  {access->offsets});
    });
    Access row = *access;
    row.offsets[table] =
        row.offsets[table] +
        emitter.toIndex(evaluate(gather.getIndices(), sources, loaded, 1)[0]);
    row.isAligned = false;
    row.testsStrides = true;
    if (access->onGatheredRow)
      access->onGatheredRow(table, row);
    return State{{loadElements(table, row)}};
  };
  return emitter.choose(haveOneIndex, loadRow, [&] {
    return State{{loadEach(buffers[table], offsets + shifts)}};
  })[0][0];
}

Fields Operands::evaluate(ValueRange roots, ValueRange leaves,
                          const Fields &values, int64_t lanes,
                          const Access *access) {
  bool computes = llvm::any_of(
      roots, [&](Value root) { return !llvm::is_contained(leaves, root); });
  // A kind that asks whether its elements are nonzero takes any byte.
  auto needsOne = [](Operation *user) {
    auto combine = dyn_cast<CombineOp>(user);
    return !combine || combine.getCombiner().getInfo().term != Term::IsNonzero;
  };
  IRMapping known;
  auto define = [&](Value leaf, Lanes value) {
    // Combiners and stores take a boolean as its byte, which keeps loads wide.
    if (!leaf.getType().isInteger(1) || value.getBits() == 1)
      value = value.bitcast(leaf.getType());
    else if (computes)
      value = value != value.like(0);
    else if (llvm::any_of(leaf.getUsers(), needsOne))
      value = value.apply<arith::MinUIOp>(value.like(1));
    known.map(leaf, Value(value));
  };
  for (auto [leaf, value] : llvm::zip_equal(leaves, values))
    if (auto argument = dyn_cast<BlockArgument>(leaf);
        argument && isGathered(argument))
      known.map(leaf, Value(value));
    else
      define(leaf, value);

  for (auto [argument, scalar] : llvm::zip_equal(
           op.getBody()->getArguments().take_back(scalars.size()), scalars))
    known.map(argument, Value(Lanes(emitter, scalar).splat(lanes)));

  auto lookUp = [&](ValueRange sought) {
    return llvm::map_to_vector<4>(
        sought, [&](Value each) { return Lanes(emitter, known.lookup(each)); });
  };
  // The body is in order, so one pass finds all that the leaves determine.
  for (Operation &inner : op.getBody()->without_terminator()) {
    if (!computes || takesWholeSlice(&inner) || isa<PickOp>(inner) ||
        !llvm::all_of(inner.getOperands(),
                      [&](Value operand) { return known.contains(operand); }))
      continue;
    Fields operands = lookUp(inner.getOperands());
    if (auto gather = dyn_cast<GatherOp>(inner))
      define(gather,
             loadGathered(gather, operands.front(), operands.back(), access));
    else
      known.map(inner.getResults(),
                llvm::to_vector_of<Value>(emitOnLanes(emitter, &inner, operands,
                                                      lanes, instructions)));
  }
  return lookUp(roots);
}

Fields Operands::runPrologue(const Fields &loaded, const Access *access) {
  return evaluate(getTerms(*op.getBody()),
                  op.getBody()->getArguments().take_front(getNumInputs()),
                  loaded, loaded.front().size(), access);
}

Fields Operands::runMap(const Fields &loaded) {
  Block *body = op.getBody();
  return evaluate(body->getTerminator()->getOperands(),
                  body->getArguments().take_front(loaded.size()), loaded, 1);
}

Terms Operands::read(const Access &access) {
  Fields loaded;
  for (size_t input = 0; input < getNumInputs(); ++input)
    loaded.push_back(load(input, access));
  Lanes mask = getMask(access, loaded.front().getBits());
  return {runPrologue(loaded, &access), mask};
}

Lanes Operands::toStored(size_t operand, Lanes value) {
  return value.getBits() == 1
             ? value.cast<arith::ExtUIOp>(emitter.getI8Type())
             : value.bitcast(getElementTypeOrSelf(buffers[operand]));
}

void Operands::store(size_t operand, const Access &access, Lanes value) {
  Value buffer = buffers[operand];
  Index offset = access.offsets[operand];
  value = toStored(operand, value);
  if (access.lanes == 1)
    return emitter.store(value, buffer, offset);

  if (access.isStreamed) {
    auto store =
        vector::StoreOp::create(emitter, value, buffer, offset.get(emitter));
    store.setNontemporal(true);
    // A wider store is aligned only to a cache line.
    return store.setAlignment(
        std::min<int64_t>(value.size() * value.getBits() / 8, 64));
  }
  Index stride = access.strides[operand];
  Index valid = access.valid.value_or(access.lanes);
  emitter.when(
      stride == 1 && (valid == access.lanes || access.maySpill),
      [&] { emitter.store(value, buffer, offset); },
      [&] {
        // A CPU that can mask only wider elements does it slowly in a store.
        emitter.when(
            maskedLoadBits == 8 && access.valid && stride == 1,
            [&] {
              vector::MaskedStoreOp::create(
                  emitter, buffer, offset.get(emitter),
                  Lanes::tailMask(emitter, emitter.getI8Type(), access.lanes,
                                  valid),
                  value);
            },
            [&] { scatter(buffer, offset, stride, valid, value); });
      });
}

void Operands::scatter(Value buffer, Index offset, Index stride, Index count,
                       Lanes value) {
  Value copy = emitter.allocateOnStack(value.getElementType(), value.size());
  emitter.store(value, copy, 0);
  emitter.loop(count, [&](Index i) {
    emitter.store(emitter.load(copy, i), buffer, offset + stride * i);
  });
}

/// The outputs that an epilogue writes: all, unless the op is staged.
static SmallVector<size_t> getSliceOutputs(StridedOp op) {
  auto outputs = llvm::to_vector(llvm::seq(op.getOutputs().size()));
  if (op.isStaged()) {
    Stages stages(op);
    llvm::erase_if(outputs,
                   [&](size_t output) { return stages.writesPoints(output); });
  }
  return outputs;
}

Fields Operands::evaluateInEpilogue(ValueRange roots, const Access &access,
                                    const Fields &results) {
  Block *body = op.getBody();
  SmallVector<Value> leaves;
  for (Operation &inner : *body)
    if (takesWholeSlice(&inner) || isa<PickOp>(inner))
      llvm::append_range(leaves, inner.getResults());
  leaves.truncate(results.size());
  Fields values = results;
  // The epilogue of a scan runs at each point, and so may use the inputs too.
  for (size_t operand : llvm::seq(op.isScan() ? 0 : getNumInputs(),
                                  getNumInputs() + op.getLateInputs().size())) {
    leaves.push_back(body->getArgument(operand));
    values.push_back(load(operand, access));
  }
  return evaluate(roots, leaves, values, access.lanes, &access);
}

Fields Operands::runEpilogue(const Access &access, const Fields &results) {
  SmallVector<Value> roots;
  for (size_t output : getSliceOutputs(op))
    roots.push_back(op.getBody()->getTerminator()->getOperand(output));
  return evaluateInEpilogue(roots, access, results);
}

void Operands::write(const Access &access, const Fields &results) {
  size_t numLate = op.getLateInputs().size();
  for (auto [output, value] :
       llvm::zip_equal(getSliceOutputs(op), runEpilogue(access, results)))
    store(getNumInputs() + numLate + output, access, value);
}

void Operands::writeTogether(ArrayRef<Access> accesses) {
  if (accesses.size() == 1)
    return write(accesses.front(), {});
  Block *body = op.getBody();
  ValueRange late = body->getArguments().take_front(op.getLateInputs().size());
  Fields loaded;
  for (size_t input = 0; input < late.size(); ++input)
    loaded.push_back(concatenate(llvm::map_to_vector(
        accesses, [&](const Access &each) { return load(input, each); })));
  int64_t lanes = accesses.front().lanes;
  Fields values = evaluate(body->getTerminator()->getOperands(), late, loaded,
                           lanes * static_cast<int64_t>(accesses.size()));
  for (auto [output, value] : llvm::enumerate(values))
    for (auto [number, access] : llvm::enumerate(accesses))
      store(late.size() + output, access,
            value.slice(static_cast<int64_t>(number) * lanes, lanes));
}
