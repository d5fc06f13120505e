//===- Problem.cpp - A whole-tensor op with the fewest dimensions ---------===//

#include "Schedule/Problem.h"

#include "Schedule/Views.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

Problem::Problem(CodeBuilder &b, const Reduction &reduction)
    : reduction(reduction) {
  ViewReader reader(b);
  SmallVector<Product> extents =
      reader.read(reduction.getFirstSource()).extents;
  SmallVector<Axis> axes;
  for (auto [dim, extent] : llvm::enumerate(extents))
    axes.push_back({extent, reduction.isReduced(static_cast<int>(dim)), {}});

  auto add = [&](Operands &operands, ValueRange buffers, bool isResult) {
    for (Value buffer : buffers) {
      SmallVector<int> follows =
          isResult ? reduction.getKeptDims(buffer)
                   : llvm::to_vector(llvm::seq(reduction.getRank()));
      View view = reader.read(buffer, llvm::map_to_vector(follows, [&](int d) {
                                return d == kNoDim ? Product(1) : extents[d];
                              }));
      operands.push_back({view.root, getAsOpFoldResult(view.offset), {}});
      for (Axis &axis : axes)
        axis.strides.push_back(0);
      for (auto [dim, stride] : llvm::zip_equal(follows, view.strides))
        if (dim != kNoDim)
          axes[dim].strides.back() = stride;
    }
  };
  add(sources, reduction.inputs.front().sources, false);
  add(dests, reduction.outputs.front().dests, !reduction.isScan());
  TypeSwitch<Operation *>(reduction.op).Case<ScanOp, CumsumOp>([&](auto scan) {
    add(carryIn, scan.getCarryIn(), true);
    add(carryOut, scan.getCarryOut(), true);
  });

  Axis unit = axes[reduction.dims.back()];
  llvm::erase_if(axes, [&](const Axis &axis) { return axis.extent == 1; });
  sortByStride(axes,
               reduction.isOrdered() || reduction.getTraits().usesPosition);
  mergeNeighbours(axes);
  if (llvm::none_of(axes, std::mem_fn(&Axis::role)))
    axes.insert(axes.begin(), unit);

  for (const Axis &axis : axes) {
    dims.push_back(
        {axis.extent.emit(b), reader.getBound(axis.extent), axis.role != 0});
    const Product *stride = axis.strides.begin();
    for (Operand &operand :
         llvm::concat<Operand>(sources, dests, carryIn, carryOut))
      operand.strides.push_back(stride++->emit(b));
  }
}

SmallVector<int> Problem::getDims(bool reduced) const {
  return llvm::filter_to_vector(llvm::seq(getRank()), [&](int dim) {
    return dims[dim].isReduced == reduced;
  });
}

int64_t Problem::getElementBytes() const {
  int64_t bytes = 0;
  for (const Operand &source : sources)
    bytes += getStorageBytes(source.root.getType());
  return bytes;
}
