//===- Format.cpp - The formats that a kernel may print -------------------===//

#include "tile/Dialect/Format.h"

using namespace mlir;

/// A GPU drops the arguments past these.
static constexpr size_t kMostPrinted = 32;

static bool consumeConversion(StringRef &text, Type type) {
  if (type.isSignlessInteger(64))
    return text.consume_front("lld") || text.consume_front("llu");
  return type.isF64() &&
         (text.consume_front(".9g") || text.consume_front(".17g"));
}

std::optional<SmallVector<StringRef>> tile::splitFormat(gpu::PrintfOp op) {
  StringRef piece = op.getFormat(), rest = piece;
  ValueRange values = op.getArgs();
  if (values.size() > kMostPrinted || piece.contains('\0'))
    return std::nullopt;
  SmallVector<StringRef> pieces;
  while (rest.contains('%')) {
    rest = rest.split('%').second;
    if (rest.consume_front("%"))
      continue;
    if (pieces.size() == values.size() ||
        !consumeConversion(rest, values[pieces.size()].getType()))
      return std::nullopt;
    pieces.push_back(std::exchange(piece, rest).drop_back(rest.size()));
  }
  if (pieces.size() != values.size())
    return std::nullopt;
  pieces.push_back(piece);
  return pieces;
}
