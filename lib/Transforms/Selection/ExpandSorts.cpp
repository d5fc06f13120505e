//===- ExpandSorts.cpp - tile-expand-sorts --------------------------------===//

#include "Extents.h"
#include "Selection/MergeSort.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_EXPANDSORTSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static LogicalResult checkSize(SortOp op, ArrayRef<int64_t> shape) {
  if (ShapedType::isDynamicShape(shape))
    return op.emitError()
           << "a block sorts in shared memory, so the extents of '"
           << getBufferName(op.getSource()) << "' need constant bounds";
  uint64_t elements = 1;
  for (int64_t extent : shape)
    elements = llvm::SaturatingMultiply<uint64_t>(elements, extent);
  int64_t length = shape[op.getDim()];
  int64_t bytes =
      EntryFormat(getElementType(op.getSource()), false, length).getBytes();
  if (uint64_t most = Architecture::of(op).maxSharedBytes / bytes;
      elements > most)
    return op.emitError() << "a block sorts in shared memory, which holds "
                          << most << " such elements, but found " << elements
                          << "; sort the whole tensor, outside the launch";
  if (op.getDests().size() == 1)
    return success();
  Type type = getElementType(op.getDests().back());
  if (!llvm::isUIntN(type.getIntOrFloatBitWidth() - !isUnsigned(type),
                     std::max<int64_t>(length - 1, 0)))
    return op.emitError() << type << " cannot hold the positions of " << length
                          << " elements";
  return success();
}

static LogicalResult expand(SortOp op) {
  CodeBuilder b(op);
  int dim = op.getDim();
  Value source = op.getSource();
  SmallVector<OpFoldResult> extents = getExtents(b, source);
  auto shape = llvm::map_to_vector(extents, getUpperBound);
  if (failed(checkSize(op, shape)))
    return failure();
  int64_t length = shape[dim];
  int64_t kept = getUpperBound(getExtent(b, op.getDests().front(), dim));
  kept = ShapedType::isDynamic(kept) ? length : std::min(kept, length);
  if (kept == 0 || llvm::is_contained(shape, 0))
    return success();

  Type element = getElementType(source);
  EntryFormat format(element, op.getDescending(), length);
  MergeSort sort(b, format, ShapedType::getNumElements(shape) / length, length,
                 kept);
  auto entries = EntryArray::inShared(b, format, sort.getSize(), "entries");
  auto getIndex = [&](ValueRange at) {
    Value row = b.index(0);
    for (auto [other, index, extent] : llvm::enumerate(at, shape))
      if (static_cast<int>(other) != dim)
        row = b.add(b.mul(row, extent), index);
    return sort.getIndex(row, at[dim]);
  };
  b.parallel(shape, [&](ValueRange at) {
    entries.store(b, format.encode(b, b.read(source, at), at[dim]),
                  getIndex(at));
  });
  sort.sort(entries, b.max(b.index(extents[dim]), b.index(0)));

  extents[dim] = getAsOpFoldResult(b.min(b.index(extents[dim]), b.index(kept)));
  b.parallel(extents, [&](ValueRange at) {
    State entry = entries.load(b, getIndex(at));
    for (auto [which, dest] : llvm::enumerate(op.getDests())) {
      Value result = which == 0 ? format.decodeValue(b, entry)
                                : format.decodePosition(b, entry);
      StoreOp::create(b,
                      convertScalar(b, result,
                                    which == 0 ? element : b.getI64Type(),
                                    getElementType(dest)),
                      dest, at);
    }
  });
  return success();
}

namespace {
struct ExpandSorts : tile::impl::ExpandSortsPassBase<ExpandSorts> {
  void runOnOperation() override {
    SmallVector<SortOp> sorts;
    getOperation().walk([&](SortOp op) { sorts.push_back(op); });
    if (sorts.empty())
      return markAllAnalysesPreserved();
    for (SortOp op : sorts) {
      if (failed(expand(op)))
        return signalPassFailure();
      op.erase();
    }
  }
};
} // namespace
