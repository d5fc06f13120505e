//===- FormulaOps.cpp - Checks for ops on tensors or in a fusion ----------===//

#include "FormulaOps.h"

#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

LogicalResult tile::verifyFormulaTypes(Operation *op, ValueRange values) {
  bool isInFusion = isa<FusionOp>(op->getParentOp());
  if (!isInFusion && !isa<func::FuncOp>(op->getParentOp()))
    return op->emitOpError("must stand directly in a function or a fusion");
  for (Type type : values.getTypes()) {
    Type element = getElementTypeOrSelf(type);
    if ((isInFusion ? type != element : !isa<RankedTensorType>(type)) ||
        !isScalarType(element) || element.isIndex())
      return op->emitOpError()
             << "expected " << (isInFusion ? "scalars" : "tensors")
             << " of floats or signless integers, but found " << type;
  }
  return verifyOptionNames(op);
}

LogicalResult tile::verifyFusionIndex(Operation *op, Value index) {
  auto fusion = dyn_cast<FusionOp>(op->getParentOp());
  if (fusion && !llvm::is_contained(fusion.getIndices(), index))
    return op->emitOpError("takes one of its fusion's own indices");
  return success();
}

LogicalResult tile::expectShape(Operation *op, ValueRange values,
                                ArrayRef<int64_t> shape) {
  for (Value value : values)
    if (!llvm::equal(getShape(value), shape, mayBeEqual))
      return op->emitOpError() << "expected the shape [" << formatShape(shape)
                               << "], but found " << value.getType();
  return success();
}

static LogicalResult verifyDims(Operation *op, bool takesSeveral) {
  auto dims = op->getAttrOfType<DenseI64ArrayAttr>("dims");
  int64_t rank = getSpaceRank(op);
  auto isInRange = [&](int64_t dim) { return -rank <= dim && dim < rank; };
  if (!dims || rank > kMaxFusionRank ||
      !llvm::all_of(dims.asArrayRef(), isInRange) ||
      llvm::popcount(getNamedDims(op)) != dims.size() ||
      (dims.empty() && isa<FusionOp>(op->getParentOp())) ||
      (!takesSeveral && dims.size() != 1))
    return op->emitOpError()
           << "expected 'dim' with "
           << (takesSeveral ? "distinct dimensions" : "one dimension") << " of "
           << rank;
  return success();
}

LogicalResult tile::verifyFormulaOp(Operation *op, ValueRange sources,
                                    FormulaOpForm form) {
  if (sources.empty() || op->getNumResults() == 0)
    return op->emitOpError("needs a source and a result");
  if (failed(verifyFormulaTypes(op, sources)) ||
      failed(verifyFormulaTypes(op, op->getResults())) ||
      failed(verifyDims(op, form.takesSeveralDims)))
    return failure();
  Value slot = getSlot(op);
  if (isa<FusionOp>(op->getParentOp()))
    return slot ? verifyFusionIndex(op, slot) : success();

  ArrayRef<int64_t> source = getShape(sources.front());
  SmallVector<int64_t> result;
  for (auto [dim, extent] : llvm::enumerate(source)) {
    if (form.keepsDim || !contains(getNamedDims(op), dim))
      result.push_back(extent);
    else if (slot)
      result.push_back(ShapedType::kDynamic);
  }
  return success(succeeded(expectShape(op, sources, source)) &&
                 succeeded(expectShape(op, op->getResults(), result)));
}
