//===- IndexGuards.cpp - Refuses indices that leave an operand ------------===//
//
// Interval arithmetic bounds any index, and most of them exactly. The others,
// such as `i + 1 - 2 * (i mod 2)`, repeat with some period up to a constant
// shift, so they are least and greatest within a period of the loops' ends.
//
//===----------------------------------------------------------------------===//

#include "Linalg/IndexGuards.h"

#include "Extents.h"
#include "Linalg/Host.h"
#include "mlir/Dialect/Affine/Utils.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

/// The host tests each at every call.
static constexpr int64_t kMostPoints = 256;

namespace {
struct Interval {
  Value least, greatest;
};
} // namespace

static Value evaluate(CodeBuilder &b, AffineExpr index, ValueRange counters) {
  return affine::expandAffineExpr(b, b.getLoc(), index, counters, {});
}

static Interval getInterval(CodeBuilder &b, AffineExpr index, ValueRange last) {
  if (auto constant = dyn_cast<AffineConstantExpr>(index))
    return {b.index(constant.getValue()), b.index(constant.getValue())};
  if (auto counter = dyn_cast<AffineDimExpr>(index))
    return {b.index(0), last[counter.getPosition()]};
  auto binary = cast<AffineBinaryOpExpr>(index);
  Interval lhs = getInterval(b, binary.getLHS(), last);
  if (index.getKind() == AffineExprKind::Add) {
    Interval rhs = getInterval(b, binary.getRHS(), last);
    return {b.add(lhs.least, rhs.least), b.add(lhs.greatest, rhs.greatest)};
  }

  int64_t constant = cast<AffineConstantExpr>(binary.getRHS()).getValue();
  AffineExpr step = getAffineBinaryOpExpr(
      index.getKind(), b.getAffineDimExpr(0), binary.getRHS());
  Interval ends{evaluate(b, step, lhs.least), evaluate(b, step, lhs.greatest)};
  if (constant < 0)
    std::swap(ends.least, ends.greatest);
  if (index.getKind() != AffineExprKind::Mod)
    return ends;
  Value wraps = b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::ne,
                                              b.sub(lhs.greatest, lhs.least),
                                              b.sub(ends.greatest, ends.least));
  return {
      arith::SelectOp::create(b, wraps, b.index(0), ends.least),
      arith::SelectOp::create(b, wraps, b.index(constant - 1), ends.greatest)};
}

/// It is if no counter comes twice, and what a `mod` takes has no gaps.
static bool isIntervalExact(AffineExpr index) {
  llvm::SmallDenseSet<AffineExpr> counters;
  bool isExact = true;
  index.walk([&](AffineExpr part) {
    if (isa<AffineDimExpr>(part))
      isExact &= counters.insert(part).second;
    if (part.getKind() == AffineExprKind::Mod)
      cast<AffineBinaryOpExpr>(part).getLHS().walk([&](AffineExpr inner) {
        isExact &= inner.getKind() != AffineExprKind::Mod &&
                   inner.getKind() != AffineExprKind::Mul;
      });
  });
  return isExact;
}

/// So many steps of `loop` always move the index by the same amount. Saturates.
static int64_t getPeriod(AffineExpr index, unsigned loop) {
  auto binary = dyn_cast<AffineBinaryOpExpr>(index);
  if (!binary || !index.isFunctionOfDim(loop))
    return 1;
  int64_t period = getPeriod(binary.getLHS(), loop);
  if (index.getKind() == AffineExprKind::Add)
    period = std::lcm(period, getPeriod(binary.getRHS(), loop));
  else if (index.getKind() != AffineExprKind::Mul)
    period *= std::min(cast<AffineConstantExpr>(binary.getRHS()).getValue(),
                       kMostPoints);
  return std::min(period, kMostPoints);
}

/// The index within a period of each corner of the loops, or nothing if that is
/// too many points.
static SmallVector<Value> sampleNearCorners(CodeBuilder &b, AffineExpr index,
                                            ValueRange last) {
  SmallVector<SmallVector<Value>> points(1, last);
  for (unsigned loop : llvm::seq<unsigned>(last.size())) {
    if (!index.isFunctionOfDim(loop))
      continue;
    int64_t period = getPeriod(index, loop);
    if (std::ssize(points) * 2 * period > kMostPoints)
      return {};
    SmallVector<SmallVector<Value>> earlier = std::exchange(points, {});
    for (int64_t steps : llvm::seq(period)) {
      Value within = b.min(last[loop], b.index(steps));
      for (Value counter : {within, b.sub(last[loop], within)})
        for (const SmallVector<Value> &point : earlier)
          points.emplace_back(point)[loop] = counter;
    }
  }
  return llvm::map_to_vector(
      points, [&](ValueRange point) { return evaluate(b, index, point); });
}

/// Values that the index stays between.
static SmallVector<Value> getExtremes(CodeBuilder &b, AffineExpr index,
                                      ValueRange last) {
  if (!isIntervalExact(index))
    index = simplifyAffineExpr(index, last.size(), /*numSymbols=*/0);
  if (!isIntervalExact(index))
    if (SmallVector<Value> samples = sampleNearCorners(b, index, last);
        !samples.empty())
      return samples;
  auto [least, greatest] = getInterval(b, index, last);
  return {least, greatest};
}

/// An accumulator is read and written even if the reduced loops are empty.
static void guardIndex(const Nest &nest, Value buffer, unsigned dim,
                       AffineExpr index, bool isAccumulator) {
  CodeBuilder b(nest.op);
  SmallVector<Value> last;
  Value isEmpty = createScalar(b, b.getI1Type(), 0);
  for (auto [loop, extent] : llvm::enumerate(nest.extents)) {
    last.push_back(b.add(b.index(extent), -1));
    if (!isAccumulator ||
        llvm::is_contained(nest.parallel, static_cast<int>(loop)))
      isEmpty = b.either(isEmpty, b.isZero(b.index(extent)));
  }
  Value end = b.index(getExtent(b, buffer, dim)), isWithin;
  for (Value at : getExtremes(b, index, last))
    isWithin = b.both(isWithin, b.compare(arith::CmpIPredicate::ult, at, end));
  guard(b, b.either(isEmpty, isWithin), buffer, dim,
        "does not hold every index that the loops give it");
}

void tile::guardIndices(const Nest &nest) {
  for (const auto *operands : {&nest.inputs, &nest.accumulators, &nest.outputs})
    for (const Nest::Operand &operand : *operands)
      for (auto [dim, index] : llvm::enumerate(operand.map.getResults()))
        if (!isa<AffineDimExpr>(index))
          guardIndex(nest, operand.value, dim, index,
                     /*isAccumulator=*/operands == &nest.accumulators);
}
