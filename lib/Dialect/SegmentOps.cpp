//===- SegmentOps.cpp - Ragged rows, given by offsets ---------------------===//

#include "FormulaOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tile;

static LogicalResult verifyOffsets(Operation *op) {
  Value offsets = getOffsets(op)->get();
  auto type = cast<ShapedType>(offsets.getType());
  bool isInFusion = isa<FusionOp>(op->getParentOp());
  auto memref = dyn_cast<MemRefType>(type);
  bool isInPlace = isInFusion ? memref && memref.isStrided() &&
                                    getScope(memref) == Scope::Global
                              : isa<RankedTensorType>(type);
  if (!isInPlace || type.getRank() != 1 || type.getDimSize(0) == 0 ||
      !type.getElementType().isInteger() || type.getElementType().isInteger(1))
    return op->emitOpError()
           << "expected the offsets to be a "
           << (isInFusion ? "global buffer" : "tensor")
           << " of one or more integers, of rank 1, but found " << type;
  return isInFusion ? verifyBuffer(op, offsets) : success();
}

LogicalResult LocateOp::verify() {
  if (failed(verifyFormulaTypes(*this, getResults())) ||
      failed(verifyOffsets(*this)) ||
      failed(verifyFusionIndex(*this, getIndex())))
    return failure();
  for (auto [result, bits] :
       llvm::zip_equal(getResults(), std::array{64U, 1U, 1U}))
    if (!getElementTypeOrSelf(result).isInteger(bits))
      return emitOpError() << "gives i64, i1 and i1, but found "
                           << result.getType();
  if (isa<FusionOp>((*this)->getParentOp()))
    return success();
  return expectShape(*this, getResults(), ShapedType::kDynamic);
}

LogicalResult SegmentOp::verify() {
  return success(succeeded(verifyFormulaOp(*this, getSources())) &&
                 succeeded(verifyOffsets(*this)));
}

LogicalResult SegmentOp::verifySymbolUses(SymbolTableCollection &) {
  return success(FoldLike{*this}.getReducer() != nullptr);
}
