//===- Draft.h - A fusion that may not turn out valid -----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_DRAFT_H
#define TILE_LIB_TRANSFORMS_FUSION_DRAFT_H

#include "Fusion/Axes.h"
#include "Fusion/TensorProgram.h"
#include "mlir/IR/OwningOpRef.h"
#include "tile/Dialect/Fusion.h"

namespace mlir::tile {

/// Tensors that must go through memory, and why.
struct Cut {
  SmallVector<Value, 2> tensors;
  StringRef reason;
};

/// A fusion's body, whose loads, stores, positions and folds still refer to
/// axes. It lies outside the function until it is committed.
class Draft {
public:
  explicit Draft(TensorProgram &program);

  Value addLoad(Value tensor, const TensorIndices &at);
  /// A null buffer stands for the tensor's workspace.
  void addStore(Value value, Value tensor, Value buffer,
                const TensorIndices &at);
  /// As a value of the body.
  Value addIndex(const TensorIndex &index);
  /// `op` stands for `origin`, and its sources are taken `at` these indices.
  void addFold(Operation *op, Operation *origin, AxisList along,
               const TensorIndices &at);
  /// `op` stands for `origin`, and takes this index, which must therefore end
  /// up as one of the fusion's own.
  void addWalk(Operation *op, Operation *origin, const TensorIndex &index);

  /// A load of a row's first element, and how its indices move along the row.
  struct Factor {
    Value first;
    SmallVector<Product> steps;
  };

  /// Takes the row's axis, `along`, out of a load. Nothing unless `element` is
  /// a load that goes along it at one stride.
  std::optional<Factor> takeRow(Value element, const TensorIndex &along);
  Value addDot(Operation *origin, const Factor &left, const Factor &right,
               const Product &depth);

  /// The index that `addIndex` made a value of, if it did.
  std::optional<TensorIndex> findIndex(Value value) const;
  /// The axes that any of them changes along.
  AxisList getAxes(ArrayRef<TensorIndex> indices) const;
  /// The tensors that it reads from memory, and the ops that it has folds or
  /// dots for.
  SetVector<Value> getLoaded() const;
  SetVector<Operation *> getFolded() const;

  /// Settles the iteration space, or names what stands in the way.
  std::optional<Cut> settle();
  /// Leaves out the stores of these tensors to their workspaces.
  void dropStores(const DenseSet<Value> &tensors);
  FusionOp commit();

  Axes axes;
  ImplicitLocOpBuilder b;

private:
  struct Use {
    Operation *op;
    Value tensor, buffer;
    TensorIndices at;
  };

  struct Fold {
    Operation *op, *origin;
    AxisList along, scope;
    TensorIndices at;
  };

  struct Walk {
    Operation *op, *origin;
    TensorIndex index;
  };

  struct Dot {
    Operation *op, *origin;
    std::array<Factor, 2> factors;
    Product depth;
  };

  /// An operand of a dot, and what it was made from.
  struct Rows {
    Value firsts;
    SmallVector<Product> steps;
    Product depth;
    Value view;
  };

  bool isCut(const Fold &fold) const;
  Cut cutFold(const Fold *fold, StringRef reason) const;
  void mergeCompactions();
  std::optional<Cut> chooseSpace();
  std::optional<Cut> orderPositions();
  std::optional<Cut> checkWalks() const;
  std::optional<Cut> checkDots() const;
  std::optional<Cut> checkSelections() const;
  int getDim(int axis) const;
  void bindAxes();
  void separateColumns();
  Value createView(Value buffer, const Use &use);
  void commitDot(const Dot &dot);

  TensorProgram &program;
  OwningOpRef<FusionOp> fusion;
  SmallVector<Use, 0> loads, stores, positions;
  SmallVector<Fold, 0> folds;
  SmallVector<Walk, 0> walks;
  SmallVector<Dot, 0> dots;
  SmallVector<Rows, 0> rows;
  /// The leaves, in the order of the fusion's dimensions.
  AxisList space;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_DRAFT_H
