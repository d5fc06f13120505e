//===- LayoutConstraint.h - What a use asks of a layout ---------*- C++ -*-===//
//
// A parallel loop, a reduction or a gemm has a layout of its own. Each use of a
// fragment there is a constraint, which fits if the thread that needs an
// element is the one that holds it.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_DIALECT_LAYOUTCONSTRAINT_H
#define TILE_DIALECT_LAYOUTCONSTRAINT_H

#include "tile/Dialect/Reduction.h"

namespace mlir::tile {

/// The layout of a loop or a reduction.
struct Placement {
  Layout layout;
  /// Of a reduction: its results are scattered, not replicated.
  bool scatters = false;
};

struct LayoutConstraint {
  enum class Role : uint8_t {
    Read,
    Store,
    Result,
    /// Operand A of a gemm, whose placement is that of its accumulator.
    GemmOperand
  };

  Value getFragment() const { return getRoot(use->get()); }

  /// The one layout that fits, if any does.
  std::optional<Layout> getFittingLayout(const Placement &placement) const;
  /// Whether the layout in the fragment's type does.
  bool fits(const Placement &placement) const;
  /// The shape that `dims` index: the fragment's, or that of a reshape of it.
  ArrayRef<int64_t> getIndexedShape() const {
    return getShape(getUnsliced(use->get()));
  }
  /// A layout of the fragment, as it looks in that shape.
  std::optional<Layout> getIndexedLayout(const Layout &layout) const {
    return layout.reshape(getShape(getFragment()), getIndexedShape());
  }

  OpOperand *use;
  Role role;
  /// For each dimension of the fragment, the one of the loop or the source that
  /// indexes it, or kNoDim for what is a constant once short serial loops are
  /// unrolled.
  SmallVector<int> dims;
  /// False if it is indexed in any other way. Then no layout fits.
  bool isRegular = true;
};

SmallVector<LayoutConstraint, 2>
getLayoutConstraints(LayoutConstraintOpInterface op);
/// Those of its op, without reading the reduction again.
SmallVector<LayoutConstraint, 2>
getLayoutConstraints(const Reduction &reduction);

} // namespace mlir::tile

#endif // TILE_DIALECT_LAYOUTCONSTRAINT_H
