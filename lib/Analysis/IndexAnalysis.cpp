//===- IndexAnalysis.cpp - Facts about index arithmetic -------------------===//

#include "tile/Analysis/IndexAnalysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Annotations.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

std::optional<int64_t> IndexAnalysis::getSlope(Value index) {
  if (auto known = slopes.find(index); known != slopes.end())
    return known->second;
  std::optional<int64_t> slope = computeSlope(index);
  return slopes[index] = slope;
}

std::optional<int64_t> IndexAnalysis::computeSlope(Value index) {
  Operation *op = index.getDefiningOp();
  if (!op || !moving.getParentRegion()->isAncestor(index.getParentRegion()))
    return index == moving ? 1 : 0;
  if (op->getNumRegions() != 0)
    return std::nullopt;
  if (llvm::all_of(op->getOperands(),
                   [&](Value v) { return getSlope(v) == 0; }))
    return 0;
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;

  std::optional<int64_t> lhs = getSlope(op->getOperand(0));
  std::optional<int64_t> rhs = getSlope(op->getOperand(1));
  if (!lhs || !rhs)
    return std::nullopt;
  if (isa<arith::AddIOp>(op))
    return llvm::checkedAdd(*lhs, *rhs);
  if (isa<arith::SubIOp>(op))
    return llvm::checkedSub(*lhs, *rhs);
  std::optional<int64_t> factor =
      getConstantIntValue(op->getOperand(*lhs == 0 ? 0 : 1));
  return factor ? llvm::checkedMul(*lhs == 0 ? *rhs : *lhs, *factor)
                : std::nullopt;
}

int IndexAnalysis::getTrailingZeros(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return std::min(llvm::countr_zero<uint64_t>(*constant), kAllZeros);
  auto value = cast<Value>(index);
  if (auto known = zeros.find(value); known != zeros.end())
    return known->second;
  int count = std::min(computeTrailingZeros(value), kAllZeros);
  return zeros[value] = count;
}

int IndexAnalysis::computeTrailingZeros(Value index) {
  if (index == moving)
    return kAllZeros;
  if (scf::ForOp loop = scf::getForInductionVarOwner(index))
    return std::min(getTrailingZeros(loop.getLowerBound()),
                    getTrailingZeros(loop.getStep()));
  Operation *op = index.getDefiningOp();
  if (!op)
    return 0;

  auto of = [&](unsigned operand) {
    return getTrailingZeros(op->getOperand(operand));
  };
  if (isa<arith::AddIOp, arith::SubIOp, arith::MinSIOp, arith::MinUIOp,
          arith::MaxSIOp, arith::MaxUIOp, arith::RemSIOp, arith::RemUIOp>(op))
    return std::min(of(0), of(1));
  if (isa<arith::SelectOp>(op))
    return std::min(of(1), of(2));
  if (isa<arith::MulIOp>(op))
    return of(0) + of(1);
  if (isa<arith::AndIOp>(op))
    return std::max(of(0), of(1));
  if (isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return of(0);
  if (isa<arith::ShLIOp>(op))
    return of(0) + static_cast<int>(std::clamp<int64_t>(
                       getConstantIntValue(op->getOperand(1)).value_or(0), 0,
                       kAllZeros));
  if (auto metadata = dyn_cast<memref::ExtractStridedMetadataOp>(op)) {
    auto argument = dyn_cast<BlockArgument>(metadata.getSource());
    auto stride = llvm::find(metadata.getStrides(), index);
    if (argument && stride != metadata.getStrides().end())
      return llvm::countr_zero<uint64_t>(
          ArgumentInfo::get(argument)
              .strideMultiples[stride - metadata.getStrides().begin()]);
  }
  if (auto dim = dyn_cast<memref::DimOp>(op)) {
    auto argument = dyn_cast<BlockArgument>(dim.getSource());
    auto function = op->getParentOfType<FunctionOpInterface>();
    std::optional<int64_t> which = dim.getConstantIndex();
    if (argument && argument.getOwner() == &function.front() && which &&
        static_cast<size_t>(*which) < getShape(argument).size())
      return llvm::countr_zero<uint64_t>(
          ArgumentInfo::get(argument).extentMultiples[*which]);
  }
  return 0;
}

FailureOr<SmallVector<Operation *>> tile::getPureSlice(ValueRange values,
                                                       ParallelOp loop) {
  SetVector<Operation *> slice;
  auto add = [&](ValueRange operands) {
    for (Value value : operands)
      if (Operation *op = value.getDefiningOp();
          op && op->getParentOp() == loop)
        slice.insert(op);
  };
  add(values);
  for (size_t next = 0; next < slice.size(); ++next) {
    if (!isPure(slice[next]) || slice[next]->getNumRegions() != 0)
      return failure();
    add(slice[next]->getOperands());
  }
  SmallVector<Operation *> ops(slice.getArrayRef());
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

static bool isKnownAtMost(OpFoldResult value, OpFoldResult limit) {
  if (std::optional<int64_t> constant = getConstantIntValue(limit)) {
    int64_t bound = getUpperBound(value);
    return !ShapedType::isDynamic(bound) && bound <= *constant;
  }
  // Our own clamps keep the unclamped value on the left.
  auto clamped = dyn_cast<Value>(value);
  while (clamped && OpFoldResult(clamped) != limit) {
    auto min = clamped.getDefiningOp<arith::MinSIOp>();
    clamped = min ? min.getLhs() : Value();
  }
  return clamped != nullptr;
}

/// What a counter that starts at 0 or above stays below. Null for other values.
static OpFoldResult getEnd(Value counter) {
  auto argument = dyn_cast<BlockArgument>(counter);
  if (!argument)
    return {};
  Operation *owner = argument.getOwner()->getParentOp();
  if (auto launch = dyn_cast<LaunchOp>(owner))
    return launch.getGrid()[argument.getArgNumber()];
  if (auto loop = dyn_cast<ParallelOp>(owner))
    return loop.getExtents()[argument.getArgNumber()];
  scf::ForOp loop = scf::getForInductionVarOwner(counter);
  if (loop && getConstantIntValue(loop.getLowerBound()).value_or(-1) >= 0)
    return loop.getUpperBound();
  return {};
}

/// The largest value of arithmetic on counters and constants, none of them
/// negative.
static std::optional<int64_t> getLargest(Value index, int depth = 8) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant >= 0 ? constant : std::nullopt;
  if (OpFoldResult end = getEnd(index)) {
    int64_t bound = getUpperBound(end);
    if (ShapedType::isDynamic(bound))
      return std::nullopt;
    int64_t first = 0, step = 1;
    if (scf::ForOp loop = scf::getForInductionVarOwner(index)) {
      first = *getConstantIntValue(loop.getLowerBound());
      step =
          std::max<int64_t>(getConstantIntValue(loop.getStep()).value_or(1), 1);
    }
    return first + std::max<int64_t>(bound - 1 - first, 0) / step * step;
  }
  Operation *op = index.getDefiningOp();
  if (depth == 0 || !isa_and_nonnull<arith::AddIOp, arith::MulIOp,
                                     arith::DivUIOp, arith::RemUIOp>(op))
    return std::nullopt;
  std::optional<int64_t> lhs = getLargest(op->getOperand(0), depth - 1);
  if (isa<arith::DivUIOp, arith::RemUIOp>(op)) {
    int64_t divisor = getConstantIntValue(op->getOperand(1)).value_or(0);
    if (divisor <= 0)
      return std::nullopt;
    if (isa<arith::RemUIOp>(op))
      return divisor - 1;
    return lhs ? std::optional(*lhs / divisor) : std::nullopt;
  }
  std::optional<int64_t> rhs = getLargest(op->getOperand(1), depth - 1);
  if (!lhs || !rhs)
    return std::nullopt;
  return isa<arith::AddIOp>(op) ? llvm::checkedAdd(*lhs, *rhs)
                                : llvm::checkedMul(*lhs, *rhs);
}

/// Whether `index` is `start + i`, where `start` stops a whole tile short.
static bool isInWholeTile(Value index, OpFoldResult extent) {
  auto sum = index.getDefiningOp<arith::AddIOp>();
  auto end =
      dyn_cast_if_present<Value>(sum ? getEnd(sum.getLhs()) : OpFoldResult());
  auto shortened = end ? end.getDefiningOp<arith::AddIOp>() : nullptr;
  if (!shortened || !isKnownAtMost(shortened.getLhs(), extent))
    return false;
  std::optional<int64_t> within = getLargest(sum.getRhs());
  std::optional<int64_t> margin = getConstantIntValue(shortened.getRhs());
  return within && margin && *margin <= -*within;
}

bool tile::isKnownInRange(Value index, OpFoldResult extent) {
  if (isInWholeTile(index, extent))
    return true;
  if (OpFoldResult end = getEnd(index); end && isKnownAtMost(end, extent))
    return true;
  std::optional<int64_t> largest = getLargest(index);
  return largest && *largest < getConstantIntValue(extent).value_or(0);
}

static bool isCheapToUnroll(scf::ForOp loop) {
  std::optional<APInt> trips = loop.getStaticTripCount();
  auto findLarge = [](Operation *op) {
    return isCollective(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return trips && trips->ule(kMostUnrolledTrips) &&
         !loop->walk(findLarge).wasInterrupted();
}

FailureOr<SmallVector<Operation *, 2>> tile::getLoopsToUnroll(Value index) {
  SmallVector<Operation *, 2> loops;
  SetVector<Value> slice;
  slice.insert(index);
  for (size_t next = 0; next < slice.size(); ++next) {
    scf::ForOp loop = scf::getForInductionVarOwner(slice[next]);
    Operation *op = slice[next].getDefiningOp();
    if (loop && isCheapToUnroll(loop))
      loops.push_back(loop);
    else if (isa_and_nonnull<arith::AddIOp, arith::MulIOp, arith::ConstantOp>(
                 op))
      slice.insert_range(op->getOperands());
    else
      return failure();
  }
  if (loops.empty() && !getConstantIntValue(index))
    return failure();
  return loops;
}
