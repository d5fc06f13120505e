//===- Prefetch.cpp - Brings a tile into the L2 cache ---------------------===//

#include "Schedule/Prefetch.h"

#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

void tile::prefetchLines(CodeBuilder &b, StridedViewOp view) {
  SmallVector<OpFoldResult> extents = view.getExtents();
  SmallVector<OpFoldResult> strides = view.getStrides();
  while (extents.size() > 1 && isOneInteger(extents.back())) {
    extents.pop_back();
    strides.pop_back();
  }
  if (!isOneInteger(strides.back()))
    return;
  int64_t longestRow = getUpperBound(extents.back());
  // Rows that follow each other share lines.
  if (size_t rank = extents.size();
      rank > 1 && isConstantIntValue(extents.back(), longestRow) &&
      isConstantIntValue(strides[rank - 2], longestRow)) {
    extents.pop_back();
    strides.pop_back();
    int64_t length = longestRow;
    longestRow *= getUpperBound(extents.back());
    extents.back() = getAsOpFoldResult(b.mul(b.index(extents.back()), length));
  }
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
