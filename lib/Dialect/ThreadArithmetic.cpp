//===- ThreadArithmetic.cpp - What a thread can compute -------------------===//

#include "tile/Dialect/ThreadArithmetic.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;

bool tile::isScalarType(Type type) {
  return type.isIndex() || (isElementType(type) && !type.isSignedInteger() &&
                            !type.isUnsignedInteger());
}

static bool isIntegerOp(Operation *op) {
  using namespace arith;
  return isa<AddIOp, SubIOp, MulIOp, DivSIOp, DivUIOp, RemSIOp, RemUIOp, AndIOp,
             OrIOp, XOrIOp, ShLIOp, ShRSIOp, ShRUIOp, MinSIOp, MinUIOp, MaxSIOp,
             MaxUIOp, CmpIOp, ExtSIOp, ExtUIOp, TruncIOp, IndexCastOp,
             IndexCastUIOp>(op);
}

static bool isFloatOp(Operation *op) {
  using namespace arith;
  if (auto truncate = dyn_cast<TruncFOp>(op))
    return !truncate.getRoundingmode();
  return isa<AddFOp, SubFOp, MulFOp, DivFOp, RemFOp, NegFOp, MaxNumFOp,
             MinNumFOp, MaximumFOp, MinimumFOp, CmpFOp, ExtFOp, SIToFPOp,
             UIToFPOp, FPToSIOp, FPToUIOp>(op);
}

static bool isMathOp(Operation *op) {
  using namespace math;
  return isa<AbsFOp, AbsIOp, FmaOp, SqrtOp, RsqrtOp, ExpOp, Exp2Op, ExpM1Op,
             LogOp, Log2Op, Log10Op, Log1pOp, PowFOp, SinOp, CosOp, TanOp,
             TanhOp, ErfOp, FloorOp, CeilOp, TruncOp, RoundOp, RoundEvenOp,
             CopySignOp, SinhOp, CoshOp, AsinOp, AcosOp, AtanOp, Atan2Op,
             IsNaNOp, IsInfOp, IsFiniteOp, CtPopOp, CountLeadingZerosOp>(op);
}

bool tile::isThreadArithmetic(Operation *op) {
  return isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) ||
         isIntegerOp(op) || isFloatOp(op) || isMathOp(op);
}

bool tile::isSourceArithmetic(Operation *op) {
  return (isThreadArithmetic(op) ||
          isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(
              op)) &&
         llvm::all_of(op->getOperandTypes(), isScalarType) &&
         llvm::all_of(op->getResultTypes(), isScalarType);
}

bool tile::isScalarControlFlow(Operation *op) {
  return isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp,
             scf::ConditionOp>(op) &&
         llvm::all_of(op->getOperandTypes(), isScalarType) &&
         llvm::all_of(op->getResultTypes(), isScalarType);
}

bool tile::addsOne(Operation *op) {
  return isa_and_nonnull<arith::AddFOp>(op) &&
         llvm::any_of(op->getOperands(),
                      [](Value it) { return matchPattern(it, m_OneFloat()); });
}

bool tile::isSigmoid(Operation *op) {
  return isa<arith::DivFOp>(op) &&
         matchPattern(op->getOperand(0), m_OneFloat()) &&
         addsOne(op->getOperand(1).getDefiningOp());
}
