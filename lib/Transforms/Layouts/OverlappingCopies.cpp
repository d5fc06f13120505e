//===- OverlappingCopies.cpp - Copies within one buffer -------------------===//
//
// A tile is read into registers whole, and then written. A long copy takes its
// tiles in the direction that reads each before it is overwritten, as memmove
// does.
//
//===----------------------------------------------------------------------===//

#include "Layouts/OverlappingCopies.h"
#include "Layouts/Tiling.h"
#include "tile/Analysis/Overlap.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

/// What each thread holds of one tile of a long copy.
static constexpr int64_t kElementsPerTile = 32;

/// Whether the destination starts after the source, along one axis.
static Value movesUp(CodeBuilder &b, const Overlap &overlap, unsigned dim) {
  Value shift = b.index(0);
  for (OpFoldResult offset : overlap.to.ranges[dim].offsets)
    shift = b.add(shift, b.index(offset));
  for (OpFoldResult offset : overlap.from.ranges[dim].offsets)
    shift = b.sub(shift, b.index(offset));
  return b.createOrFold<arith::CmpIOp>(arith::CmpIPredicate::sgt, shift,
                                       b.index(0));
}

static Value allocateTile(CodeBuilder &b, CopyOp op, ArrayRef<int64_t> shape) {
  Type element = getElementType(op.getDest());
  Type type = FragmentType::get(shape, element);
  if (!isCollective(op))
    type = MemRefType::get(shape, element, AffineMap(),
                           getMemorySpace(b.getContext(), Scope::Private));
  return AllocOp::create(b, type, getBufferName(op.getDest()) + "_moved");
}

LogicalResult tile::copyThroughRegisters(CodeBuilder &b, const Overlap &overlap,
                                         const CopyElements &elements) {
  auto op = cast<CopyOp>(overlap.dest->getOwner());
  int64_t threads = isCollective(op) ? b.getLaunch().getSpanThreads() : 1;
  Tiling tiling(elements.extents);
  auto dims = llvm::to_vector(llvm::seq<int>(elements.extents.size()));
  bool isTooLong = tiling.getTileSize() > threads * kMaxThreadElements;
  // A run-time index would take a private buffer out of its registers.
  if (overlap.hasOneBase() && overlap.hasParallelAxes() &&
      (isTooLong || isInMemory(op.getDest())))
    tiling.cut(llvm::to_vector(llvm::reverse(dims)),
               threads * kElementsPerTile);
  else if (isTooLong)
    return op.emitError()
           << "the source and the destination may overlap in '"
           << getBufferName(op.getDest())
           << "', and registers cannot hold the tile; copy it through another "
              "buffer";

  tiling.forEachTile(b, dims, [&] {
    SmallVector<OpFoldResult> extents;
    SmallVector<Value> origin;
    for (int dim : dims) {
      Value length =
          b.index(extents.emplace_back(tiling.getTileExtent(b, dim)));
      Value start = tiling.getOffset(b, dim);
      if (tiling.isCut(dim))
        start = b.createOrFold<arith::SelectOp>(
            movesUp(b, overlap, overlap.axes[dim].first),
            b.sub(b.sub(b.index(elements.extents[dim]), start), length), start);
      origin.push_back(start);
    }
    auto place = [&](ValueRange indices) {
      return llvm::map_to_vector(
          dims, [&](int dim) { return b.add(indices[dim], origin[dim]); });
    };
    Value tile = allocateTile(b, op, tiling.getTileShape());
    elements.forEach(extents, [&](ValueRange indices) {
      StoreOp::create(b, elements.read(place(indices)), tile, indices);
    });
    elements.forEach(extents, [&](ValueRange indices) {
      Value value = LoadOp::create(b, getValueType(tile.getType()), tile,
                                   indices, nullptr);
      elements.write(value, place(indices));
    });
  });
  return success();
}
