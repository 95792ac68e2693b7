// A group is stored as its extent, its strides and, if reduced, its weight. An
// entry that is `kDynamic` stands for the next dynamic operand.

#include "LayoutSyntax.h"

#include "mlir/IR/Builders.h"

using namespace mlir;

ParseResult
red::parseLayout(OpAsmParser &parser,
                 SmallVectorImpl<OpAsmParser::UnresolvedOperand> &values,
                 DenseI64ArrayAttr &offsets, ArrayAttr &kept,
                 ArrayAttr &reduced, ArrayAttr &points) {
  Builder &builder = parser.getBuilder();
  SmallVector<int64_t> entries;
  auto parseEntry = [&]() -> ParseResult {
    OpAsmParser::UnresolvedOperand value;
    OptionalParseResult wasValue = parser.parseOptionalOperand(value);
    if (!wasValue.has_value())
      return parser.parseInteger(entries.emplace_back());
    values.push_back(value);
    entries.push_back(ShapedType::kDynamic);
    return *wasValue;
  };
  auto parseList = [&] {
    return parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                          parseEntry);
  };
  auto parseGroups = [&](ArrayAttr &result, bool weighted) {
    SmallVector<Attribute> groups;
    ParseResult parsed = parser.parseCommaSeparatedList(
        AsmParser::Delimiter::Paren, [&]() -> ParseResult {
          entries.clear();
          if (parseEntry() || parser.parseKeyword("by") || parseList() ||
              (weighted && (parser.parseKeyword("weight") || parseEntry())))
            return failure();
          groups.push_back(builder.getDenseI64ArrayAttr(entries));
          return success();
        });
    result = builder.getArrayAttr(groups);
    return parsed;
  };

  if (parser.parseKeyword("offsets") || parseList())
    return failure();
  offsets = builder.getDenseI64ArrayAttr(entries);
  return failure(parser.parseKeyword("kept") || parseGroups(kept, false) ||
                 parser.parseKeyword("reduced") || parseGroups(reduced, true) ||
                 (succeeded(parser.parseOptionalKeyword("points")) &&
                  parseGroups(points, false)));
}

void red::printLayout(OpAsmPrinter &printer, Operation *, OperandRange values,
                      DenseI64ArrayAttr offsets, ArrayAttr kept,
                      ArrayAttr reduced, ArrayAttr points) {
  auto nextValue = values.begin();
  auto printEntry = [&](int64_t entry) {
    if (ShapedType::isDynamic(entry))
      printer << *nextValue++;
    else
      printer << entry;
  };
  auto printList = [&](ArrayRef<int64_t> entries) {
    printer << '[';
    llvm::interleaveComma(entries, printer, printEntry);
    printer << ']';
  };
  auto printGroups = [&](ArrayAttr groups, bool weighted) {
    printer << '(';
    llvm::interleaveComma(groups, printer, [&](Attribute group) {
      ArrayRef<int64_t> entries = cast<DenseI64ArrayAttr>(group);
      printEntry(entries.front());
      printer << " by ";
      printList(entries.drop_front().drop_back(weighted ? 1 : 0));
      if (weighted) {
        printer << " weight ";
        printEntry(entries.back());
      }
    });
    printer << ')';
  };

  printer << "offsets ";
  printList(offsets);
  printer << " kept";
  printGroups(kept, false);
  printer << " reduced";
  printGroups(reduced, true);
  if (points) {
    printer << " points";
    printGroups(points, false);
  }
}
