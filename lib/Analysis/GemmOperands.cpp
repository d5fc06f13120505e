//===- GemmOperands.cpp - What tensor cores take as it is -----------------===//

#include "tile/Analysis/GemmOperands.h"

#include "tile/Analysis/AccessPattern.h"
#include "tile/Analysis/Placement.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::isUsedInPlace(OpOperand &operand) {
  auto op = cast<GemmOp>(operand.getOwner());
  Value buffer = operand.get();
  if (&operand == &op.getCMutable())
    return isWholeFragment(buffer) && !getElementType(buffer).isFloat(16);
  if (op.getK() % kMmaK != 0)
    return false;
  if (getScope(buffer) == Scope::Shared)
    return !getElementType(buffer).isFloat(16) ||
           (hasAlignedRows(buffer) &&
            getAllocatedBytes(getRoot(buffer)) % kMaxAccessBytes == 0);
  return isWholeFragment(buffer) && &operand == &op.getAMutable();
}

Layout tile::getPolicyLayout(GemmOp op) {
  ArrayRef<int64_t> shape = getShape(op.getC());
  return getAccumulatorLayout(
      shape[0], shape[1], op->getParentOfType<LaunchOp>().getWarpCount(),
      op.getPolicy() ? *parseWarpPolicy(*op.getPolicy()) : WarpPolicy::Square);
}

bool tile::isReadyToDistribute(GemmOp op) {
  if (!llvm::all_of(op->getOpOperands(), isUsedInPlace))
    return false;
  LayoutAttr layout = getLayout(op.getC());
  return layout && isAccumulatorLayout(layout.getValue()) &&
         llvm::all_of(getLayoutConstraints(op),
                      [&](const LayoutConstraint &constraint) {
                        return constraint.fits({layout.getValue()});
                      });
}
