//===- ContiguousRange.cpp - A tile without gaps in memory ----------------===//

#include "ContiguousRange.h"

#include "Extents.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kLeastStagingBytes = 2 << 10;

bool tile::repaysStaging(int64_t bytes, LaunchOp launch) {
  return bytes >= std::max<int64_t>(kLeastStagingBytes,
                                    kMaxAccessBytes * launch.getThreads());
}

int64_t tile::getStagingRoom(LaunchOp launch) {
  int64_t room = Architecture::of(launch).maxSharedBytes / 3;
  launch.walk([&](AllocOp alloc) {
    if (getScope(alloc) == Scope::Shared)
      room -= getAllocatedBytes(alloc);
  });
  return room;
}

static bool isNonNegative(Value index) {
  return IndexAnalysis().get(index).getMin() >= 0;
}

/// Whether a tile takes whole rows from `lead` on, with no gaps between them.
static bool isDenseFrom(size_t lead, Value buffer, ValueRange origin,
                        ArrayRef<int64_t> shape) {
  SmallVector<int64_t> strides =
      cast<MemRefType>(buffer.getType()).getStridesAndOffset().first;
  int64_t dense = 1;
  for (size_t dim = shape.size(); dim-- > lead;) {
    if ((shape[dim] > 1 && strides[dim] != dense) ||
        (dim > lead &&
         (shape[dim] != getShape(buffer)[dim] || !isZeroInteger(origin[dim]))))
      return false;
    dense *= shape[dim];
  }
  return true;
}

std::optional<ContiguousRange> ContiguousRange::find(CodeBuilder &b,
                                                     Value buffer,
                                                     ValueRange origin,
                                                     ArrayRef<int64_t> shape) {
  auto view = buffer.getDefiningOp<StridedViewOp>();
  auto root = dyn_cast<BlockArgument>(view ? view.getSource() : buffer);
  size_t lead =
      llvm::find_if(shape, [](int64_t n) { return n > 1; }) - shape.begin();
  if (!root || lead == shape.size() || llvm::is_contained(shape, 0) ||
      !(view || cast<MemRefType>(root.getType()).getLayout().isIdentity()) ||
      getElementType(root).isInteger(1) ||
      ArgumentInfo::get(root).alignment < kMaxAccessBytes ||
      !isDenseFrom(lead, buffer, origin, shape) || !isNonNegative(origin[lead]))
    return std::nullopt;

  ContiguousRange range;
  range.root = root;
  range.shape.assign(shape.begin(), shape.end());
  range.offset = b.index(view ? view.getOffset() : b.getIndexAttr(0));
  SmallVector<OpFoldResult> strides = getStrides(b, buffer);
  Value isInside;
  for (size_t dim = 0; dim <= lead; ++dim) {
    range.offset =
        b.add(range.offset, b.mul(origin[dim], b.index(strides[dim])));
    isInside =
        b.both(isInside, b.compare(arith::CmpIPredicate::slt, origin[dim],
                                   b.index(getExtent(b, buffer, dim))));
    if (!isNonNegative(origin[dim]))
      isInside = b.both(isInside, b.compare(arith::CmpIPredicate::sge,
                                            origin[dim], b.index(0)));
  }
  Value rows = b.min(b.sub(b.index(getExtent(b, buffer, lead)), origin[lead]),
                     b.index(shape[lead]));
  rows = selectState(b, isInside, {rows}, {b.index(0)}).front();
  range.count =
      b.mul(rows, ShapedType::getNumElements(shape.drop_front(lead + 1)));

  int64_t bytes = getStorageBytes(root.getType());
  range.width = kMaxAccessBytes / bytes;
  int64_t start = int64_t{1}
                  << std::min(IndexAnalysis().getTrailingZeros(range.offset),
                              llvm::countr_zero<uint64_t>(range.width));
  // A load begins before a misaligned start, where a strided argument may have
  // a gap.
  if (start != range.width &&
      !cast<MemRefType>(root.getType()).getLayout().isIdentity())
    return std::nullopt;
  range.unit = start == range.width ? start : kLineBytes / bytes;
  range.shift = start == range.width
                    ? b.index(0)
                    : b.createOrFold<arith::AndIOp>(range.offset,
                                                    b.index(range.unit - 1));
  int64_t row =
      *llvm::find_if(llvm::reverse(shape), [](int64_t n) { return n > 1; });
  bool isOneRow = row == ShapedType::getNumElements(shape);
  range.rowAlignment = bytes * (isOneRow ? start : std::gcd(start, row));
  return range;
}

int64_t ContiguousRange::getCapacity() const {
  return static_cast<int64_t>(llvm::alignTo(
      ShapedType::getNumElements(shape) + (startsAligned() ? 0 : unit - 1),
      width));
}

static Value viewRow(CodeBuilder &b, Value buffer, Value start, Value length) {
  return StridedViewOp::create(b, buffer, getAsOpFoldResult(start),
                               getAsOpFoldResult(length),
                               OpFoldResult(b.getIndexAttr(1)));
}

Value ContiguousRange::viewRun(CodeBuilder &b, Value start,
                               Value length) const {
  return viewRow(b, root, start, length);
}

Value ContiguousRange::allocate(CodeBuilder &b) const {
  Value staging = b.allocateShared(getCapacity(), getElementType(root),
                                   getBufferName(root) + "_staging");
  return StridedViewOp::create(
      b, staging, getAsOpFoldResult(shift),
      getAsIndexOpFoldResult(b.getContext(), shape),
      getAsIndexOpFoldResult(b.getContext(), computeSuffixProduct(shape)));
}

Value ContiguousRange::load(CodeBuilder &b, Value pad) const {
  Value staging = allocate(b);
  // What precedes a tile that is wholly outside need not exist.
  Value length = startsAligned()
                     ? count
                     : b.createOrFold<arith::SelectOp>(b.isZero(count), count,
                                                       b.add(count, shift));
  CopyOp::create(b, viewRun(b, b.roundDown(offset, unit), length), b.index(0),
                 getRoot(staging), ValueRange(), pad, nullptr);
  return staging;
}

void ContiguousRange::store(CodeBuilder &b, Value staging) const {
  auto copy = [&](Value from, Value to, Value length, int64_t most) {
    length = b.min(length, b.index(most));
    if (!isZeroInteger(length))
      CopyOp::create(b, viewRow(b, getRoot(staging), from, length),
                     ValueRange(), viewRun(b, to, length), b.index(0), nullptr,
                     nullptr);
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
