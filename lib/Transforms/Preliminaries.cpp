//===- Preliminaries.cpp - What precedes scheduling or staging ------------===//

#include "Preliminaries.h"

#include "Extents.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tile;

void tile::guardAgainstNothing(CodeBuilder &b, const Reduction &reduction,
                               ValueRange grid) {
  Value source = reduction.getFirstSource();
  auto isPositive = [&](OpFoldResult extent) {
    return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt,
                                         b.index(extent), b.index(0));
  };
  Value runs, hasElements;
  for (Value blocks : grid)
    runs = b.both(runs, isPositive(blocks));
  for (int dim : reduction.dims)
    hasElements = b.both(hasElements, isPositive(getExtent(b, source, dim)));
  if (Value holds = b.compare(arith::CmpIPredicate::uge, hasElements, runs))
    cf::AssertOp::create(b, holds,
                         "'" + getBufferName(source) +
                             "' is empty along a dimension that is reduced, so "
                             "there is no position to give");
}

ScanOp tile::expandCumsum(CumsumOp op) {
  OpBuilder b(op);
  auto scan = ScanOp::create(
      b, op.getLoc(), op.getReducer(), op.getSources(), op.getDests(),
      op.getCarryIn(), op.getCarryOut(), op.getPosition(), op.getPartials(),
      op.getDimsAttr(), op.getExclusiveAttr(), op.getReverseAttr(),
      op.getAccumulatorAttr(), op.getNanPropagateAttr(), op.getCorrectionAttr(),
      op.getFastDivAttr());
  scan->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  op.erase();
  return scan;
}
