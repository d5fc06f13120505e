//===- Blocks.cpp - Builds the launch for a whole-tensor op ---------------===//

#include "Schedule/Blocks.h"

#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

Blocks::Blocks(const Problem &problem, const Schedule &schedule)
    : problem(problem), schedule(schedule), b(problem.reduction.op),
      groups(b.index(1)) {
  for (auto [dim, tile] : llvm::zip_equal(problem.dims, schedule.tile)) {
    Value extent = b.index(dim.extent);
    bool isWhole =
        dim.isReduced || (tile == dim.bound && getConstantIntValue(extent));
    tileCounts.push_back(isWhole ? b.index(1)
                                 : b.divideCeil(extent, b.index(tile)));
    groups = b.mul(groups, tileCounts.back());
    starts.push_back(b.index(0));
    // A bound must show in the IR for tiles to be sized by it.
    if (dim.isReduced && !ShapedType::isDynamic(dim.bound))
      extent = b.min(extent, b.index(dim.bound));
    extents.push_back(getAsOpFoldResult(extent));
  }
  wholeExtents = extents;
}

Value Blocks::launch(Value blocksPerGroup) {
  return schedule.enterLaunch(b, problem.reduction.op,
                              b.mul(groups, blocksPerGroup));
}

void Blocks::selectGroup(Value group) {
  extents = wholeExtents;
  starts.assign(starts.size(), b.index(0));
  SmallVector<int> kept = problem.getDims(/*reduced=*/false);
  for (int dim : llvm::reverse(kept)) {
    Value number = group;
    if (dim != kept.front()) {
      number = b.wrap(group, tileCounts[dim]);
      group = b.divide(group, tileCounts[dim]);
    }
    select(dim, b.mul(number, schedule.tile[dim]),
           b.getIndexAttr(schedule.tile[dim]));
  }
}

void Blocks::select(int dim, Value start, OpFoldResult length) {
  starts[dim] = start;
  std::optional<int64_t> whole = getConstantIntValue(extents[dim]);
  std::optional<int64_t> part = getConstantIntValue(length);
  if (part == 1 || (whole && part && *whole > 0 && *whole % *part == 0)) {
    extents[dim] = *part == 1 && problem.dims[dim].isReduced && !whole
                       ? getAsOpFoldResult(b.min(
                             b.sub(b.index(extents[dim]), start), b.index(1)))
                       : b.getIndexAttr(*part);
    return;
  }
  extents[dim] = getAsOpFoldResult(
      b.min(b.sub(b.index(extents[dim]), start), b.index(length)));
}

Value Blocks::countGroupsAfter(int dim) {
  Value count = b.index(1);
  for (Value tiles : ArrayRef(tileCounts).drop_front(dim + 1))
    count = b.mul(count, tiles);
  return count;
}

Value Blocks::getOffset(const Problem::Operand &operand) {
  Value offset = b.index(operand.offset);
  for (auto [start, stride] : llvm::zip_equal(starts, operand.strides))
    offset = b.add(b.mul(start, b.index(stride)), offset);
  return offset;
}

SmallVector<Value> Blocks::view(const Problem::Operands &operands,
                                bool isResult) {
  SmallVector<OpFoldResult> shape = extents;
  if (isResult)
    for (int dim : problem.getDims(/*reduced=*/true))
      shape[dim] = b.getIndexAttr(1);
  return llvm::map_to_vector(
      operands, [&](const Problem::Operand &operand) -> Value {
        SmallVector<OpFoldResult> strides = operand.strides;
        for (auto [extent, stride] : llvm::zip_equal(shape, strides))
          if (isOneInteger(extent))
            stride = b.getIndexAttr(kMaxAccessBytes);
        return StridedViewOp::create(b, operand.root,
                                     getAsOpFoldResult(getOffset(operand)),
                                     shape, strides);
      });
}

SmallVector<int64_t> Blocks::getTileShape(int64_t length) const {
  SmallVector<int64_t> shape = schedule.tile;
  for (int dim : problem.getDims(/*reduced=*/true))
    shape[dim] = length;
  return shape;
}

Value Blocks::getPosition() {
  if (!problem.reduction.getTraits().usesPosition)
    return nullptr;
  Value position = b.index(0);
  for (int dim : problem.getDims(/*reduced=*/true))
    position =
        b.add(b.mul(position, b.index(problem.dims[dim].extent)), starts[dim]);
  Value first = problem.reduction.inputs.front().position;
  return first ? b.add(first, position) : position;
}

DenseI64ArrayAttr Blocks::getReducedDims() {
  return b.getDenseI64ArrayAttr(
      llvm::to_vector_of<int64_t>(problem.getDims(/*reduced=*/true)));
}

ReduceOp Blocks::merge(Attribute merger, ValueRange states, ValueRange dests,
                       int dim) {
  auto op =
      ReduceOp::create(b, merger, states, dests, b.getDenseI64ArrayAttr(dim));
  op->setAttr(kNameAttr, b.getStringAttr(problem.reduction.getName()));
  if (problem.isPairwise())
    setPairwise(op, /*run=*/1);
  return op;
}

ReduceOp Blocks::reduce(ValueRange sources, ValueRange dests, bool keepsState) {
  Operation *original = problem.reduction.op;
  Value position = getPosition();
  ReduceOp op = merge(original->getAttr("reducer"), sources, dests, 0);
  op.setDimsAttr(getReducedDims());
  op.setKeepState(keepsState || problem.keepsState());
  if (!keepsState && !problem.reduction.outputs.front().clear)
    op.setClear(false);
  if (position && !isZeroInteger(position))
    op.getPositionMutable().assign(position);
  copyOptions(original, op, keepsState);
  if (problem.isPairwise())
    setPairwise(op);
  return op;
}

Value Blocks::beginReduction() {
  Operation *original = problem.reduction.op;
  auto op =
      ReduceBeginOp::create(b, original->getAttr("reducer"), getReducedDims());
  copyOptions(original, op, /*keepsState=*/false);
  op->setAttr(kNameAttr, b.getStringAttr(problem.reduction.getName()));
  return op;
}

ScanOp Blocks::scan(ValueRange sources, ValueRange dests, ValueRange carryIn,
                    ValueRange carryOut) {
  Value position = getPosition();
  auto op = cast<ScanOp>(b.clone(*problem.reduction.op));
  op->setDiscardableAttrs(ArrayRef<NamedAttribute>());
  op.setDimsAttr(getReducedDims());
  op.getSourcesMutable().assign(sources);
  op.getDestsMutable().assign(dests);
  op.getCarryInMutable().assign(carryIn);
  op.getCarryOutMutable().assign(carryOut);
  if (position)
    op.getPositionMutable().assign(position);
  if (problem.isPairwise())
    setPairwise(op);
  op->setAttr(kNameAttr, b.getStringAttr(problem.reduction.getName()));
  return op;
}
