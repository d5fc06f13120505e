//===- Placement.cpp - Which threads run a statement ----------------------===//

#include "tile/Analysis/Placement.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

LayoutConstraint tile::getLayoutConstraint(const Access &access,
                                           const Uniformity &uniformity) {
  using Role = LayoutConstraint::Role;
  LayoutConstraint constraint{
      access.buffer, access.writes() ? Role::Store : Role::Read, {}};
  auto loop = access.op->getParentOfType<ParallelOp>();
  // Replicas would come to differ.
  if (!loop && access.writes() && !uniformity.isUniform(access.op))
    constraint.isRegular = false;

  for (auto [index, extent] :
       llvm::zip_equal(access.indices, getShape(access.getBuffer()))) {
    auto argument = dyn_cast<BlockArgument>(index);
    if (loop && argument && argument.getOwner() == loop.getBody()) {
      constraint.isRegular &=
          !llvm::is_contained(constraint.dims, argument.getArgNumber());
      constraint.dims.push_back(static_cast<int>(argument.getArgNumber()));
      continue;
    }
    constraint.isRegular &=
        succeeded(getLoopsToUnroll(index)) &&
        isKnownInRange(index, Builder(access.op).getIndexAttr(extent));
    constraint.dims.push_back(kNoDim);
  }
  return constraint;
}

bool tile::isInRegisters(Value source) {
  if (getScope(source) != Scope::Fragment)
    return false;
  auto view = source.getDefiningOp<ViewOp>();
  if (!view)
    return source == getRoot(source);
  return view.getSource() == getRoot(source) &&
         llvm::all_of(view.getOffsets(), isZeroInteger);
}

Placement tile::getPlacement(const Access &access) {
  if (auto loop = access.op->getParentOfType<ParallelOp>())
    return {loop.getLayoutAttr().getValue()};
  return {access.op->getParentOfType<LaunchOp>().getReplicatedLayout()};
}

std::optional<Placement> tile::getPlacement(const Reduction &reduction) {
  SmallVector<LayoutConstraint, 2> constraints =
      getLayoutConstraints(reduction);
  auto isReady = [&](const LayoutConstraint &constraint) {
    Value buffer = constraint.use->get();
    bool isSource = constraint.role == LayoutConstraint::Role::Read &&
                    !llvm::is_contained(constraint.dims, kNoDim);
    return isInRegisters(buffer) && getLayout(buffer) &&
           (isSource || buffer == constraint.getFragment());
  };
  if (isa<CumsumOp>(reduction.op) || !llvm::all_of(constraints, isReady) ||
      !reduction.admits(getLayout(reduction.getFirstSource()).getValue()))
    return std::nullopt;

  for (bool scatters : {false, !reduction.isOrdered()}) {
    Placement placement{getLayout(reduction.getFirstSource()).getValue(),
                        scatters};
    if (llvm::all_of(constraints, [&](const LayoutConstraint &p) {
          return p.fits(placement);
        }))
      return placement;
  }
  return std::nullopt;
}
