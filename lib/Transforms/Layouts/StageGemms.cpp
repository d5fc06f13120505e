//===- StageGemms.cpp - Brings a gemm's operands to the tensor cores ------===//

#include "CodeBuilder.h"
#include "Layouts/LaunchPass.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Analysis/GemmOperands.h"
#include "tile/Analysis/Placement.h"
#include "tile/Dialect/Limits.h"

namespace mlir::tile {
#define GEN_PASS_DEF_STAGEGEMMSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static void emitCopy(CodeBuilder &b, Value from, ValueRange origin, Value to) {
  CopyOp::create(b, from, origin, to, ValueRange(), /*pad=*/nullptr,
                 /*shape=*/nullptr);
}

/// The copy is padded with zeros, which add nothing to a product.
static void stageOperand(GemmOp op, OpOperand &operand, int dimOfK) {
  CodeBuilder b(op);
  Value buffer = operand.get();
  bool staysInRegisters =
      &operand == &op.getAMutable() && isInRegisters(buffer);
  SmallVector<int64_t> shape(getShape(buffer));
  shape[dimOfK] = llvm::alignTo(shape[dimOfK], kMmaK);
  Type type = FragmentType::get(shape, getElementType(buffer));
  if (!staysInRegisters) {
    // The gemm then sees the leading part of the tile, whose rows are whole
    // chunks.
    shape[1] = llvm::alignTo(shape[1], kMmaColumns);
    type = MemRefType::get(shape, getElementType(buffer), AffineMap(),
                           getMemorySpace(b.getContext(), Scope::Shared));
  }
  Value staged = AllocOp::create(b, type, getBufferName(buffer) + "_staged");
  Value zero = b.index(0);
  emitCopy(b, buffer, {zero, zero}, staged);

  if (int64_t outer = getShape(buffer)[1]; dimOfK == 0 && outer != shape[1])
    staged = memref::SubViewOp::create(b, staged, ArrayRef<int64_t>{0, 0},
                                       {shape[0], outer}, {1, 1});
  operand.set(staged);
}

static void stageAccumulator(GemmOp op) {
  CodeBuilder b(op);
  Value accumulator = op.getC();
  Type type = getElementType(accumulator);
  Value staged = AllocOp::create(
      b,
      FragmentType::get(getShape(accumulator),
                        type.isInteger() ? type : b.getF32Type()),
      getBufferName(accumulator) + "_staged");
  if (!op.getClear())
    emitCopy(b, accumulator, {}, staged);
  op.getCMutable().set(staged);
  b.setInsertionPointAfter(op);
  emitCopy(b, staged, {}, accumulator);
}

static LogicalResult checkShares(GemmOp op) {
  Layout layout = getPolicyLayout(op);
  auto check = [&](Value operand, const Layout &share) -> LogicalResult {
    int64_t held = share.getCount(Level::Register);
    if (held <= kMaxThreadElements)
      return success();
    return op.emitError() << "a thread holds at most " << kMaxThreadElements
                          << " elements of a buffer, but this gemm needs it to "
                          << "hold " << held << " of '"
                          << getBufferName(operand)
                          << "'; use smaller tiles or more threads";
  };
  if (failed(check(op.getC(), layout)))
    return failure();
  if (!isInRegisters(op.getA()))
    return success();
  return check(op.getA(), getOperandALayout(layout, op.getK()));
}

namespace {
struct StageGemms : LaunchPass<tile::impl::StageGemmsPassBase<StageGemms>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    SmallVector<Operation *> gemms = collectOps<GemmOp>(launch);
    for (Operation *each : gemms) {
      auto op = cast<GemmOp>(each);
      if (failed(checkShares(op)))
        return failure();
      // Padding one operand changes the K that the other is judged by.
      bool stagesA = !isUsedInPlace(op.getAMutable());
      bool stagesB = !isUsedInPlace(op.getBMutable());
      if (stagesA)
        stageOperand(op, op.getAMutable(), op.getTransposeA() ? 0 : 1);
      if (stagesB)
        stageOperand(op, op.getBMutable(), op.getTransposeB() ? 1 : 0);
      if (!isUsedInPlace(op.getCMutable()))
        stageAccumulator(op);
    }
    return !gemms.empty();
  }
};
} // namespace
