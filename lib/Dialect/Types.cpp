//===- Types.cpp - Types and attributes of the tile dialect ---------------===//

#include "tile/Dialect/Types.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/DialectImplementation.h"
#include "tile/Dialect/Buffers.h"
#include "tile/Dialect/Dialect.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Scalars.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

#define GET_ATTRDEF_CLASSES
#include "tile/Dialect/Attributes.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "tile/Dialect/Types.cpp.inc"

void TileDialect::registerTypesAndAttributes() {
  addAttributes<LayoutAttr, ScheduleAttr>();
  addTypes<FragmentType, ReductionType, TensorMapType>();
}

static ParseResult parsePositive(AsmParser &parser, int64_t &number) {
  SMLoc loc = parser.getCurrentLocation();
  if (parser.parseInteger(number))
    return failure();
  if (number < 1 || number > kMaxSlots)
    return parser.emitError(loc)
           << "expected a number from 1 to 2^40, but found " << number;
  return success();
}

static ParseResult parseDigit(AsmParser &parser, Digit &digit) {
  if (parser.parseLParen() || parsePositive(parser, digit.radix) ||
      parser.parseComma())
    return failure();
  SMLoc loc = parser.getCurrentLocation();
  StringRef dim;
  if (parser.parseKeyword(&dim))
    return failure();
  if (dim == "replica")
    return parser.parseRParen();
  if (!dim.consume_front("d") || dim.getAsInteger(10, digit.dim) ||
      digit.dim >= kMaxRank)
    return parser.emitError(loc)
           << "expected 'replica' or a dimension from d0 to d" << kMaxRank - 1;
  return failure(parser.parseComma() || parsePositive(parser, digit.stride) ||
                 parser.parseRParen());
}

Attribute LayoutAttr::parse(AsmParser &parser, Type) {
  SMLoc loc = parser.getCurrentLocation();
  std::array<Digits, kLevels.size()> digits;
  int64_t slots = 1;
  auto parseOne = [&](Digits &level) -> ParseResult {
    Digit &digit = level.emplace_back(Digit::replica(1));
    if (parseDigit(parser, digit))
      return failure();
    int64_t reach = 0;
    if (llvm::MulOverflow(slots, digit.radix, slots) || slots > kMaxSlots ||
        llvm::MulOverflow(digit.stride, digit.radix, reach))
      return parser.emitError(loc, "a layout has at most 2^40 slots");
    return success();
  };

  if (parser.parseLess())
    return {};
  for (Level level : kLevels) {
    if (level == Level::Block && failed(parser.parseOptionalComma()))
      break;
    if (((level == Level::Lane || level == Level::Warp) &&
         parser.parseComma()) ||
        parser.parseKeyword(getLevelName(level)) ||
        parser.parseCommaSeparatedList(AsmParser::Delimiter::Square, [&] {
          return parseOne(digits[static_cast<int>(level)]);
        }))
      return {};
  }
  if (parser.parseGreater())
    return {};
  return parser.getChecked<LayoutAttr>(
      loc, parser.getContext(),
      Layout(digits[0], digits[1], digits[2], digits[3]));
}

void LayoutAttr::print(AsmPrinter &printer) const {
  printer.getStream() << '<' << getValue() << '>';
}

LogicalResult LayoutAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                 Layout value) {
  if (llvm::Error error = value.verify())
    return emitError() << toString(std::move(error));
  return success();
}

Type FragmentType::parse(AsmParser &parser) {
  SMLoc loc = parser.getCurrentLocation();
  SmallVector<int64_t> shape;
  Type element;
  LayoutAttr layout;
  if (parser.parseLess() || parser.parseDimensionList(shape) ||
      parser.parseType(element) ||
      (succeeded(parser.parseOptionalComma()) &&
       parser.parseAttribute(layout)) ||
      parser.parseGreater())
    return {};
  return parser.getChecked<FragmentType>(loc, parser.getContext(),
                                         ArrayRef(shape), element, layout);
}

void FragmentType::print(AsmPrinter &printer) const {
  printer << '<' << formatShape(getShape()) << 'x' << getElementType();
  if (getLayout())
    printer << ", " << Attribute(getLayout());
  printer << '>';
}

LogicalResult FragmentType::verify(function_ref<InFlightDiagnostic()> emitError,
                                   ArrayRef<int64_t> shape, Type elementType,
                                   LayoutAttr layout) {
  if (shape.empty() || shape.size() > kMaxRank)
    return emitError() << "a fragment has 1 to " << kMaxRank
                       << " dimensions, but found " << shape.size();
  if (!isElementType(elementType))
    return emitError() << elementType << " is not an element type";
  if (layout && !layout.getValue().covers(shape))
    return emitError() << "the layout does not cover the shape "
                       << formatShape(shape);
  return success();
}
