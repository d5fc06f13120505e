//===- Dots.cpp - A tile of a matrix product ------------------------------===//

#include "Schedule/Dots.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

std::array<DimSet, 2> tile::getOwnDims(const FusedProblem::Dot &dot) {
  DimSet a = dot.factors[0].rows.dims, b = dot.factors[1].rows.dims;
  return {a & ~b, b & ~a};
}

namespace {

/// An operand on its way through shared memory, in the order that it has in
/// global memory.
class StagedFactor {
public:
  /// `outer` is its dimension of the tile, or kNoDim.
  StagedFactor(CodeBuilder &b, const FusedProblem &problem,
               const FusedProblem::Factor &factor, OpFoldResult depth,
               int outer, int64_t lines, int64_t steps)
      : b(b), dims(listDims(factor.rows.dims)), outer(outer),
        runsAlongSum(outer == kNoDim || isOneInteger(factor.stride) ||
                     !isOneInteger(factor.rows.strides[outer])) {
    SmallVector<OpFoldResult> extents, strides;
    for (int dim : dims) {
      extents.push_back(problem.dims[dim].extent);
      strides.push_back(factor.rows.strides[dim]);
    }
    extents.push_back(depth);
    strides.push_back(factor.stride);
    array = StridedViewOp::create(b, factor.rows.root, factor.rows.offset,
                                  extents, strides);
    std::array shape = {lines, steps};
    if (!runsAlongSum)
      std::swap(shape[0], shape[1]);
    tile = b.allocateShared(shape, getElementType(array),
                            getBufferName(array) + "_tile");
  }

  void fetch(ValueRange origins, Value start) const {
    b.parallel(getShape(tile), [&](ValueRange at) {
      auto indices = llvm::map_to_vector(dims, [&](int dim) {
        return dim == outer ? b.add(origins[dim], at[!runsAlongSum])
                            : origins[dim];
      });
      indices.push_back(b.add(start, at[runsAlongSum]));
      StoreOp::create(b, b.read(array, indices), tile, at);
    });
  }

  CodeBuilder &b;
  SmallVector<int> dims;
  int outer;
  bool runsAlongSum;
  Value array, tile;
};

} // namespace

Value tile::emitDot(CodeBuilder &b, const FusedProblem &problem, DotOp op,
                    const Schedule &schedule, ArrayRef<int64_t> shape,
                    ValueRange origins) {
  const FusedProblem::Dot &dot = problem.dots.find(op)->second;
  std::array outers = {kNoDim, kNoDim};
  for (auto [outer, own] : llvm::zip_equal(outers, getOwnDims(dot)))
    for (int dim : listDims(own))
      if (shape[dim] > 1)
        outer = dim;
  // The product's columns are the nearer dimension.
  int first = outers[0] > outers[1];
  auto stage = [&](int factor) {
    int outer = outers[factor];
    return StagedFactor(b, problem, dot.factors[factor], dot.depth.extent,
                        outer, outer == kNoDim ? 1 : shape[outer],
                        schedule.depth);
  };
  StagedFactor left = stage(first), right = stage(1 - first);
  std::array matrix = {getShape(left.tile)[!left.runsAlongSum],
                       getShape(right.tile)[!right.runsAlongSum]};
  Value sums = b.allocateFragment(matrix, b.getF32Type(), "product");
  FillOp::create(b, sums, createScalar(b, b.getF32Type(), 0));

  Value begin = b.index(0);
  Value end = b.divideCeil(b.index(dot.depth.extent), b.index(schedule.depth));
  if (auto part = dyn_cast_if_present<BlockArgument>(op.getPart());
      op.getPart()) {
    Value each = b.divideCeil(end, b.index(op.getPartsAttr().getInt()));
    if (part && problem.getPlace(part) != kNoDim)
      begin = b.mul(origins[problem.getPlace(part)], each);
    end = b.min(end, b.add(begin, each));
  }
  auto loop = scf::ForOp::create(b, begin, end, b.index(1));
  loop->setAttr(kStagesAttr, b.getI64IntegerAttr(schedule.stages));
  {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(loop.getBody());
    Value start = b.mul(b.name(loop.getInductionVar(), "step"), schedule.depth);
    left.fetch(origins, start);
    right.fetch(origins, start);
    GemmOp::create(b, left.tile, right.tile, sums, !left.runsAlongSum,
                   right.runsAlongSum, /*clear=*/false, /*policy=*/nullptr);
  }
  if (shape == ArrayRef(matrix))
    return sums;

  Value spread = b.allocateFragment(shape, b.getF32Type(), "product");
  b.parallel(shape, [&](ValueRange at) {
    auto along = [&](int dim) { return dim == kNoDim ? b.index(0) : at[dim]; };
    StoreOp::create(b, b.read(sums, {along(left.outer), along(right.outer)}),
                    spread, at);
  });
  return spread;
}
