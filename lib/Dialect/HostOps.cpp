//===- HostOps.cpp - What a function holds beside launches ----------------===//

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tile/Dialect/Host.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

LogicalResult TableOp::verify() {
  if (!isa<func::FuncOp, gpu::GPUFuncOp>((*this)->getParentOp()))
    return emitOpError("must stand directly in a function or a kernel");
  auto elements = dyn_cast<DenseElementsAttr>(getElements());
  Type element = getType().getElementType();
  if (!elements || elements.empty() || !isElementType(element) ||
      element != getStorageType(element) ||
      element != elements.getElementType() ||
      getType() != MemRefType::get(getType().getShape(), element) ||
      !mayBeEqual(getType().getDimSize(0), elements.size()))
    return emitOpError("expected dense floats or signless integers, and a flat "
                       "memref of as many, but found ")
           << getElements().getType() << " and " << getType();
  return verifyOptionNames(*this);
}

LogicalResult LoopBeginOp::verify() {
  if (llvm::count_if((*this)->getUsers(), llvm::IsaPred<LoopEndOp>) != 1)
    return emitOpError("expected one 'tile.loop_end'");
  return verifyOptionNames(*this);
}

LogicalResult LoopEndOp::verify() {
  SmallVector<LoopBeginOp> open = getLoopsAround(*this);
  if (open.empty() || open.front().getInductionVar() != getInductionVar())
    return emitOpError("expected the induction variable of the innermost loop");
  return verifyOptionNames(*this);
}

LogicalResult ResultExtentOp::verify() {
  ArrayRef<Type> types =
      (*this)->getParentOfType<func::FuncOp>().getArgumentTypes();
  auto type = getArgument() < types.size()
                  ? dyn_cast<MemRefType>(types[getArgument()])
                  : nullptr;
  if (!type || getDim() >= type.getShape().size())
    return emitOpError("expected a dimension of a memref argument");
  return verifyOptionNames(*this);
}
