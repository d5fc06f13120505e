//===- Syntax.cpp - How ops are parsed and printed ------------------------===//

#include "Syntax.h"

#include "mlir/Interfaces/ViewLikeInterface.h"
#include "tile/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tile;

ParseResult tile::parseReducer(OpAsmParser &parser, Attribute &reducer) {
  StringAttr symbol;
  if (succeeded(parser.parseOptionalSymbolName(symbol))) {
    reducer = FlatSymbolRefAttr::get(symbol);
    return success();
  }
  StringRef kind;
  if (failed(parser.parseOptionalKeyword(&kind)))
    return parser.emitError(parser.getCurrentLocation(),
                            "expected a kind, such as 'sum', or a symbol");
  reducer = parser.getBuilder().getStringAttr(kind);
  return success();
}

void tile::printReducer(OpAsmPrinter &printer, Operation *, Attribute reducer) {
  if (auto kind = dyn_cast<StringAttr>(reducer))
    printer.printKeywordOrString(kind);
  else
    printer << reducer;
}

ParseResult tile::parseDims(OpAsmParser &parser, DenseI64ArrayAttr &dims) {
  if (failed(parser.parseOptionalKeyword("dim")))
    return success();
  int64_t dim = 0;
  OptionalParseResult single = parser.parseOptionalInteger(dim);
  if (!single.has_value())
    return parseShape(parser, dims);
  dims = parser.getBuilder().getDenseI64ArrayAttr(dim);
  return *single;
}

void tile::printDims(OpAsmPrinter &printer, Operation *,
                     DenseI64ArrayAttr dims) {
  if (!dims)
    return;
  printer << " dim ";
  if (dims.size() == 1)
    printer << dims[0];
  else
    printer.printStrippedAttrOrType(dims);
}

ParseResult tile::parseBufferTypes(
    OpAsmParser &parser, ArrayRef<OpAsmParser::UnresolvedOperand> sources,
    SmallVectorImpl<Type> &sourceTypes, SmallVectorImpl<Type> &destTypes) {
  return parser.parseCommaSeparatedList([&] {
    auto &types = sourceTypes.size() < sources.size() ? sourceTypes : destTypes;
    return parser.parseType(types.emplace_back());
  });
}

void tile::printBufferTypes(OpAsmPrinter &printer, Operation *, OperandRange,
                            TypeRange sourceTypes, TypeRange destTypes) {
  printer << sourceTypes;
  if (!destTypes.empty())
    printer << ", " << destTypes;
}

ParseResult tile::parseShape(OpAsmParser &parser, DenseI64ArrayAttr &shape) {
  shape = dyn_cast_if_present<DenseI64ArrayAttr>(
      DenseI64ArrayAttr::parse(parser, Type()));
  return success(shape != nullptr);
}

void tile::printShape(OpAsmPrinter &printer, Operation *,
                      DenseI64ArrayAttr shape) {
  printer.printStrippedAttrOrType(shape);
}

ParseResult tile::parseKeyword(OpAsmParser &parser, StringAttr &keyword) {
  std::string text;
  if (parser.parseKeywordOrString(&text))
    return failure();
  keyword = parser.getBuilder().getStringAttr(text);
  return success();
}

void tile::printKeyword(OpAsmPrinter &printer, Operation *,
                        StringAttr keyword) {
  printer.printKeywordOrString(keyword);
}

ParseResult tile::parseAccumulatedTypes(
    OpAsmParser &parser, ArrayRef<OpAsmParser::UnresolvedOperand> values,
    ArrayAttr &elementTypes, SmallVectorImpl<Type> &valueTypes,
    SmallVectorImpl<Type> &bufferTypes) {
  if (parseBufferTypes(parser, values, valueTypes, bufferTypes))
    return failure();
  elementTypes = parser.getBuilder().getTypeArrayAttr(valueTypes);
  llvm::transform(valueTypes, valueTypes.begin(), getValueType);
  return success();
}

void tile::printAccumulatedTypes(OpAsmPrinter &printer, Operation *,
                                 OperandRange, ArrayAttr elementTypes,
                                 TypeRange, TypeRange bufferTypes) {
  llvm::interleaveComma(elementTypes, printer);
  printer << ", " << bufferTypes;
}

ParseResult tile::parseElementType(OpAsmParser &parser, TypeAttr &element,
                                   Type &operand, Type &result) {
  if (parser.parseType(operand))
    return failure();
  element = TypeAttr::get(operand);
  operand = result = getValueType(operand);
  return success();
}

void tile::printElementType(OpAsmPrinter &printer, Operation *,
                            TypeAttr element, Type, Type) {
  printer << element;
}

/// Whether an op outside `body` uses a value from anywhere within it.
static bool isUsedOutside(Region &body) {
  DenseSet<Operation *> inside;
  SmallVector<Value> values;
  body.walk([&](Block *block) {
    llvm::append_range(values, block->getArguments());
    for (Operation &op : *block) {
      inside.insert(&op);
      llvm::append_range(values, op.getResults());
    }
  });
  return llvm::any_of(values, [&](Value value) {
    return llvm::any_of(value.getUsers(), [&](Operation *user) {
      return !inside.contains(user);
    });
  });
}

ParseResult tile::parseBody(OpAsmParser &parser, Region &body) {
  SMLoc start = parser.getCurrentLocation();
  ParseResult result = parser.parseRegion(body);
  if (!isUsedOutside(body))
    return result;
  // After any error, a generated parser frees its regions under their users.
  for (Block &block : body)
    block.dropAllDefinedValueUses();
  return failed(result) ? result
                        : parser.emitError(start, "a value of this region is "
                                                  "used before the region");
}

void tile::printBody(OpAsmPrinter &printer, Operation *, Region &body) {
  printer.printRegion(body);
}

ParseResult tile::parseStepBody(OpAsmParser &parser, Region &body) {
  Location loc = parser.getEncodedSourceLoc(parser.getNameLoc());
  if (parseBody(parser, body))
    return failure();
  StepOp::ensureTerminator(body, parser.getBuilder(), loc);
  return success();
}

void tile::printStepBody(OpAsmPrinter &printer, Operation *op, Region &body) {
  printer.printRegion(body, /*printEntryBlockArgs=*/true,
                      /*printBlockTerminators=*/op->getNumResults() > 0);
}

/// `(%i, %j) in`
static ParseResult parseIndices(OpAsmParser &parser,
                                SmallVectorImpl<OpAsmParser::Argument> &list) {
  if (parser.parseArgumentList(list, AsmParser::Delimiter::Paren))
    return failure();
  for (OpAsmParser::Argument &index : list)
    index.type = parser.getBuilder().getIndexType();
  return parser.parseKeyword("in");
}

template <typename Op>
static ParseResult
parseIndexedBody(OpAsmParser &parser, OperationState &result,
                 ArrayRef<OpAsmParser::Argument> indices,
                 ArrayRef<OpAsmParser::UnresolvedOperand> extents) {
  Region &body = *result.addRegion();
  // An extent resolved before the body would dangle if the body defined it.
  if (parser.parseRegion(body, indices) ||
      parser.resolveOperands(extents, parser.getBuilder().getIndexType(),
                             result.operands))
    return failure();
  Op::ensureTerminator(body, parser.getBuilder(), result.location);
  return parser.parseOptionalAttrDict(result.attributes);
}

static void printIndexedBody(OpAsmPrinter &printer, Operation *op) {
  printer << ' ';
  printer.printRegion(op->getRegion(0), /*printEntryBlockArgs=*/false,
                      /*printBlockTerminators=*/false);
  printer.printOptionalAttrDict(op->getDiscardableAttrDictionary().getValue());
}

ParseResult LaunchOp::parse(OpAsmParser &parser, OperationState &result) {
  Builder &builder = parser.getBuilder();
  SmallVector<OpAsmParser::Argument> blocks;
  SmallVector<OpAsmParser::UnresolvedOperand> grid;
  int64_t threads = 0;
  if (parser.parseKeyword("blocks") || parseIndices(parser, blocks) ||
      parser.parseOperandList(grid, AsmParser::Delimiter::Paren) ||
      parser.parseKeyword("threads") || parser.parseLParen() ||
      parser.parseInteger(threads) || parser.parseRParen())
    return failure();
  result.getOrAddProperties<Properties>().threads =
      builder.getI64IntegerAttr(threads);
  if (succeeded(parser.parseOptionalKeyword("cluster"))) {
    int64_t cluster = 0;
    if (parser.parseLParen() || parser.parseInteger(cluster) ||
        parser.parseRParen())
      return failure();
    result.getOrAddProperties<Properties>().cluster =
        builder.getI64IntegerAttr(cluster);
  }
  return parseIndexedBody<LaunchOp>(parser, result, blocks, grid);
}

void LaunchOp::print(OpAsmPrinter &printer) {
  printer << " blocks(" << getBody()->getArguments() << ") in (" << getGrid()
          << ") threads(" << getThreads() << ')';
  if (getCluster() != 1)
    printer << " cluster(" << getCluster() << ')';
  printIndexedBody(printer, *this);
}

ParseResult ParallelOp::parse(OpAsmParser &parser, OperationState &result) {
  Properties &properties = result.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> indices;
  SmallVector<OpAsmParser::UnresolvedOperand> extents;
  if (parseIndices(parser, indices) ||
      parseDynamicIndexList(parser, extents, properties.static_extents,
                            /*valueTypes=*/nullptr,
                            AsmParser::Delimiter::Paren) ||
      (succeeded(parser.parseOptionalKeyword("layout")) &&
       parser.parseAttribute(properties.layout)))
    return failure();
  return parseIndexedBody<ParallelOp>(parser, result, indices, extents);
}

void ParallelOp::print(OpAsmPrinter &printer) {
  printer << " (" << getIndices() << ") in ";
  printDynamicIndexList(printer, *this, getDynamicExtents(), getStaticExtents(),
                        /*valueTypes=*/TypeRange(),
                        AsmParser::Delimiter::Paren);
  if (Attribute layout = getLayoutAttr())
    printer << " layout " << layout;
  printIndexedBody(printer, *this);
}

ParseResult FusionOp::parse(OpAsmParser &parser, OperationState &result) {
  Properties &properties = result.getOrAddProperties<Properties>();
  SmallVector<OpAsmParser::Argument> indices;
  SmallVector<OpAsmParser::UnresolvedOperand> extents;
  if (parseIndices(parser, indices) ||
      parseDynamicIndexList(parser, extents, properties.static_extents,
                            /*valueTypes=*/nullptr,
                            AsmParser::Delimiter::Paren))
    return failure();
  return parseIndexedBody<FusionOp>(parser, result, indices, extents);
}

void FusionOp::print(OpAsmPrinter &printer) {
  printer << " (" << getIndices() << ") in ";
  printDynamicIndexList(printer, *this, getDynamicExtents(), getStaticExtents(),
                        /*valueTypes=*/TypeRange(),
                        AsmParser::Delimiter::Paren);
  printIndexedBody(printer, *this);
}

ParseResult AllocOp::parse(OpAsmParser &parser, OperationState &result) {
  Builder &builder = parser.getBuilder();
  Properties &properties = result.getOrAddProperties<Properties>();
  std::string name;
  if (failed(parser.parseOptionalString(&name)) && parser.getNumResults() == 1)
    name = parser.getResultName(0).first;
  if (!name.empty())
    properties.name = builder.getStringAttr(name);

  if (succeeded(parser.parseOptionalKeyword("scratch")))
    properties.scratch = builder.getUnitAttr();
  if (succeeded(parser.parseOptionalKeyword("swizzle")) &&
      parser.parseAttribute(properties.swizzle, builder.getI64Type()))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("alignment")) &&
      parser.parseAttribute(properties.alignment, builder.getI64Type()))
    return failure();
  if (succeeded(parser.parseOptionalKeyword("offset")) &&
      parser.parseAttribute(properties.offset, builder.getI64Type()))
    return failure();
  return failure(parser.parseOptionalAttrDict(result.attributes) ||
                 parser.parseColonType(result.types.emplace_back()));
}

void AllocOp::print(OpAsmPrinter &printer) {
  if (StringAttr name = getNameAttr())
    printer << ' ' << name;
  if (getScratch())
    printer << " scratch";
  if (std::optional<uint64_t> span = getSwizzle())
    printer << " swizzle " << *span;
  if (std::optional<uint64_t> bytes = getAlignment())
    printer << " alignment " << *bytes;
  if (std::optional<uint64_t> offset = getOffset())
    printer << " offset " << *offset;
  printer.printOptionalAttrDict(
      (*this)->getDiscardableAttrDictionary().getValue());
  printer << " : " << Type(getType());
}

void AllocOp::getAsmResultNames(OpAsmSetValueNameFn setName) {
  setName(getResult(), getName().value_or(""));
}
