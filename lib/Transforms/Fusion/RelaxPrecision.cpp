//===- RelaxPrecision.cpp - tile-relax-precision --------------------------===//
//
// An error of a few units in f32's last place vanishes when the value is
// rounded to 16 bits, as long as nothing on the way magnifies it. Each rewrite
// replaces a value for all of its uses, so the value keeps one set of bits.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Editing.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_RELAXPRECISIONPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {
/// What lies between a value and its rounding.
enum class Path : uint8_t {
  /// Ops that keep a relative error as it is.
  Products,
  /// Also sums and logarithms, which may cancel but do not jump.
  Sums,
  Other,
};
} // namespace

static Path classify(Operation *op) {
  if (isa<arith::MulFOp, arith::DivFOp, arith::NegFOp, arith::MaximumFOp,
          arith::MinimumFOp, arith::MaxNumFOp, arith::MinNumFOp,
          arith::SelectOp, math::AbsFOp>(op))
    return Path::Products;
  auto fold = FoldLike::get(op);
  if (isa<arith::AddFOp, arith::SubFOp, math::FmaOp, math::LogOp>(op) ||
      (fold && llvm::is_contained({"sum", "mean"}, fold->getKind())))
    return Path::Sums;
  return Path::Other;
}

static DenseMap<Value, Path> findPaths(FusionOp fusion) {
  DenseMap<Value, Path> paths;
  for (Operation &op : llvm::reverse(*fusion.getBody())) {
    if (op.getNumResults() != 1 || !op.getResult(0).getType().isF32())
      continue;
    Path path = Path::Products;
    for (Operation *user : op.getUsers()) {
      if (isa<arith::TruncFOp>(user))
        continue;
      path = std::max(path, classify(user));
      if (path != Path::Other)
        path = std::max(path, paths.lookup_or(user->getResult(0), Path::Other));
    }
    paths[op.getResult(0)] = path;
  }
  return paths;
}

/// The fast exponential gives 0 for a subnormal. That is lost beside a term of
/// 1, which a softmax has as well as a sigmoid.
static bool mayFlush(math::ExpOp op, const FusionStructure &structure) {
  auto shift = op.getOperand().getDefiningOp<arith::SubFOp>();
  if (shift && !(structure.getDims(shift.getRhs()) & structure.row) &&
      structure.getLevel(shift.getRhs()) > 0)
    return true;
  return llvm::all_of(op->getUsers(), addsOne);
}

/// The reciprocal is then taken once for many elements. Both operands are first
/// scaled, so that it neither overflows nor loses bits.
static void multiplyByReciprocal(arith::DivFOp op) {
  CodeBuilder b(op);
  auto constant = [&](double it) { return createScalar(b, op.getType(), it); };
  Value magnitude = math::AbsFOp::create(b, op.getRhs());
  auto scaleIf = [&](arith::CmpFPredicate predicate, double limit, double scale,
                     Value otherwise) -> Value {
    return arith::SelectOp::create(
        b, arith::CmpFOp::create(b, predicate, magnitude, constant(limit)),
        constant(scale), otherwise);
  };
  Value scale =
      scaleIf(arith::CmpFPredicate::OGT, 0x1p126, 0x1p-2, constant(1));
  scale = scaleIf(arith::CmpFPredicate::OLT, 0x1p-126, 0x1p24, scale);
  Value reciprocal = arith::DivFOp::create(
      b, constant(1), arith::MulFOp::create(b, op.getRhs(), scale));
  op.replaceAllUsesWith(
      arith::MulFOp::create(b, arith::MulFOp::create(b, op.getLhs(), scale),
                            reciprocal)
          .getResult());
}

/// A rounding to 8 bits saturates, so a clamp to its range does nothing.
static void skipClamps(arith::TruncFOp op) {
  auto type = cast<FloatType>(op.getType());
  if (type.getWidth() != 8)
    return;
  double largest =
      APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
  while (isa_and_nonnull<arith::MinimumFOp, arith::MaximumFOp>(
      op.getIn().getDefiningOp())) {
    Operation *clamp = op.getIn().getDefiningOp();
    APFloat limit(0.0);
    double sign = isa<arith::MinimumFOp>(clamp) ? 1 : -1;
    if (!matchPattern(clamp->getOperand(1), m_ConstantFloat(&limit)) ||
        !(sign * limit.convertToDouble() >= largest))
      return;
    op.getInMutable().set(clamp->getOperand(0));
  }
}

static void relax(FusionOp fusion) {
  llvm::for_each(fusion.getOps<arith::TruncFOp>(), skipClamps);
  eraseDeadOps(fusion);
  FusionStructure structure(fusion);
  DenseMap<Value, Path> paths = findPaths(fusion);
  for (auto op : fusion.getOps<math::ExpOp>())
    if (paths.lookup_or(op, Path::Other) <= Path::Sums &&
        mayFlush(op, structure))
      op.setFastmath(arith::FastMathFlags::afn);
  for (auto op : llvm::to_vector(fusion.getOps<arith::DivFOp>())) {
    Path path = paths.lookup_or(op, Path::Other);
    if (path == Path::Other || structure.getDims(op) != structure.all)
      continue;
    if (structure.getDims(op.getRhs()) == structure.all) {
      // The fast division gives 0 for a huge divisor, which is right here.
      if (isSigmoid(op))
        op.setFastmath(arith::FastMathFlags::afn);
    } else if (path == Path::Products) {
      multiplyByReciprocal(op);
    }
  }
  eraseDeadOps(fusion);
}

namespace {
struct RelaxPrecision : tile::impl::RelaxPrecisionPassBase<RelaxPrecision> {
  void runOnOperation() override { getOperation().walk(relax); }
};
} // namespace
