// Prints a kernel, a statement for each op. A vector becomes a variable for
// each lane, and a complex number two, but for the loads and stores of vectors.

#include "Steps.h"
#include "red/Support/Limits.h"
#include "red/Transforms/Common/Queries.h"

#include "mlir/Dialect/Complex/IR/Complex.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Support/IndentedOstream.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::red;
using llvm::formatv;
using Texts = Expressions::Texts;

static Type getScalarType(Type type) {
  type = getElementTypeOrSelf(type);
  auto complex = dyn_cast<ComplexType>(type);
  return complex ? complex.getElementType() : type;
}

static int64_t countScalars(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements();
  return isa<ComplexType>(type) ? 2 : 1;
}

/// Whether OpenCL has a vector of so many lanes.
static bool isVectorSize(int64_t lanes) {
  return lanes > 1 && lanes <= 16 && llvm::isPowerOf2_64(lanes);
}

namespace {
struct Buffer {
  /// The element whose indices are all 0.
  std::string pointer;
  StringRef space;
  Texts sizes;
  Texts strides;
};

class Printer {
public:
  Printer(gpu::GPUFuncOp kernel, const Expressions &expressions)
      : kernel(kernel), expressions(expressions),
        index(expressions.spellType(IndexType::get(kernel.getContext()))) {}

  FailureOr<PrintedKernel> run() {
    for (Operation *op : collectOps<Operation *>(kernel))
      if (!hasPrintableTypes(op))
        return refuse(op);
    if (!kernel.getBody().hasOneBlock() ||
        kernel.getNumPrivateAttributions() != 0)
      return refuse(kernel);
    out.indent();
    Texts parameters;
    for (Value argument :
         kernel.front().getArguments().take_front(kernel.getNumArguments()))
      parameters.append(takeParameter(argument));
    // Without `volatile`, PoCL 7.1 moves loads across barriers.
    for (Value array : kernel.getWorkgroupAttributions())
      declareArray(array, "volatile local ");
    if (failed(print(kernel.front(), {})))
      return failure();
    out.flush();
    std::string size;
    if (auto known = kernel.getKnownBlockSize())
      size = formatv("__attribute__((reqd_work_group_size({0})))\n",
                     llvm::make_range(known->begin(), known->end()));
    return PrintedKernel{formatv("{0}kernel void {1}(\n    {2}) {{\n{3}}\n",
                                 size, kernel.getName(),
                                 llvm::join(parameters, ",\n    "), body),
                         kinds};
  }

private:
  static LogicalResult refuse(Operation *op) {
    return reportLimit(op->getLoc(), "an op that has a form in OpenCL C",
                       "'" + op->getName().getStringRef() + "'");
  }

  bool hasPrintableTypes(Operation *op) const {
    SmallVector<Type> types(op->getResultTypes());
    for (Region &region : op->getRegions())
      llvm::append_range(types, region.getArgumentTypes());
    return llvm::all_of(types, [&](Type type) {
      auto vector = dyn_cast<VectorType>(type);
      auto buffer = dyn_cast<MemRefType>(type);
      bool makesBuffer = op == kernel || op->getNumRegions() == 0;
      return !spell(type).empty() &&
             !isa<TensorType, UnrankedMemRefType>(type) &&
             (!vector || (vector.getRank() == 1 && !vector.isScalable())) &&
             (!buffer ||
              (buffer.isStrided() && makesBuffer && !isa<arith::SelectOp>(op)));
    });
  }

  std::string spell(Type type) const {
    return expressions.spellType(getScalarType(type));
  }
  /// In memory, a boolean is a byte and an `index` 64 bits.
  std::string spellStored(Type type) const {
    type = getScalarType(type);
    return type.isIndex() ? "ulong" : type.isInteger(1) ? "uchar" : spell(type);
  }
  std::string createName(StringRef prefix) {
    return (prefix + Twine(counts[prefix]++)).str();
  }
  std::string get(Value scalar) { return values[scalar].front(); }

  std::string define(Type type, const Twine &expression,
                     StringRef prefix = "v") {
    std::string name = createName(prefix);
    // Clang tries to evaluate a `const`, which takes exponential time on a
    // chain.
    out << spell(type) << " " << name << " = " << expression << ";\n";
    return name;
  }

  //===--------------------------------------------------------------------===//
  // Memory
  //===--------------------------------------------------------------------===//

  /// With the sizes and strides that its type states.
  static Buffer describe(MemRefType type, std::string pointer,
                         StringRef space) {
    auto toTexts = [](ArrayRef<int64_t> numbers) {
      return llvm::map_to_vector(numbers,
                                 [](int64_t n) { return std::to_string(n); });
    };
    return {std::move(pointer), space,
            Texts(ArrayRef(toTexts(type.getShape()))),
            Texts(ArrayRef(toTexts(type.getStridesAndOffset().first)))};
  }

  std::string definePointer(Type type, StringRef space, const Twine &address) {
    std::string name = createName("data");
    std::string pointer = formatv("{0}{1} *", space, spellStored(type));
    out << pointer << name << " = (" << pointer << ")(" << address << ");\n";
    return name;
  }

  /// Also notes what becomes of each word that the host passes for `argument`.
  Texts takeParameter(Value argument) {
    Texts parameters;
    auto take = [&](Type type, StringRef prefix) {
      std::string stored = type.isIndex() ? index : spellStored(type);
      kinds += std::to_string(
          llvm::PowerOf2Ceil(llvm::divideCeil(expressions.getBits(type), 8)));
      std::string name = createName(prefix);
      parameters.push_back(stored + " " + name);
      return name;
    };
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (!type) {
      std::string name = take(argument.getType(), "given");
      // The host has set only the bits of the type.
      if (auto integer = dyn_cast<IntegerType>(argument.getType());
          integer && integer.getWidth() % 8 != 0)
        name = define(integer,
                      name + " & " + Twine(llvm::maxUIntN(integer.getWidth())));
      values[argument] = {name};
      return parameters;
    }

    std::string memory = createName("memory");
    parameters.push_back(
        formatv("global uchar *{0}, ulong {0}_offset", memory));
    kinds += type.getRank() == 0 ? "p--" : "a--";
    auto [strides, offset] = type.getStridesAndOffset();
    std::string start = formatv("{0} + {0}_offset", memory);
    Buffer buffer =
        describe(type, definePointer(type, "global ", start), "global ");
    if (ShapedType::isStatic(offset) && offset != 0)
      buffer.pointer = definePointer(
          type, "global ",
          buffer.pointer + " + " +
              Twine(offset * countScalars(type.getElementType())));
    auto takeDynamic = [&](ArrayRef<int64_t> numbers, Texts &texts,
                           bool isNeeded, StringRef prefix) {
      for (auto [number, text] : llvm::zip_equal(numbers, texts))
        if (ShapedType::isDynamic(number) && isNeeded)
          text = take(IndexType::get(kernel.getContext()), prefix);
        else
          kinds += '-';
    };
    takeDynamic(type.getShape(), buffer.sizes,
                !collectOps<memref::DimOp>(kernel).empty(), "size");
    takeDynamic(strides, buffer.strides, true, "stride");
    buffers[argument] = buffer;
    return parameters;
  }

  void declareArray(Value array, StringRef space) {
    auto type = cast<MemRefType>(array.getType());
    std::string name = createName(space.empty() ? "scratch" : "shared");
    out << space << spellStored(type) << " " << name << "["
        << std::max<int64_t>(type.getNumElements(), 1) *
               countScalars(type.getElementType())
        << "];\n";
    buffers[array] = describe(type, name, space);
  }

  /// The number of the first scalar of an element.
  std::string locate(Value memref, ValueRange indices) {
    Texts terms;
    for (auto [at, stride] : llvm::zip_equal(indices, buffers[memref].strides))
      terms.push_back(stride == "1" ? get(at) : get(at) + " * " + stride);
    std::string sum = terms.empty() ? "0" : llvm::join(terms, " + ");
    // A stride may be negative.
    if (terms.size() > 1 || (!terms.empty() && sum != get(indices.front())))
      sum = expressions.toSigned(indices.front().getType(), "(" + sum + ")");
    return isa<ComplexType>(getElementTypeOrSelf(memref)) ? "2 * " + sum : sum;
  }

  bool takesVectors(Value memref, int64_t lanes) {
    return isVectorSize(lanes) && buffers[memref].space == "global " &&
           spell(memref.getType()) == spellStored(memref.getType());
  }

  std::string getElement(Value memref, const std::string &first, int64_t lane) {
    return formatv("{0}[{1}{2}]", buffers[memref].pointer, first,
                   lane == 0 ? "" : " + " + std::to_string(lane));
  }

  void load(Value result, Value memref, ValueRange indices) {
    Type type = result.getType();
    int64_t lanes = countScalars(type);
    std::string first = locate(memref, indices);
    std::string vector =
        takesVectors(memref, lanes) ? createName("loaded") : "";
    if (!vector.empty())
      out << formatv("{0}{1} {2} = vload{1}(0, {3} + {4});\n", spell(type),
                     lanes, vector, buffers[memref].pointer, first);
    Texts loaded;
    for (int64_t lane = 0; lane < lanes; ++lane)
      loaded.push_back(vector.empty()
                           ? define(type, getElement(memref, first, lane))
                           : vector + ".s" + llvm::hexdigit(lane, true));
    values[result] = loaded;
  }

  void store(Value value, Value memref, ValueRange indices) {
    Texts lanes = values[value];
    std::string first = locate(memref, indices);
    std::string type = spell(value.getType());
    if (takesVectors(memref, static_cast<int64_t>(lanes.size()))) {
      out << formatv("vstore{0}(({1}{0})({2}), 0, {3} + {4});\n", lanes.size(),
                     type, llvm::join(lanes, ", "), buffers[memref].pointer,
                     first);
      return;
    }
    for (auto [lane, text] : llvm::enumerate(lanes))
      out << getElement(memref, first, static_cast<int64_t>(lane)) << " = "
          << text << ";\n";
  }

  /// `result` is `source` with other elements, from byte `shift` on.
  void view(Value result, Value source, const std::string &shift) {
    Buffer buffer = buffers[source];
    if (!shift.empty() ||
        spellStored(result.getType()) != spellStored(source.getType()))
      buffer.pointer =
          definePointer(result.getType(), buffer.space,
                        buffer.pointer + (shift.empty() ? "" : " + " + shift));
    buffers[result] = buffer;
  }

  /// OpenCL 1.2 orders no other access by an atomic, so only a count is safe.
  bool addAtomically(memref::AtomicRMWOp op) {
    if (op.getKind() != arith::AtomicRMWKind::addi ||
        !op.getType().isInteger(32) || !op.use_empty())
      return false;
    std::string at = locate(op.getMemref(), op.getIndices());
    out << "atomic_add(&" << getElement(op.getMemref(), at, 0) << ", "
        << get(op.getValue()) << ");\n";
    return true;
  }

  bool printMemoryOp(Operation *op) {
    return TypeSwitch<Operation *, bool>(op)
        .Case([&](memref::LoadOp own) {
          load(own, own.getMemRef(), own.getIndices());
          return true;
        })
        .Case([&](vector::LoadOp own) {
          load(own, own.getBase(), own.getIndices());
          return true;
        })
        .Case([&](memref::StoreOp own) {
          store(own.getValue(), own.getMemRef(), own.getIndices());
          return true;
        })
        .Case([&](vector::StoreOp own) {
          store(own.getValueToStore(), own.getBase(), own.getIndices());
          return true;
        })
        .Case([&](memref::AtomicRMWOp own) { return addAtomically(own); })
        .Case([&](memref::AllocaOp own) {
          if (own.getType().hasStaticShape())
            declareArray(own, "");
          return own.getType().hasStaticShape();
        })
        .Case([&](memref::ViewOp own) {
          view(own, own.getSource(), get(own.getByteShift()));
          if (own.getSizes().size() == 1)
            buffers[own].sizes = {get(own.getSizes().front())};
          return own.getType().getRank() == 1 && own.getSizes().size() == 1;
        })
        .Case<UnrealizedConversionCastOp, memref::CastOp>([&](auto) {
          bool isBuffer =
              op->getNumOperands() == 1 && buffers.contains(op->getOperand(0));
          if (isBuffer)
            view(op->getResult(0), op->getOperand(0), "");
          return isBuffer;
        })
        .Case([&](memref::DimOp own) {
          std::optional<int64_t> axis = own.getConstantIndex();
          if (axis)
            values[own] = {
                define(own.getType(), buffers[own.getSource()].sizes[*axis])};
          return axis.has_value();
        })
        .Default(false);
  }

  //===--------------------------------------------------------------------===//
  // Values
  //===--------------------------------------------------------------------===//

  Texts spellConstants(Attribute constant, Type type) {
    Type scalar = getScalarType(type);
    SmallVector<Attribute> scalars(countScalars(type), constant);
    if (auto dense = dyn_cast<DenseElementsAttr>(constant))
      scalars = llvm::to_vector(dense.getValues<Attribute>());
    else if (auto parts = dyn_cast<ArrayAttr>(constant))
      scalars.assign(parts.begin(), parts.end());
    Texts texts;
    for (Attribute each : scalars)
      texts.push_back(
          expressions.spellConstant(isa<IntegerAttr, FloatAttr>(each)
                                        ? cast<TypedAttr>(each)
                                        : Builder(kernel).getZeroAttr(scalar)));
    return texts;
  }

  /// The lanes of the result of an op that only moves them. Nothing for others.
  Texts moveLanes(Operation *op) {
    Texts all;
    for (Value operand : op->getOperands())
      all.append(values.lookup(operand));
    return TypeSwitch<Operation *, Texts>(op)
        .Case<arith::ConstantOp, complex::ConstantOp, ub::PoisonOp>(
            [&](auto own) {
              return spellConstants(own.getValue(), own.getType());
            })
        .Case<vector::FromElementsOp, vector::ShapeCastOp, complex::CreateOp>(
            [&](auto) { return all; })
        .Case([&](vector::BroadcastOp own) {
          return all.size() == 1
                     ? Texts(countScalars(own.getType()), all.front())
                     : all;
        })
        .Case([&](complex::ReOp) { return Texts{all.front()}; })
        .Case([&](complex::ImOp) { return Texts{all.back()}; })
        .Case([&](vector::ExtractOp own) {
          ArrayRef<int64_t> lane = own.getStaticPosition();
          return lane.size() == 1 && lane[0] >= 0 ? Texts{all[lane[0]]}
                                                  : Texts();
        })
        .Case([&](vector::ShuffleOp own) {
          Texts picked;
          for (int64_t lane : own.getMask())
            picked.push_back(all[std::max<int64_t>(lane, 0)]);
          return picked;
        })
        .Default(Texts());
  }

  bool printArithmetic(Operation *op) {
    if (op->getNumResults() == 0 || op->getNumOperands() == 0 ||
        !llvm::all_of(op->getOperands(),
                      [&](Value each) { return values.contains(each); }))
      return false;
    for (int64_t lane = 0; lane < countScalars(op->getResult(0).getType());
         ++lane) {
      Texts operands;
      for (Value operand : op->getOperands()) {
        const Texts &lanes = values[operand];
        operands.push_back(lanes.size() == 1 ? lanes.front() : lanes[lane]);
      }
      Texts results = expressions.compute(op, operands);
      if (results.empty())
        return false;
      for (auto [result, text] : llvm::zip_equal(op->getResults(), results))
        values[result].push_back(define(result.getType(), text));
    }
    return true;
  }

  //===--------------------------------------------------------------------===//
  // Control flow
  //===--------------------------------------------------------------------===//

  void declareVariables(ValueRange variables) {
    for (Value variable : variables)
      for (int64_t lane = 0; lane < countScalars(variable.getType()); ++lane) {
        values[variable].push_back(createName("state"));
        out << spell(variable.getType()) << " " << values[variable].back()
            << ";\n";
      }
  }

  void assign(ValueRange variables, ValueRange sources) {
    for (auto [variable, source] : llvm::zip_equal(variables, sources))
      for (auto [name, text] :
           llvm::zip_equal(values.lookup(variable), values.lookup(source)))
        out << name << " = " << text << ";\n";
  }

  /// Gives `copies` the present values of `variables`, which are about to
  /// change.
  void copy(ValueRange copies, ValueRange variables) {
    for (auto [own, variable] : llvm::zip_equal(copies, variables))
      for (const std::string &name : values.lookup(variable))
        values[own].push_back(define(own.getType(), name));
  }

  LogicalResult printBraced(Block &block, ValueRange results, StringRef end) {
    out.indent();
    copy(block.getArguments().drop_front(block.getNumArguments() == 0 ? 0 : 1),
         block.getNumArguments() == 0 ? ValueRange() : results);
    LogicalResult printed = print(block, results);
    out.unindent() << end;
    return printed;
  }

  LogicalResult print(scf::ForOp op) {
    declareVariables(op.getResults());
    assign(op.getResults(), op.getInitArgs());
    Value counter = op.getInductionVar();
    std::string name = createName("i");
    values[counter] = {name};
    auto compared = [&](const std::string &bound) {
      return op.getUnsignedCmp()
                 ? bound
                 : expressions.toSigned(counter.getType(), bound);
    };
    out << formatv("for ({0} {1} = {2}; {3} < {4}; {1} += {5}) {{\n",
                   spell(counter.getType()), name, get(op.getLowerBound()),
                   compared(name), compared(get(op.getUpperBound())),
                   get(op.getStep()));
    return printBraced(*op.getBody(), op.getResults(), "}\n");
  }

  LogicalResult print(scf::IfOp op) {
    declareVariables(op.getResults());
    out << "if (" << get(op.getCondition()) << ") {\n";
    if (!op.elseBlock())
      return printBraced(*op.thenBlock(), op.getResults(), "}\n");
    return success(
        succeeded(
            printBraced(*op.thenBlock(), op.getResults(), "} else {\n")) &&
        succeeded(printBraced(*op.elseBlock(), op.getResults(), "}\n")));
  }

  LogicalResult print(scf::WhileOp op) {
    declareVariables(op.getResults());
    declareVariables(op.getBeforeArguments());
    assign(op.getBeforeArguments(), op.getInits());
    out << "while (true) {\n";
    out.indent();
    if (failed(print(*op.getBeforeBody(), {})))
      return failure();
    assign(op.getResults(), op.getConditionOp().getArgs());
    out << "if (!" << get(op.getConditionOp().getCondition())
        << ")\n  break;\n";
    copy(op.getAfterArguments(), op.getResults());
    LogicalResult printed = print(*op.getAfterBody(), op.getBeforeArguments());
    out.unindent() << "}\n";
    return printed;
  }

  /// `results` are the variables that get what the block yields.
  LogicalResult print(Block &block, ValueRange results) {
    for (Operation &op : block.without_terminator())
      if (failed(print(&op)))
        return failure();
    if (isa<scf::YieldOp>(block.back()))
      assign(results, block.back().getOperands());
    return success();
  }

  template <typename Op>
  LogicalResult printId(Op op, StringRef function, StringRef prefix) {
    values[op] = {define(op.getType(),
                         function + "(" +
                             Twine(static_cast<int>(op.getDimension())) + ")",
                         prefix)};
    return success();
  }

  LogicalResult print(Operation *op) {
    return TypeSwitch<Operation *, LogicalResult>(op)
        .Case<scf::ForOp, scf::IfOp, scf::WhileOp>(
            [&](auto own) { return print(own); })
        .Case([&](gpu::ThreadIdOp own) {
          return printId(own, "get_local_id", "thread");
        })
        .Case([&](gpu::BlockIdOp own) {
          return printId(own, "get_group_id", "group");
        })
        .Case([&](gpu::BlockDimOp own) {
          return printId(own, "get_local_size", "threads");
        })
        .Case([&](gpu::GridDimOp own) {
          return printId(own, "get_num_groups", "groups");
        })
        .Case([&](gpu::BarrierOp) {
          out << "barrier(CLK_LOCAL_MEM_FENCE"
              << (op->hasAttr(kLocalBarrierAttrName)
                      ? ""
                      : " | CLK_GLOBAL_MEM_FENCE")
              << ");\n";
          return success();
        })
        .Case([&](vector::ReductionOp own) {
          // A kernel only ever asks whether something holds in any lane.
          if (own.getKind() != vector::CombiningKind::OR || own.getAcc())
            return refuse(op);
          values[own] = {define(own.getType(),
                                llvm::join(values[own.getVector()], " | "))};
          return success();
        })
        .Default([&](Operation *) {
          if (Texts moved = moveLanes(op); !moved.empty()) {
            values[op->getResult(0)] = moved;
            return success();
          }
          return printMemoryOp(op) || printArithmetic(op) ? success()
                                                          : refuse(op);
        });
  }

  mutable gpu::GPUFuncOp kernel;
  const Expressions &expressions;
  /// The type in C.
  std::string index;
  std::string body;
  llvm::raw_string_ostream stream{body};
  raw_indented_ostream out{stream};
  std::string kinds;
  llvm::StringMap<int64_t> counts;
  /// For each lane of a value, its name or its constant.
  DenseMap<Value, Texts> values;
  DenseMap<Value, Buffer> buffers;
};
} // namespace

FailureOr<PrintedKernel> red::printKernel(gpu::GPUFuncOp kernel,
                                          const Expressions &expressions) {
  return Printer(kernel, expressions).run();
}
