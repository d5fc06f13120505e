//===- LayoutConstraint.cpp - What a use asks of a layout -----------------===//

#include "tile/Dialect/LayoutConstraint.h"

#include "tile/Layout/Mma.h"

using namespace mlir;
using namespace mlir::tile;
using Role = LayoutConstraint::Role;

SmallVector<LayoutConstraint, 2>
tile::getLayoutConstraints(const Reduction &reduction) {
  SmallVector<LayoutConstraint, 2> constraints;
  auto add = [&](OperandRange operands, Role role, bool isReduced) {
    for (OpOperand &use : MutableArrayRef(operands.getBase(), operands.size()))
      constraints.push_back(
          {&use, role,
           isReduced ? reduction.getKeptDims(use.get())
                     : llvm::to_vector(llvm::seq(reduction.getRank()))});
  };
  for (const Reduction::Input &input : reduction.inputs)
    add(input.sources, Role::Read, false);
  for (const Reduction::Output &output : reduction.outputs)
    add(output.dests, Role::Result, !reduction.isScan());
  if (auto scan = dyn_cast<ScanOp>(reduction.op)) {
    add(scan.getCarryIn(), Role::Read, true);
    add(scan.getCarryOut(), Role::Result, true);
  }
  return constraints;
}

void ReduceOp::getLayoutConstraints(
    SmallVectorImpl<LayoutConstraint> &constraints) {
  constraints.append(tile::getLayoutConstraints(Reduction::get(*this)));
}

void ReduceBeginOp::getLayoutConstraints(
    SmallVectorImpl<LayoutConstraint> &constraints) {
  constraints.append(tile::getLayoutConstraints(Reduction::get(*this)));
}

void ScanOp::getLayoutConstraints(
    SmallVectorImpl<LayoutConstraint> &constraints) {
  constraints.append(tile::getLayoutConstraints(Reduction::get(*this)));
}

void CumsumOp::getLayoutConstraints(
    SmallVectorImpl<LayoutConstraint> &constraints) {
  constraints.append(tile::getLayoutConstraints(Reduction::get(*this)));
}

void GemmOp::getLayoutConstraints(
    SmallVectorImpl<LayoutConstraint> &constraints) {
  constraints.push_back({&getCMutable(), Role::Result, {0, 1}});
  if (int down = getTransposeA(); !isInMemory(getA()))
    constraints.push_back(
        {&getAMutable(), Role::GemmOperand, {down, 1 - down}});
}

SmallVector<LayoutConstraint, 2>
tile::getLayoutConstraints(LayoutConstraintOpInterface op) {
  SmallVector<LayoutConstraint, 2> constraints;
  op.getLayoutConstraints(constraints);
  return constraints;
}

std::optional<Layout>
LayoutConstraint::getFittingLayout(const Placement &placement) const {
  if (!isRegular)
    return std::nullopt;
  if (role == Role::GemmOperand)
    return getOperandALayout(placement.layout,
                             cast<GemmOp>(use->getOwner()).getK())
        .project(dims);
  // Each replica of the element must see the store.
  if (role == Role::Store)
    for (const Digit &digit : placement.layout.getPlacedDigits())
      if (!digit.isReplica() && !llvm::is_contained(dims, digit.dim))
        return std::nullopt;

  Layout layout = role == Role::Result && placement.scatters
                      ? placement.layout.projectScattered(dims)
                      : placement.layout.project(dims);
  for (auto [dim, extent] : llvm::enumerate(getIndexedShape()))
    if (dims[dim] == kNoDim && extent > 1)
      layout = layout.withLocalDim(static_cast<int>(dim), extent);
  return layout.reshape(getIndexedShape(), getShape(getFragment()));
}

bool LayoutConstraint::fits(const Placement &placement) const {
  LayoutAttr layout = getLayout(use->get());
  return layout && getFittingLayout(placement) == layout.getValue();
}
