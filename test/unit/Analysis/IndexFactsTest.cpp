//===- IndexFactsTest.cpp - Transfer functions against every value --------===//

#include "tile/Dialect/IndexFacts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/ScopedPrinter.h"

#include <gtest/gtest.h>

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Narrow enough to try every pair of ranges, most of which wrap.
constexpr unsigned kWidth = 3;

/// The facts of some numbers, and all the numbers that they allow.
struct Sample {
  IndexFacts facts;
  SmallVector<APInt> values;
};

bool allows(const IndexFacts &facts, const APInt &value) {
  const ConstantIntRanges &range = facts.range.getValue();
  return value.sge(range.smin()) && value.sle(range.smax()) &&
         value.uge(range.umin()) && value.ule(range.umax()) &&
         (value.isZero() ||
          static_cast<int>(value.countr_zero()) >= facts.zeros);
}

std::vector<Sample> getSamples() {
  std::vector<Sample> samples;
  auto numbers = llvm::map_to_vector(
      llvm::seq(1U << kWidth), [](unsigned n) { return APInt(kWidth, n); });
  for (bool isSigned : {false, true})
    for (const APInt &min : numbers)
      for (const APInt &max : numbers)
        for (int zeros : {0, 1}) {
          if (isSigned ? min.sgt(max) : min.ugt(max))
            continue;
          IndexFacts facts{
              ConstantIntRanges::range(min, max, isSigned), zeros, {}};
          samples.push_back(
              {facts, llvm::filter_to_vector(numbers, [&](const APInt &n) {
                 return allows(facts, n);
               })});
        }
  return samples;
}

/// Gives nothing where the result is undefined.
using Reference =
    function_ref<std::optional<APInt>(const APInt &, const APInt &)>;

struct Transfer : testing::Test {
  Transfer() {
    context.loadDialect<arith::ArithDialect>();
    operand = block.addArgument(b.getIntegerType(kWidth), b.getUnknownLoc());
    b.setInsertionPointToEnd(&block);
  }

  template <typename Op>
  void check(Reference compute) {
    Value result = Op::create(b, b.getUnknownLoc(), operand, operand);
    for (const Sample &lhs : samples)
      for (const Sample &rhs : samples) {
        IndexFacts facts = IndexFacts::infer(result, {lhs.facts, rhs.facts});
        for (const APInt &x : lhs.values)
          for (const APInt &y : rhs.values)
            if (std::optional<APInt> z = compute(x, y))
              ASSERT_TRUE(allows(facts, *z))
                  << Op::getOperationName().str() << " of " << x.getSExtValue()
                  << " in " << llvm::to_string(lhs.facts.range.getValue())
                  << " and " << y.getSExtValue() << " in "
                  << llvm::to_string(rhs.facts.range.getValue());
      }
  }

  template <typename Op>
  void checkCast(unsigned width, APInt (APInt::*cast)(unsigned) const) {
    Value result =
        Op::create(b, b.getUnknownLoc(), b.getIntegerType(width), operand);
    for (const Sample &sample : samples)
      for (const APInt &x : sample.values)
        ASSERT_TRUE(
            allows(IndexFacts::infer(result, sample.facts), (x.*cast)(width)))
            << Op::getOperationName().str() << " of " << x.getSExtValue()
            << " in " << llvm::to_string(sample.facts.range.getValue());
  }

  MLIRContext context{MLIRContext::Threading::DISABLED};
  OpBuilder b{&context};
  Block block;
  Value operand;
  std::vector<Sample> samples = getSamples();
};

TEST_F(Transfer, SumsAndProductsWrap) {
  check<arith::AddIOp>(std::plus());
  check<arith::SubIOp>(std::minus());
  check<arith::MulIOp>(std::multiplies());
}

TEST_F(Transfer, Bits) {
  check<arith::AndIOp>(std::bit_and());
  check<arith::OrIOp>(std::bit_or());
  check<arith::XOrIOp>(std::bit_xor());
}

TEST_F(Transfer, Clamps) {
  check<arith::MinSIOp>(llvm::APIntOps::smin);
  check<arith::MinUIOp>(llvm::APIntOps::umin);
  check<arith::MaxSIOp>(llvm::APIntOps::smax);
  check<arith::MaxUIOp>(llvm::APIntOps::umax);
}

TEST_F(Transfer, Shifts) {
  auto shift = [](APInt (APInt::*by)(unsigned) const) {
    return [=](const APInt &x, const APInt &y) {
      return y.ult(kWidth) ? std::optional((x.*by)(y.getZExtValue()))
                           : std::nullopt;
    };
  };
  check<arith::ShLIOp>(shift(&APInt::shl));
  check<arith::ShRSIOp>(shift(&APInt::ashr));
  check<arith::ShRUIOp>(shift(&APInt::lshr));
}

TEST_F(Transfer, Divisions) {
  using enum APInt::Rounding;
  auto divide = [](bool isSigned, APInt::Rounding rounding) {
    return [=](const APInt &x, const APInt &y) -> std::optional<APInt> {
      if (y.isZero() || (isSigned && x.isMinSignedValue() && y.isAllOnes()))
        return std::nullopt;
      return isSigned ? llvm::APIntOps::RoundingSDiv(x, y, rounding)
                      : llvm::APIntOps::RoundingUDiv(x, y, rounding);
    };
  };
  auto remainder = [&](bool isSigned) {
    return [=](const APInt &x, const APInt &y) {
      std::optional<APInt> quotient = divide(isSigned, TOWARD_ZERO)(x, y);
      return quotient ? std::optional(x - *quotient * y) : std::nullopt;
    };
  };
  check<arith::DivSIOp>(divide(true, TOWARD_ZERO));
  check<arith::DivUIOp>(divide(false, TOWARD_ZERO));
  check<arith::CeilDivSIOp>(divide(true, UP));
  check<arith::CeilDivUIOp>(divide(false, UP));
  check<arith::FloorDivSIOp>(divide(true, DOWN));
  check<arith::RemSIOp>(remainder(true));
  check<arith::RemUIOp>(remainder(false));
}

TEST_F(Transfer, Casts) {
  checkCast<arith::ExtSIOp>(8, &APInt::sext);
  checkCast<arith::ExtUIOp>(8, &APInt::zext);
  checkCast<arith::TruncIOp>(2, &APInt::trunc);
}

} // namespace
