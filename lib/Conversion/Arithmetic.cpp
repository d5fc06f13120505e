//===- Arithmetic.cpp - The thread IR's arithmetic in LLVM ----------------===//

#include "Patterns.h"
#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/FunctionCallUtils.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Conversion/Flags.h"
#include "tile/Dialect/Scalars.h"

#include "tile/Dialect/ThreadArithmetic.h"
#include "llvm/Support/FormatVariadic.h"
#include <cmath>
#include <numbers>

using namespace mlir;
using namespace mlir::tile;

//===----------------------------------------------------------------------===//
// Divisions and shifts
//===----------------------------------------------------------------------===//

static Value createInteger(ImplicitLocOpBuilder &b, Type type, int64_t value) {
  return arith::ConstantOp::create(b, b.getIntegerAttr(type, value));
}

/// Divides by 1 instead of by 0, and instead of by -1, which can overflow.
static void guardDivision(Operation *op) {
  Value dividend = op->getOperand(0);
  Value divisor = op->getOperand(1);
  APInt known;
  if (matchPattern(divisor, m_ConstantInt(&known)) &&
      known.isStrictlyPositive())
    return;

  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value zero = createInteger(b, divisor.getType(), 0);
  Value one = createInteger(b, divisor.getType(), 1);
  Value isUnsafe =
      arith::CmpIOp::create(b, arith::CmpIPredicate::eq, divisor, zero);
  if (isa<arith::DivSIOp, arith::RemSIOp, arith::CeilDivSIOp,
          arith::FloorDivSIOp>(op)) {
    Value negates = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, divisor,
                                          arith::SubIOp::create(b, zero, one));
    isUnsafe = arith::OrIOp::create(b, isUnsafe, negates);
    dividend = arith::SelectOp::create(
        b, negates, arith::SubIOp::create(b, zero, dividend), dividend);
  }
  divisor = arith::SelectOp::create(b, isUnsafe, one, divisor);
  op->setOperands({dividend, divisor});
}

/// Keeps the amount below the width, past which LLVM's result is poison.
static void guardShift(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Value amount = op->getOperand(1);
  Type type = amount.getType();
  unsigned width = getBitWidth(type);
  op->setOperand(
      1, arith::AndIOp::create(b, amount, createInteger(b, type, width - 1)));
}

void tile::guardIntegerOps(Operation *function) {
  function->walk([](Operation *op) {
    if (isa<arith::DivSIOp, arith::DivUIOp, arith::RemSIOp, arith::RemUIOp,
            arith::CeilDivSIOp, arith::CeilDivUIOp, arith::FloorDivSIOp>(op))
      guardDivision(op);
    else if (isa<arith::ShLIOp, arith::ShRSIOp, arith::ShRUIOp>(op))
      guardShift(op);
  });
}

//===----------------------------------------------------------------------===//
// Lowerings
//
// Each takes an op, its converted result type and its converted operands, and
// returns the result, or null to leave the op to upstream.
//===----------------------------------------------------------------------===//

static Value callIntrinsic(ImplicitLocOpBuilder &b, const Twine &name,
                           Type type, ValueRange operands) {
  return LLVM::CallIntrinsicOp::create(b, type, b.getStringAttr("llvm." + name),
                                       operands)
      .getResult(0);
}

static Value createFloat(ImplicitLocOpBuilder &b, float value) {
  return LLVM::ConstantOp::create(b, b.getF32FloatAttr(value));
}

static Value lowerApproximation(ImplicitLocOpBuilder &b, Operation *op,
                                Type type, ValueRange operands) {
  if (!mayApproximate(op))
    return nullptr;
  auto call = [&](StringRef name, ValueRange arguments) {
    return callIntrinsic(b, "nvvm." + name, type, arguments);
  };
  auto scale = [&](Value value, float factor) -> Value {
    return LLVM::FMulOp::create(b, value, createFloat(b, factor));
  };
  if (isa<arith::DivFOp>(op))
    return call(isSigmoid(op) ? "div.approx.ftz.f" : "div.approx.f", operands);
  if (isa<math::SqrtOp>(op))
    return call("sqrt.approx.f", operands);
  if (isa<math::RsqrtOp>(op))
    return call("rsqrt.approx.f", operands);
  if (isa<math::Exp2Op>(op))
    return call("ex2.approx.ftz", operands);
  if (isa<math::ExpOp>(op))
    return call("ex2.approx.ftz",
                scale(operands[0], std::numbers::log2e_v<float>));
  Value log2 = call("lg2.approx.f", operands);
  return isa<math::LogOp>(op) ? scale(log2, std::numbers::ln2_v<float>) : log2;
}

/// Upstream's choice, `__nv_rsqrtf`, is the approximate instruction.
static Value lowerRsqrt(ImplicitLocOpBuilder &b, Operation *op, Type type,
                        ValueRange operands) {
  if (!type.isF32())
    return nullptr;
  FailureOr<LLVM::LLVMFuncOp> callee = LLVM::lookupOrCreateFn(
      b, op->getParentOfType<gpu::GPUModuleOp>(), "__nv_frsqrt_rn", type, type);
  if (failed(callee))
    return nullptr;
  return LLVM::CallOp::create(b, *callee, operands).getResult();
}

/// PTX's name for a pair of an f8 type, or nothing for any other type.
static StringRef getF8PairName(Type type) {
  if (isa<Float8E4M3FNType>(type))
    return "e4m3x2";
  return isa<Float8E5M2Type>(type) ? "e5m2x2" : "";
}

static Value lowerF8Extension(ImplicitLocOpBuilder &b, Operation *op, Type type,
                              ValueRange operands) {
  StringRef name = getF8PairName(op->getOperand(0).getType());
  if (name.empty())
    return nullptr;
  Value pair = LLVM::ZExtOp::create(b, b.getI16Type(), operands[0]);
  Value halves = callIntrinsic(b, "nvvm." + name + ".to.f16x2.rn",
                               VectorType::get(2, b.getF16Type()), pair);
  Value low = LLVM::ExtractElementOp::create(
      b, halves, LLVM::ConstantOp::create(b, b.getI32IntegerAttr(0)));
  return LLVM::FPExtOp::create(b, type, low);
}

/// ptxas takes two instructions to convert the upper half of a register, but
/// only one to pair it with zero.
static Value lowerBF16Extension(ImplicitLocOpBuilder &b, Operation *op,
                                Type type, ValueRange operands) {
  if (!op->getOperand(0).getType().isBF16() || !type.isF32())
    return nullptr;
  auto pairType = VectorType::get(2, b.getBF16Type());
  // One instruction rounds, and pairs the result with zero.
  if (auto rounding = op->getOperand(0).getDefiningOp<arith::TruncFOp>();
      rounding && rounding.getIn().getType().isF32())
    return LLVM::BitcastOp::create(
        b, type,
        callIntrinsic(b, "nvvm.ff2bf16x2.rn", pairType,
                      {rounding.getIn(), createFloat(b, 0)}));
  Value zeros = LLVM::ZeroOp::create(b, pairType);
  Value pair = LLVM::InsertElementOp::create(
      b, zeros, operands[0],
      LLVM::ConstantOp::create(b, b.getI32IntegerAttr(1)));
  return LLVM::BitcastOp::create(b, type, pair);
}

static Value lowerF8Rounding(ImplicitLocOpBuilder &b, Operation *op, Type type,
                             ValueRange operands) {
  StringRef name = getF8PairName(op->getResult(0).getType());
  if (name.empty())
    return nullptr;
  Value pair = callIntrinsic(b, "nvvm.ff.to." + name + ".rn", b.getI16Type(),
                             {createFloat(b, 0), operands[0]});
  return LLVM::TruncOp::create(b, type, pair);
}

/// LLVM has no f8 types: their values are bytes.
static Value lowerF8Constant(ImplicitLocOpBuilder &b, Operation *op, Type type,
                             ValueRange operands) {
  auto constant = cast<arith::ConstantOp>(op);
  if (getF8PairName(getElementTypeOrSelf(constant.getType())).empty())
    return nullptr;
  if (auto vector = dyn_cast<DenseElementsAttr>(constant.getValue()))
    return LLVM::ConstantOp::create(b, type, vector.bitcast(b.getI8Type()));
  return LLVM::ConstantOp::create(
      b, type,
      cast<FloatAttr>(constant.getValue()).getValue().bitcastToAPInt());
}

static Value lowerAbsI(ImplicitLocOpBuilder &b, Operation *op, Type type,
                       ValueRange operands) {
  return LLVM::AbsOp::create(b, type, operands[0], /*is_int_min_poison=*/false);
}

static Value lowerLeadingZeros(ImplicitLocOpBuilder &b, Operation *op,
                               Type type, ValueRange operands) {
  return LLVM::CountLeadingZerosOp::create(b, type, operands[0],
                                           /*is_zero_poison=*/false);
}

static Value compareWith(ImplicitLocOpBuilder &b, LLVM::FCmpPredicate predicate,
                         Value value, double bound) {
  return LLVM::FCmpOp::create(
      b, predicate, value,
      LLVM::ConstantOp::create(b, b.getFloatAttr(value.getType(), bound)));
}

static Value lowerClassification(ImplicitLocOpBuilder &b, Operation *op,
                                 Type type, ValueRange operands) {
  using enum LLVM::FCmpPredicate;
  if (isa<math::IsNaNOp>(op))
    return compareWith(b, uno, operands[0], 0);
  return compareWith(b, isa<math::IsInfOp>(op) ? oeq : olt,
                     LLVM::FAbsOp::create(b, operands[0]), INFINITY);
}

/// The NVPTX back end converts a float to one bit by comparing it with zero.
static Value lowerSaturation(ImplicitLocOpBuilder &b, Operation *op, Type type,
                             ValueRange operands) {
  using enum LLVM::FCmpPredicate;
  bool isSigned = isa<arith::FPToSIOp>(op);
  if (type.isInteger(1))
    return compareWith(b, isSigned ? ole : oge, operands[0], isSigned ? -1 : 1);
  if (type.getIntOrFloatBitWidth() < 32)
    return callIntrinsic(b, isSigned ? "fptosi.sat" : "fptoui.sat", type,
                         operands);
  // The instruction saturates by itself, which LLVM would do over again.
  std::string name = llvm::formatv(
      "nvvm.{0}2{1}{2}.rz", operands[0].getType().isF64() ? "d" : "f",
      isSigned ? "" : "u", type.isInteger(64) ? "ll" : "i");
  return LLVM::SelectOp::create(b, compareWith(b, uno, operands[0], 0),
                                LLVM::ConstantOp::create(b, type, 0),
                                callIntrinsic(b, name, type, operands));
}

/// Upstream lacks the unsigned minimum and maximum.
static Value lowerRedux(ImplicitLocOpBuilder &b, Operation *op, Type type,
                        ValueRange operands) {
  using enum gpu::AllReduceOperation;
  static constexpr std::pair<gpu::AllReduceOperation, StringLiteral> kNames[] =
      {{ADD, "add"},    {MINSI, "min"}, {MINUI, "umin"}, {MAXSI, "max"},
       {MAXUI, "umax"}, {AND, "and"},   {OR, "or"},      {XOR, "xor"}};
  Value allLanes = LLVM::ConstantOp::create(b, b.getI32IntegerAttr(-1));
  for (auto [kind, name] : kNames)
    if (kind == cast<gpu::SubgroupReduceOp>(op).getOp())
      return callIntrinsic(b, "nvvm.redux.sync." + name, type,
                           {operands[0], allLanes});
  return nullptr;
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

namespace {

using Lowering =
    std::function<Value(ImplicitLocOpBuilder &, Operation *, Type, ValueRange)>;

class LoweringPattern : public ConvertToLLVMPattern {
public:
  LoweringPattern(StringRef root, const LLVMTypeConverter &converter,
                  unsigned benefit, Lowering lowering)
      : ConvertToLLVMPattern(root, &converter.getContext(), converter, benefit),
        lowering(std::move(lowering)) {}

  LogicalResult
  matchAndRewrite(Operation *op, ArrayRef<Value> operands,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op->getLoc(), rewriter);
    Type type = typeConverter->convertType(op->getResult(0).getType());
    Value result = lowering(b, op, type, operands);
    if (!result)
      return rewriter.notifyMatchFailure(op, "upstream's lowering is right");
    rewriter.replaceOp(op, result);
    return success();
  }

private:
  Lowering lowering;
};

struct LoweringTable {
  template <typename... Ops>
  void add(const Lowering &lowering, unsigned benefit = kOwnBenefit) {
    (patterns.add<LoweringPattern>(Ops::getOperationName(), converter, benefit,
                                   lowering),
     ...);
  }

  template <typename Op>
  void addIntrinsic(StringRef name) {
    add<Op>([name](ImplicitLocOpBuilder &b, Operation *, Type type,
                   ValueRange operands) {
      return callIntrinsic(b, name, type, operands);
    });
  }

  const LLVMTypeConverter &converter;
  RewritePatternSet &patterns;
};

} // namespace

void tile::populateArithmeticPatterns(const LLVMTypeConverter &converter,
                                      RewritePatternSet &patterns) {
  LoweringTable table{converter, patterns};
  table.add<arith::DivFOp, math::SqrtOp, math::RsqrtOp, math::ExpOp,
            math::Exp2Op, math::LogOp, math::Log2Op>(lowerApproximation,
                                                     kOwnBenefit + 1);
  table.add<math::RsqrtOp>(lowerRsqrt);
  table.add<arith::ExtFOp>(lowerF8Extension);
  table.add<arith::ExtFOp>(lowerBF16Extension);
  table.add<arith::TruncFOp>(lowerF8Rounding);
  table.add<arith::ConstantOp>(lowerF8Constant);
  table.add<math::AbsIOp>(lowerAbsI);
  table.add<gpu::SubgroupReduceOp>(lowerRedux);
  table.add<arith::FPToSIOp, arith::FPToUIOp>(lowerSaturation);
  table.add<math::IsNaNOp, math::IsInfOp, math::IsFiniteOp>(
      lowerClassification);
  table.add<math::CountLeadingZerosOp>(lowerLeadingZeros);
  table.addIntrinsic<math::CtPopOp>("ctpop");

  // Each of these is one exact instruction. Upstream calls libdevice, which
  // splits packed pairs, takes time to link, and approximates the square root.
  table.addIntrinsic<arith::MaxNumFOp>("maximumnum");
  table.addIntrinsic<arith::MinNumFOp>("minimumnum");
  table.addIntrinsic<math::AbsFOp>("fabs");
  table.addIntrinsic<math::CeilOp>("ceil");
  table.addIntrinsic<math::CopySignOp>("copysign");
  table.addIntrinsic<math::FloorOp>("floor");
  table.addIntrinsic<math::FmaOp>("fma");
  table.addIntrinsic<math::RoundEvenOp>("roundeven");
  table.addIntrinsic<math::SqrtOp>("sqrt");
  table.addIntrinsic<math::TruncOp>("trunc");
}
