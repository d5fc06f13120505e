//===- SelectOps.cpp - Sorting and selection ------------------------------===//

#include "FormulaOps.h"
#include "mlir/IR/TypeUtilities.h"

using namespace mlir;
using namespace mlir::tile;

template <typename Op>
static LogicalResult verifyResultTypes(Op op) {
  Type element = getElementTypeOrSelf(op.getSource());
  if (getElementTypeOrSelf(op.getValue()) != element ||
      !getElementTypeOrSelf(op.getPosition()).isInteger(64))
    return op.emitOpError() << "expected results of " << element
                            << " and i64, but found " << op->getResultTypes();
  return success();
}

LogicalResult SelectionOp::verify() {
  return success(succeeded(verifyFormulaOp(*this, getSource())) &&
                 succeeded(verifyResultTypes(*this)));
}

LogicalResult CutoffOp::verify() {
  SmallVector<Value, 2> sources = {getSource()};
  if (getWeights())
    sources.push_back(getWeights());
  if (failed(verifyFormulaOp(*this, sources)) ||
      failed(verifyFormulaTypes(*this, getTarget())) ||
      failed(verifyResultTypes(*this)))
    return failure();
  Type target = getElementTypeOrSelf(getTarget());
  if (getWeights() ? !getElementTypeOrSelf(getWeights()).isInteger(64) ||
                         !isa<FloatType>(target)
                   : !target.isInteger(64))
    return emitOpError("takes an i64 count, or i64 weights and a float share");
  if (isa<FusionOp>((*this)->getParentOp()))
    return success();
  return expectShape(*this, getTarget(), getShape(getValue()));
}

int SortOp::getDim() {
  int64_t dim = getDims() ? getDims()->front() : -1;
  return static_cast<int>(dim < 0 ? dim + getSource().getType().getRank()
                                  : dim);
}

static LogicalResult verifyDest(SortOp op, Value dest) {
  SmallVector<int64_t> expected(getShape(op.getSource()));
  int64_t length = std::exchange(expected[op.getDim()], ShapedType::kDynamic);
  if (!llvm::equal(getShape(dest), expected, mayBeEqual))
    return op.emitError() << "expected '" << getBufferName(dest)
                          << "' to have shape " << formatShape(expected)
                          << ", but found " << formatShape(getShape(dest));
  int64_t count = getShape(dest)[op.getDim()];
  if (!ShapedType::isDynamic(length) && count > length)
    return op.emitError() << "k is " << count << ", the extent of '"
                          << getBufferName(dest) << "', but there are only "
                          << length << " elements";
  return success();
}

LogicalResult SortOp::verify() {
  for (Value buffer : getOperands()) {
    if (failed(verifyBuffer(*this, buffer)))
      return failure();
    if (getScope(buffer) == Scope::Private)
      return emitError("the whole block sorts, so it cannot use a private "
                       "buffer");
  }
  int64_t rank = getSource().getType().getRank();
  ArrayRef<int64_t> dims = getDims().value_or(ArrayRef<int64_t>());
  if (rank == 0 || (getDims() && (dims.size() != 1 || dims.front() < -rank ||
                                  dims.front() >= rank)))
    return emitError() << "expected 'dim' with one dimension of " << rank;
  if (getDests().empty() || getDests().size() > 2)
    return emitOpError("takes a destination for the values, and perhaps one "
                       "for their positions");
  for (Value dest : getDests())
    if (failed(verifyDest(*this, dest)))
      return failure();
  if (getDests().size() == 1)
    return success();

  Value values = getDests().front(), positions = getDests().back();
  if (!llvm::equal(getShape(values), getShape(positions), mayBeEqual))
    return emitError() << "expected the positions to have the values' shape, "
                       << formatShape(getShape(values)) << ", but found "
                       << formatShape(getShape(positions));
  if (Type type = getElementType(positions);
      !type.isInteger() || type.isInteger(1))
    return emitError() << "positions need an integer destination, but found "
                       << type;
  return success();
}
