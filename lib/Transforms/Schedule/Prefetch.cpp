//===- Prefetch.cpp - Brings a tile into the L2 cache ---------------------===//

#include "Schedule/Prefetch.h"

#include "tile/Dialect/Architecture.h"

using namespace mlir;
using namespace mlir::tile;

void tile::prefetchLines(CodeBuilder &b, StridedViewOp view,
                         int64_t longestRow) {
  SmallVector<OpFoldResult> extents = view.getExtents();
  SmallVector<OpFoldResult> strides = view.getStrides();
  if (!isOneInteger(strides.back()))
    return;
  int64_t line = kLineBytes / getStorageBytes(view.getType());
  extents.back() = getAsOpFoldResult(
      b.min(b.divideCeil(b.index(extents.back()), b.index(line)),
            b.index(llvm::divideCeilSigned(longestRow, line))));
  strides.back() = b.getIndexAttr(line);
  b.parallel(extents, [&](ValueRange indices) {
    Value offset = b.index(view.getOffset());
    for (auto [index, stride] : llvm::zip_equal(indices, strides))
      offset = b.add(offset, b.mul(index, b.index(stride)));
    PrefetchOp::create(b, StorageOp::create(b, view.getSource()), offset);
  });
}
