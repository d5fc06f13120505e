//===- Stretch.cpp - A tile that is one run of global memory --------------===//

#include "Stretch.h"

#include "Extents.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tile/Analysis/IndexAnalysis.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"

using namespace mlir;
using namespace mlir::tile;

static bool isNonNegative(Value index, int depth = 8) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return *constant >= 0;
  if (depth == 0)
    return false;
  auto holds = [&](Value value) { return isNonNegative(value, depth - 1); };
  if (scf::ForOp loop = scf::getForInductionVarOwner(index))
    return holds(loop.getLowerBound());
  Operation *op = index.getDefiningOp();
  if (!op)
    return isa<LaunchOp>(index.getParentBlock()->getParentOp());
  if (isa<arith::MaxSIOp>(op))
    return llvm::any_of(op->getOperands(), holds);
  if (isa<arith::DivUIOp, arith::RemUIOp>(op))
    return getConstantIntValue(op->getOperand(1)).value_or(0) > 1 ||
           holds(op->getOperand(0));
  return isa<arith::AddIOp, arith::MulIOp>(op) &&
         llvm::all_of(op->getOperands(), holds);
}

/// Whether a tile takes whole rows from `lead` on, with no gaps between them.
static bool isDenseFrom(size_t lead, Value buffer, ValueRange corner,
                        ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides =
      cast<MemRefType>(buffer.getType()).getStridesAndOffset().first;
  int64_t dense = 1;
  for (size_t dim = shape.size(); dim-- > lead;) {
    if ((shape[dim] > 1 && strides[dim] != dense) ||
        (dim > lead &&
         (shape[dim] != getShape(buffer)[dim] || !isZeroInteger(corner[dim]))))
      return false;
    dense *= shape[dim];
  }
  return true;
}

std::optional<Stretch> Stretch::find(CodeBuilder &b, Value buffer,
                                     ValueRange corner,
                                     ArrayRef<int64_t> shape) {
  auto view = buffer.getDefiningOp<StridedViewOp>();
  auto root = dyn_cast<BlockArgument>(view ? view.getSource() : buffer);
  size_t lead =
      llvm::find_if(shape, [](int64_t n) { return n > 1; }) - shape.begin();
  if (!root || lead == shape.size() || llvm::is_contained(shape, 0) ||
      !(view || cast<MemRefType>(root.getType()).getLayout().isIdentity()) ||
      getElementType(root).isInteger(1) ||
      ArgumentInfo::get(root).alignment < kMaxAccessBytes ||
      !isDenseFrom(lead, buffer, corner, shape) || !isNonNegative(corner[lead]))
    return std::nullopt;

  Stretch stretch;
  stretch.root = root;
  stretch.shape.assign(shape.begin(), shape.end());
  stretch.offset = b.index(view ? view.getOffset() : b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides = getStrides(b, buffer);
  Value isInside;
  for (size_t dim = 0; dim <= lead; ++dim) {
    stretch.offset =
        b.add(stretch.offset, b.mul(corner[dim], b.index(strides[dim])));
    isInside =
        b.both(isInside, b.compare(arith::CmpIPredicate::slt, corner[dim],
                                   b.index(getExtent(b, buffer, dim))));
    if (!isNonNegative(corner[dim]))
      isInside = b.both(isInside, b.compare(arith::CmpIPredicate::sge,
                                            corner[dim], b.index(0)));
  }
  Value rows = b.min(b.sub(b.index(getExtent(b, buffer, lead)), corner[lead]),
                     b.index(shape[lead]));
  rows = selectState(b, isInside, {rows}, {b.index(0)}).front();
  stretch.count =
      b.mul(rows, ShapedType::getNumElements(shape.drop_front(lead + 1)));

  int64_t bytes = getStorageBytes(root.getType());
  stretch.width = kMaxAccessBytes / bytes;
  int64_t start =
      int64_t{1} << std::min(
          IndexAnalysis(/*moving=*/nullptr).getTrailingZeros(stretch.offset),
          llvm::countr_zero<uint64_t>(stretch.width));
  // A load begins before a misaligned start, where a strided argument may have
  // a gap.
  if (start != stretch.width &&
      !cast<MemRefType>(root.getType()).getLayout().isIdentity())
    return std::nullopt;
  stretch.unit = start == stretch.width ? start : kLineBytes / bytes;
  stretch.shift = start == stretch.width
                      ? b.index(0)
                      : b.createOrFold<arith::AndIOp>(
                            stretch.offset, b.index(stretch.unit - 1));
  int64_t row =
      *llvm::find_if(llvm::reverse(shape), [](int64_t n) { return n > 1; });
  bool isOneRow = row == ShapedType::getNumElements(shape);
  stretch.rowAlignment = bytes * (isOneRow ? start : std::gcd(start, row));
  return stretch;
}

int64_t Stretch::getCapacity() const {
  return static_cast<int64_t>(llvm::alignTo(
      ShapedType::getNumElements(shape) + (startsAligned() ? 0 : unit - 1),
      width));
}

static Value viewRow(CodeBuilder &b, Value buffer, Value start, Value length) {
  return StridedViewOp::create(b, buffer, getAsOpFoldResult(start),
                               getAsOpFoldResult(length),
                               OpFoldResult(b.getIndexAttr(1)));
}

Value Stretch::viewRun(CodeBuilder &b, Value start, Value length) const {
  return viewRow(b, root, start, length);
}

Value Stretch::allocate(CodeBuilder &b) const {
  Value slab = b.allocateShared(getCapacity(), getElementType(root),
                                getBufferName(root) + "_slab");
  return StridedViewOp::create(
      b, slab, getAsOpFoldResult(shift),
      getAsIndexOpFoldResult(b.getContext(), shape),
      getAsIndexOpFoldResult(b.getContext(), computeSuffixProduct(shape)));
}

Value Stretch::load(CodeBuilder &b, Value pad) const {
  Value slab = allocate(b);
  // What precedes a tile that is wholly outside need not exist.
  Value length = startsAligned()
                     ? count
                     : b.createOrFold<arith::SelectOp>(b.isZero(count), count,
                                                       b.add(count, shift));
  CopyOp::create(b, viewRun(b, b.roundDown(offset, unit), length), b.index(0),
                 getRoot(slab), ValueRange(), pad, nullptr);
  return slab;
}

void Stretch::store(CodeBuilder &b, Value slab) const {
  auto copy = [&](Value from, Value to, Value length, int64_t most) {
    length = b.min(length, b.index(most));
    if (!isZeroInteger(length))
      CopyOp::create(b, viewRow(b, getRoot(slab), from, length), ValueRange(),
                     viewRun(b, to, length), b.index(0), nullptr, nullptr);
  };
  auto roundUp = [&](Value number) {
    return b.roundDown(b.add(number, unit - 1), unit);
  };
  Value head =
      startsAligned() ? shift : b.min(b.sub(roundUp(shift), shift), count);
  Value body = b.roundDown(b.sub(count, head), width);
  Value done = b.add(head, body);
  copy(shift, offset, head, unit - 1);
  copy(roundUp(shift), roundUp(offset), body,
       ShapedType::getNumElements(shape) & -width);
  copy(b.add(shift, done), b.add(offset, done), b.sub(count, done), width - 1);
}
