//===- Axes.h - The loops of a fusion that is being formed ------*- C++ -*-===//
//
// Each result and each reduction starts with axes of its own. A reshape splits
// an axis in two, and axes that are never in use together may become one. So
// an axis is a tree, and its leaves become the fusion's dimensions.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_AXES_H
#define TILE_LIB_TRANSFORMS_FUSION_AXES_H

#include "Schedule/Views.h"

namespace mlir::tile {

using AxisList = SmallVector<int, 4>;

/// An index into one dimension of a tensor.
struct TensorIndex {
  struct Term {
    bool operator==(const Term &) const = default;

    int axis;
    Product step;
  };

  bool operator==(const TensorIndex &) const = default;
  /// For an index that is not computed.
  TensorIndex operator*(const Product &factor) const;
  /// The other's terms are the less significant.
  void append(const TensorIndex &other);

  /// It is the sum of these, the most significant term first.
  SmallVector<Product, 1> offsets;
  SmallVector<Term, 1> terms;
  /// Unless it is this value of the body.
  Value computed;
};

using TensorIndices = SmallVector<TensorIndex, 0>;

class Axes {
public:
  /// Gives the index that runs over a new axis.
  TensorIndex add(const Product &extent);
  const Product &getExtent(int axis) const { return nodes[axis].extent; }

  /// The same, in leaves.
  TensorIndex expand(const TensorIndex &index) const;
  AxisList expand(ArrayRef<int> axes) const;
  /// Whether it goes once over all indices below `extent`, in order.
  bool covers(const TensorIndex &index, const Product &extent) const;

  /// The indices into dimensions of these extents that a row-major one stands
  /// for, if no division is needed to find them.
  std::optional<TensorIndices> delinearize(const TensorIndex &index,
                                           ArrayRef<Product> extents);

  /// Records that these are in use together, and so must stay apart.
  void addScope(AxisList axes) { scopes.push_back(std::move(axes)); }
  /// Makes two indices equal as far as it can, from their least terms up.
  void align(const TensorIndex &first, const TensorIndex &second);
  /// Joins the axes that are left, wherever their extents are equal.
  void joinEqualExtents();

private:
  struct Node {
    Product extent;
    /// The axis that it has become, or the outer and the inner of its split.
    SmallVector<int, 2> parts;
  };

  int addNode(const Product &extent);
  /// Fails unless `inner` divides the extent.
  bool split(int axis, const Product &inner);
  bool shareScope(int first, int second) const;

  SmallVector<Node, 0> nodes;
  SmallVector<AxisList, 0> scopes;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_AXES_H
