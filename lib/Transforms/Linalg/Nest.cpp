//===- Nest.cpp - A structured op, as plain loops -------------------------===//

#include "Linalg/Nest.h"

#include "mlir/Dialect/Affine/Utils.h"

using namespace mlir;
using namespace mlir::tile;

static SmallVector<Value, 8> getIndices(CodeBuilder &b, AffineMap map,
                                        ValueRange counters) {
  return *affine::expandAffineMap(b, b.getLoc(), map, counters);
}

Value Nest::Operand::load(CodeBuilder &b, ValueRange counters) const {
  if (!isa<MemRefType>(value.getType()))
    return value;
  return LoadOp::create(b, element.getType(), value,
                        getIndices(b, map, counters), /*pad=*/nullptr);
}

void Nest::Operand::store(CodeBuilder &b, Value element,
                          ValueRange counters) const {
  StoreOp::create(b, element, value, getIndices(b, map, counters));
}

IRMapping Nest::enter(CodeBuilder &b, ValueRange at) const {
  IRMapping mapping;
  mapping.map(counters, at);
  for (const Operand &operand : llvm::concat<const Operand>(inputs, outputs))
    if (!operand.element.use_empty())
      mapping.map(operand.element, operand.load(b, at));
  return mapping;
}

void Nest::leave(CodeBuilder &b, ValueRange at,
                 const IRMapping &mapping) const {
  for (const Operand &output : outputs)
    output.store(b, mapping.lookupOrDefault(output.result), at);
}
