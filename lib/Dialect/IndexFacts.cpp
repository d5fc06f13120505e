//===- IndexFacts.cpp - The lattice and its transfer functions ------------===//

#include "tile/Dialect/IndexFacts.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/InductionVar.h"
#include "tile/Dialect/Limits.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

using Inputs = ArrayRef<IndexFacts>;

/// 0 for what is no integer, or too wide to be of use as one.
static unsigned getWidth(Value value) {
  unsigned width = value.getType().isIntOrIndex()
                       ? ConstantIntRanges::getStorageBitwidth(value.getType())
                       : 0;
  return width <= 64 ? width : 0;
}

/// Of the parallel loop around the value.
static unsigned countAxes(Value value) {
  Region *region = value.getParentRegion();
  auto loop = region ? region->getParentOfType<ParallelOp>() : nullptr;
  return loop ? loop.getRegion().getNumArguments() : 0;
}

static int countZeros(uint64_t number) {
  return std::min(llvm::countr_zero(number), kAllZeros);
}

static std::optional<int64_t> getConstant(const IndexFacts &facts) {
  if (facts.getMin() != facts.getMax())
    return std::nullopt;
  return facts.getMin();
}

//===----------------------------------------------------------------------===//
// The lattice
//===----------------------------------------------------------------------===//

IndexFacts IndexFacts::unknown(Value value) {
  return {ConstantIntRanges::maxRange(getWidth(value)), 0,
          SmallVector<Axis, 2>(countAxes(value))};
}

IndexFacts IndexFacts::join(const IndexFacts &a, const IndexFacts &b) {
  if (a.isUninitialized() || b.isUninitialized())
    return a.isUninitialized() ? b : a;
  IndexFacts both{IntegerValueRange::join(a.range, b.range),
                  std::min(a.zeros, b.zeros),
                  {}};
  for (unsigned dim : llvm::seq(std::max(a.axes.size(), b.axes.size()))) {
    Axis one = a.getAxis(dim), other = b.getAxis(dim);
    both.axes.push_back({one.slope == other.slope ? one.slope : std::nullopt,
                         std::min(one.zeros, other.zeros)});
  }
  return both;
}

int64_t IndexFacts::getMin() const {
  const APInt &min = range.getValue().smin();
  return min.getBitWidth() == 0 ? INT64_MIN : min.getSExtValue();
}

int64_t IndexFacts::getMax() const {
  const APInt &max = range.getValue().smax();
  return max.getBitWidth() == 0 ? INT64_MAX : max.getSExtValue();
}

void IndexFacts::print(raw_ostream &os) const {
  if (isUninitialized()) {
    os << "unreachable";
    return;
  }
  if (getConstant(*this)) {
    os << "= " << getMin();
    return;
  }
  const ConstantIntRanges &bounds = range.getValue();
  bool isInteger = bounds.smin().getBitWidth() != 0;
  os << "[";
  if (isInteger && !bounds.smin().isMinSignedValue())
    os << getMin();
  else
    os << "min";
  if (isInteger && !bounds.smax().isMaxSignedValue())
    os << ", " << getMax() << "]";
  else
    os << ", max]";
  if (zeros > 0)
    os << ", multiple of " << (int64_t{1} << zeros);
  for (auto [dim, axis] : llvm::enumerate(axes)) {
    os << "; d" << dim << ": ";
    if (axis.slope)
      os << "slope " << *axis.slope;
    else
      os << "no slope";
    if (axis.zeros == kAllZeros)
      os << " from 0";
    else if (axis.zeros > zeros)
      os << " from a multiple of " << (int64_t{1} << axis.zeros);
  }
}

//===----------------------------------------------------------------------===//
// Bounds
//===----------------------------------------------------------------------===//

/// Empty bounds are those of code that never runs, where anything holds.
static ConstantIntRanges between(int64_t min, int64_t max,
                                 unsigned width = 64) {
  return ConstantIntRanges::fromSigned(
      APInt(width, min, /*isSigned=*/true),
      APInt(width, std::max(min, max), /*isSigned=*/true));
}

/// The function's argument whose extent `op` gives, and which extent it is.
static std::optional<std::pair<BlockArgument, size_t>>
getArgumentDim(Operation *op) {
  auto dim = dyn_cast<memref::DimOp>(op);
  auto argument = dim ? dyn_cast<BlockArgument>(dim.getSource()) : nullptr;
  if (!argument || !isa<MemRefType>(argument.getType()) ||
      !argument.getOwner()->isEntryBlock() ||
      !isa<func::FuncOp>(argument.getOwner()->getParentOp()))
    return std::nullopt;
  auto which = static_cast<size_t>(dim.getConstantIndex().value_or(-1));
  if (which >= getShape(argument).size())
    return std::nullopt;
  return std::pair(argument, which);
}

/// Our integers wrap whatever their flags say, but upstream believes them.
static bool hasOverflowFlags(Operation *op) {
  auto flagged = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op);
  return flagged && (flagged.hasNoSignedWrap() || flagged.hasNoUnsignedWrap());
}

/// Whether it is arithmetic that takes and gives only integers.
static bool isIntegerArithmetic(Operation *op) {
  return isa_and_nonnull<arith::ArithDialect>(op->getDialect()) &&
         op->getNumResults() == 1 && getWidth(op->getResult(0)) != 0 &&
         llvm::all_of(op->getOperands(), getWidth);
}

static ConstantIntRanges inferRange(OpResult value, Inputs inputs) {
  Operation *op = value.getOwner();
  // The threads that fill up the last warp run too.
  if (isa<ThreadIdOp, gpu::ThreadIdOp>(op))
    if (auto launch = op->getParentOfType<LaunchOp>())
      return between(0, launch.getWarpCount() * kWarpSize - 1);
  if (getArgumentDim(op))
    return between(0, kMaxExtent);
  // Upstream assumes the largest portable cluster.
  if (auto rank = dyn_cast<gpu::ClusterBlockIdOp>(op);
      rank && !rank.getUpperBound())
    return between(0, kMaxClusterSize - 1);
  if (auto block = dyn_cast<gpu::BlockIdOp>(op);
      block && !block.getUpperBound())
    return between(0, kMaxGrid[llvm::to_underlying(block.getDimension())] - 1);

  ConstantIntRanges range = ConstantIntRanges::maxRange(getWidth(value));
  bool isId = isa<gpu::ThreadIdOp, gpu::BlockIdOp, gpu::ClusterBlockIdOp>(op);
  auto interface = dyn_cast<InferIntRangeInterface>(op);
  if (!interface || !(isId || isIntegerArithmetic(op)) || hasOverflowFlags(op))
    return range;
  // Upstream takes the lowest integer's quotient to change its sign.
  if (isa<arith::CeilDivSIOp>(op) &&
      inputs[0].range.getValue().smin().isMinSignedValue())
    return range;
  auto ranges = llvm::map_to_vector<3>(
      inputs, [](const IndexFacts &input) { return input.range; });
  interface.inferResultRangesFromOptional(
      ranges, [&](Value, const IntegerValueRange &result) {
        if (!result.isUninitialized())
          range = result.getValue();
      });
  return range;
}

//===----------------------------------------------------------------------===//
// Divisibility
//===----------------------------------------------------------------------===//

static int getDeclaredZeros(OpResult value) {
  if (auto dim = getArgumentDim(value.getOwner()))
    return countZeros(
        ArgumentInfo::get(dim->first).extentMultiples[dim->second]);
  auto metadata = dyn_cast<memref::ExtractStridedMetadataOp>(value.getOwner());
  if (!metadata)
    return 0;
  auto argument = dyn_cast<BlockArgument>(metadata.getSource());
  auto stride = llvm::find(metadata.getStrides(), value);
  if (!argument || stride == metadata.getStrides().end())
    return 0;
  return countZeros(
      ArgumentInfo::get(argument)
          .strideMultiples[stride - metadata.getStrides().begin()]);
}

static bool isCast(Operation *op) {
  using namespace arith;
  return isa<IndexCastOp, IndexCastUIOp, ExtSIOp, ExtUIOp, TruncIOp>(op);
}

/// Of integer arithmetic, given the zeros `of` each operand.
static int inferZeros(Operation *op, Inputs inputs,
                      function_ref<int(unsigned)> of) {
  using namespace arith;
  if (isCast(op))
    return of(0);
  if (isa<AddIOp, SubIOp, MinSIOp, MinUIOp, MaxSIOp, MaxUIOp, RemSIOp, RemUIOp,
          OrIOp, XOrIOp>(op))
    return std::min(of(0), of(1));
  if (isa<SelectOp>(op))
    return std::min(of(1), of(2));
  if (isa<MulIOp>(op))
    return std::min(of(0) + of(1), kAllZeros);
  if (isa<AndIOp>(op))
    return std::max(of(0), of(1));
  if (isa<ShLIOp>(op))
    return std::min<int64_t>(
        of(0) + std::clamp<int64_t>(inputs[1].getMin(), 0, kAllZeros),
        kAllZeros);
  if (isa<ShRSIOp, ShRUIOp>(op) && inputs[1].getMin() >= 0)
    return std::max<int64_t>(of(0) - inputs[1].getMax(), 0);
  if (isa<DivSIOp, DivUIOp, CeilDivSIOp, CeilDivUIOp, FloorDivSIOp>(op))
    if (int64_t by = getConstant(inputs[1]).value_or(0);
        by > 0 && llvm::isPowerOf2_64(by))
      return std::max(of(0) - countZeros(by), 0);
  return 0;
}

//===----------------------------------------------------------------------===//
// Contiguity
//===----------------------------------------------------------------------===//

/// A narrow slope is known only modulo the type's size. It is the true one if
/// the operand's range has no room for another.
static bool survivesCast(Operation *op, const IndexFacts &operand,
                         int64_t slope) {
  unsigned width = getWidth(op->getOperand(0));
  if (getWidth(op->getResult(0)) <= width)
    return true;
  const ConstantIntRanges &range = operand.range.getValue();
  APInt span = isa<arith::ExtUIOp, arith::IndexCastUIOp>(op)
                   ? range.umax() - range.umin()
                   : range.smax() - range.smin();
  return llvm::isIntN(width, slope) &&
         llvm::isUIntN(width, span.getZExtValue() + std::abs(slope));
}

static std::optional<int64_t> inferSlope(Operation *op, Inputs inputs,
                                         unsigned dim) {
  auto of = [&](unsigned operand) {
    return inputs[operand].getAxis(dim).slope;
  };
  auto operands = llvm::seq<unsigned>(inputs.size());
  if (op->hasTrait<VariesByThread>() ||
      !llvm::all_of(operands, [&](unsigned n) { return of(n).has_value(); }))
    return std::nullopt;
  if (llvm::all_of(operands, [&](unsigned n) { return of(n) == 0; }))
    return 0;
  if (!isIntegerArithmetic(op))
    return std::nullopt;

  if (isCast(op))
    return survivesCast(op, inputs[0], *of(0)) ? of(0) : std::nullopt;
  if (isa<arith::AddIOp>(op))
    return llvm::checkedAdd(*of(0), *of(1));
  if (isa<arith::SubIOp>(op))
    return llvm::checkedSub(*of(0), *of(1));
  if (isa<arith::MulIOp>(op))
    for (unsigned side : {0, 1})
      if (std::optional<int64_t> factor = getConstant(inputs[side]);
          factor && of(side) == 0)
        return llvm::checkedMul(*of(1 - side), *factor);
  if (isa<arith::ShLIOp>(op))
    if (int64_t by = getConstant(inputs[1]).value_or(-1);
        by >= 0 && by <= kAllZeros)
      return llvm::checkedMul(*of(0), int64_t{1} << by);
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Transfer functions
//===----------------------------------------------------------------------===//

OpFoldResult tile::getEnd(Value index) {
  auto argument = dyn_cast<BlockArgument>(index);
  Operation *owner = argument ? argument.getOwner()->getParentOp() : nullptr;
  if (auto launch = dyn_cast_or_null<LaunchOp>(owner))
    return launch.getGrid()[argument.getArgNumber()];
  if (auto loop = dyn_cast_or_null<ParallelOp>(owner))
    return loop.getExtents()[argument.getArgNumber()];
  scf::ForOp loop = getLoopOfInductionVar(index);
  return loop && !loop.getUnsignedCmp() ? loop.getUpperBound() : OpFoldResult();
}

SmallVector<Value, 3> IndexFacts::getInputs(Value value) {
  if (scf::ForOp loop = getLoopOfInductionVar(value))
    return {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()};
  if (auto end = dyn_cast_if_present<Value>(getEnd(value)))
    return {end};
  // Of other ops' operands it matters only whether they change in the loop.
  Operation *op = value.getDefiningOp();
  if (op && op->getNumRegions() == 0 &&
      (isIntegerArithmetic(op) || countAxes(value) != 0))
    return op->getOperands();
  return {};
}

static IndexFacts inferInductionVar(scf::ForOp loop, Inputs inputs) {
  const IndexFacts &start = inputs[0], &end = inputs[1], &step = inputs[2];
  IndexFacts facts = IndexFacts::unknown(loop.getInductionVar());
  facts.zeros = std::min(start.zeros, step.zeros);
  for (auto [dim, axis] : llvm::enumerate(facts.axes)) {
    axis.zeros = std::min(start.getAxis(dim).zeros, step.getAxis(dim).zeros);
    if (step.getAxis(dim).slope == 0)
      axis.slope = start.getAxis(dim).slope;
  }

  unsigned width = getWidth(loop.getInductionVar());
  if (loop.getUnsignedCmp() || width == 0)
    return facts;
  int64_t first = start.getMin();
  int64_t last = end.getMax() > first ? end.getMax() - 1 : first;
  if (int64_t stride = getConstant(step).value_or(0);
      stride > 0 && getConstant(start))
    last -=
        static_cast<int64_t>((static_cast<uint64_t>(last) - first) % stride);
  facts.range = between(first, last, width);
  return facts;
}

/// Of an index of a launch or a parallel loop.
static IndexFacts inferIndex(BlockArgument index, Inputs inputs) {
  int64_t count =
      inputs.empty() ? *getConstantIntValue(getEnd(index)) : inputs[0].getMax();
  if (isa<LaunchOp>(index.getOwner()->getParentOp()))
    count = std::min(count, kMaxGrid[index.getArgNumber()]);
  IndexFacts facts = IndexFacts::unknown(index);
  facts.range = between(0, std::max<int64_t>(count, 1) - 1);
  for (auto [dim, axis] : llvm::enumerate(facts.axes))
    axis = dim == index.getArgNumber() ? IndexFacts::Axis{1, kAllZeros}
                                       : IndexFacts::Axis{0, 0};
  return facts;
}

static IndexFacts inferResult(OpResult value, Inputs inputs) {
  Operation *op = value.getOwner();
  bool isArithmetic = isIntegerArithmetic(op);
  IndexFacts facts{inferRange(value, inputs), 0, {}};
  facts.zeros =
      isArithmetic
          ? inferZeros(op, inputs, [&](unsigned n) { return inputs[n].zeros; })
          : getDeclaredZeros(value);
  for (unsigned dim : llvm::seq(countAxes(value))) {
    auto atStart = [&](unsigned n) { return inputs[n].getAxis(dim).zeros; };
    facts.axes.push_back(
        {inferSlope(op, inputs, dim),
         isArithmetic ? inferZeros(op, inputs, atStart) : facts.zeros});
  }
  return facts;
}

IndexFacts IndexFacts::infer(Value value, ArrayRef<IndexFacts> inputs) {
  IndexFacts facts;
  if (scf::ForOp loop = getLoopOfInductionVar(value))
    facts = inferInductionVar(loop, inputs);
  else if (getEnd(value))
    facts = inferIndex(cast<BlockArgument>(value), inputs);
  else if (auto result = dyn_cast<OpResult>(value);
           result && result.getOwner()->getNumRegions() == 0)
    facts = inferResult(result, inputs);
  else
    return unknown(value);

  if (std::optional<int64_t> constant = getConstant(facts))
    facts.zeros = countZeros(*constant);
  for (Axis &axis : facts.axes)
    axis.zeros = std::max(axis.zeros, facts.zeros);
  return facts;
}
