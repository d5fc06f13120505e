//===- Tiling.cpp - Covers a large or dynamic shape with tiles ------------===//

#include "Layouts/Tiling.h"

using namespace mlir;
using namespace mlir::tile;

Tiling::Tiling(ArrayRef<OpFoldResult> extents)
    : extents(extents), cuts(extents.size()), offsets(extents.size()) {
  for (OpFoldResult extent : extents) {
    int64_t bound = getUpperBound(extent);
    tile.push_back(bound == 0 ? 1 : bound);
  }
}

int64_t Tiling::getTileSize() const {
  uint64_t size = 1;
  for (int64_t extent : tile)
    size = llvm::SaturatingMultiply<uint64_t>(size, extent);
  return static_cast<int64_t>(std::min<uint64_t>(size, INT64_MAX));
}

void Tiling::cut(ArrayRef<int> dims, int64_t budget) {
  int64_t whole = budget;
  for (auto [dim, extent] : llvm::enumerate(tile))
    if (!llvm::is_contained(dims, dim))
      budget /= extent;
  for (int dim : dims) {
    budget = std::max<int64_t>(budget, 1);
    cuts[dim] = ShapedType::isDynamic(tile[dim]) || tile[dim] > budget;
    if (!cuts[dim]) {
      budget /= tile[dim];
      continue;
    }
    // Round numbers keep every tile as aligned as the first, and a power of two
    // divides another.
    bool isPower = tile[dim] > 0 && llvm::isPowerOf2_64(tile[dim]) &&
                   llvm::isPowerOf2_64(whole);
    tile[dim] = static_cast<int64_t>(budget >= kWarpSize && !isPower
                                         ? llvm::alignDown(budget, kWarpSize)
                                         : llvm::bit_floor<uint64_t>(budget));
    budget = 1;
  }
}

void Tiling::cutTo(int dim, int64_t extent) {
  cuts[dim] = ShapedType::isDynamic(tile[dim]) || tile[dim] > extent;
  if (cuts[dim])
    tile[dim] = extent;
}

void Tiling::forEachTile(CodeBuilder &b, ArrayRef<int> dims,
                         function_ref<void()> body, bool reverse) {
  if (dims.empty())
    return body();
  int dim = dims.front();
  if (!cuts[dim])
    return forEachTile(b, dims.drop_front(), body, reverse);

  Value extent = b.index(extents[dim]);
  Value last;
  if (reverse)
    last = b.mul(b.divide(b.add(extent, -1), b.index(tile[dim])), tile[dim]);
  b.loop(extent, tile[dim], reverse ? "done" : "start", [&](Value done) {
    offsets[dim] = done;
    // The clamp changes nothing, but shows that no tile starts below 0.
    if (reverse)
      offsets[dim] =
          b.name(b.createOrFold<arith::MaxSIOp>(b.sub(last, done), b.index(0)),
                 "start");
    forEachTile(b, dims.drop_front(), body, reverse);
  });
  offsets[dim] = nullptr;
}

void Tiling::forEachTileApart(CodeBuilder &b, ArrayRef<int> dims,
                              function_ref<void()> body) {
  const int *last = std::find_if(dims.rbegin(), dims.rend(), [&](int d) {
                      return cuts[d];
                    }).base();
  if (last == dims.begin() || isEven(last[-1]))
    return forEachTile(b, dims, body);
  int dim = *--last;
  forEachTile(b, ArrayRef(dims.begin(), last), [&] {
    Value extent = b.index(extents[dim]);
    wholeDim = dim;
    b.loop(b.add(extent, 1 - tile[dim]), tile[dim], "start", [&](Value start) {
      offsets[dim] = start;
      body();
    });
    wholeDim = kNoDim;
    offsets[dim] = b.mul(b.divide(extent, b.index(tile[dim])), tile[dim]);
    b.when(b.both(b.compare(arith::CmpIPredicate::sgt, extent, b.index(0)),
                  b.compare(arith::CmpIPredicate::slt, offsets[dim], extent)),
           body);
    offsets[dim] = nullptr;
  });
}

bool Tiling::isEven(int dim) const {
  std::optional<int64_t> whole = getConstantIntValue(extents[dim]);
  return tile[dim] == 1 || (whole && *whole % tile[dim] == 0);
}

Value Tiling::getOffset(CodeBuilder &b, int dim) const {
  return offsets[dim] ? offsets[dim] : b.index(0);
}

OpFoldResult Tiling::getTileExtent(CodeBuilder &b, int dim) const {
  if (!cuts[dim])
    return extents[dim];
  if (isEven(dim) || dim == wholeDim)
    return b.getIndexAttr(tile[dim]);
  return getAsOpFoldResult(
      b.min(b.sub(b.index(extents[dim]), offsets[dim]), b.index(tile[dim])));
}
