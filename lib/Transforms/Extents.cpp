//===- Extents.cpp - How far a buffer reaches at run time -----------------===//

#include "Extents.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::tile;

static OpFoldResult getMemRefExtent(CodeBuilder &b, Value buffer,
                                    unsigned dim) {
  if (int64_t extent = getShape(buffer)[dim]; !ShapedType::isDynamic(extent))
    return b.getIndexAttr(extent);
  if (auto view = buffer.getDefiningOp<StridedViewOp>())
    return view.getExtents()[dim];
  Value extent = b.createOrFold<memref::DimOp>(buffer, dim);
  auto slice = buffer.getDefiningOp<memref::SubViewOp>();
  if (!slice || !ShapedType::isDynamic(getUpperBound(extent)))
    return getAsOpFoldResult(extent);

  // A slice lies within its source, whose bound keeps tiles from being mostly
  // padding.
  llvm::SmallBitVector kept = ~slice.getDroppedDims();
  int inSource = *std::next(kept.set_bits_begin(), dim);
  int64_t bound =
      getUpperBound(getMemRefExtent(b, slice.getSource(), inSource));
  if (!ShapedType::isDynamic(bound) && slice.getStaticStrides()[inSource] > 0)
    extent = b.min(extent, b.index(bound));
  return getAsOpFoldResult(extent);
}

OpFoldResult tile::getExtent(CodeBuilder &b, Value buffer, unsigned dim) {
  auto view = buffer.getDefiningOp<ViewOp>();
  if (!view)
    return getMemRefExtent(b, buffer, dim);
  Value room = b.sub(b.index(getExtent(b, view.getSource(), dim)),
                     b.index(view.getOffsets()[dim]));
  Value extent = b.min(b.index(view.getExtents()[dim]), room);
  // A constant bound lets a loop over the view keep the root's layout.
  if (ShapedType::isDynamic(getUpperBound(extent)))
    extent = b.min(extent, b.index(getShape(getUnsliced(buffer))[dim]));
  return getAsOpFoldResult(extent);
}

SmallVector<OpFoldResult> tile::getExtents(CodeBuilder &b, Value buffer) {
  return llvm::map_to_vector(
      llvm::seq<unsigned>(getShape(buffer).size()),
      [&](unsigned dim) { return getExtent(b, buffer, dim); });
}

SmallVector<OpFoldResult> tile::getStrides(CodeBuilder &b, Value buffer) {
  if (auto view = buffer.getDefiningOp<StridedViewOp>())
    return view.getStrides();
  if (!cast<MemRefType>(buffer.getType()).getLayout().isIdentity())
    return memref::ExtractStridedMetadataOp::create(b, buffer)
        .getConstifiedMixedStrides();
  SmallVector<OpFoldResult> strides;
  Value stride = b.index(1);
  for (unsigned dim = getShape(buffer).size(); dim-- > 0;) {
    strides.insert(strides.begin(), getAsOpFoldResult(stride));
    stride = b.mul(stride, b.index(getExtent(b, buffer, dim)));
  }
  return strides;
}

int64_t tile::getLiveRadix(const Digit &digit, int64_t bound) {
  if (digit.stride == 1 || ShapedType::isDynamic(bound))
    return digit.radix;
  return std::clamp<int64_t>(llvm::divideCeilSigned(bound, digit.stride), 1,
                             digit.radix);
}
