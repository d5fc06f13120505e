//===- Flags.cpp - What GPU back ends tell their compilers ----------------===//

#include "tile/Conversion/Flags.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Ops.h"

using namespace mlir;

bool tile::mayApproximate(Operation *op) {
  if (!isa<arith::DivFOp, math::SqrtOp, math::RsqrtOp, math::ExpOp,
           math::Exp2Op, math::LogOp, math::Log2Op>(op) ||
      !op->getResult(0).getType().isF32())
    return false;
  auto flags = cast<arith::ArithFastMathInterface>(op).getFastMathFlagsAttr();
  return flags &&
         bitEnumContainsAll(flags.getValue(), arith::FastMathFlags::afn);
}

bool tile::isRestricted(gpu::GPUFuncOp kernel, unsigned index) {
  // The kernel before may still be writing what this one only reads. A load of
  // such memory must be coherent, and must not move before the wait.
  if (kernel->hasAttr(kStartsEarlyAttr))
    return false;
  ArgumentInfo info = ArgumentInfo::get(kernel, index);
  if (info.mayAlias || info.readOnly)
    return !info.mayAlias;
  // A compiler takes the promise to cover other threads too, and may then move
  // an access across a barrier or a fence.
  auto findSynchronization = [](Operation *op) {
    return op->hasTrait<MayAcquire>() || op->hasTrait<MayRelease>() ||
                   isa<gpu::BarrierOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  };
  return !kernel.walk(findSynchronization).wasInterrupted();
}

void tile::dropMeaninglessFlags(Operation *root) {
  MLIRContext *context = root->getContext();
  root->walk([&](Operation *op) {
    if (auto integer = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
      op->setAttr(integer.getIntegerOverflowAttrName(),
                  arith::IntegerOverflowFlagsAttr::get(
                      context, arith::IntegerOverflowFlags::none));
    if (isa<arith::DivSIOp, arith::DivUIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
      op->removeAttr("isExact");
    if (auto real = dyn_cast<arith::ArithFastMathInterface>(op))
      op->setAttr(real.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(
                      context, mayApproximate(op)
                                   ? arith::FastMathFlags::afn
                                   : arith::FastMathFlags::none));
  });
}
