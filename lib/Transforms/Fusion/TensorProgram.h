//===- TensorProgram.h - The ops on tensors in a function -------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_TENSORPROGRAM_H
#define TILE_LIB_TRANSFORMS_FUSION_TENSORPROGRAM_H

#include "Linalg/Combiner.h"
#include "Schedule/Views.h"

#include <map>

namespace mlir::tile {

/// Whether it computes on tensors and writes them to memrefs.
bool holdsTensorProgram(func::FuncOp function);

/// Whether it is a cut-off's target, which has the shape of the results.
bool isTarget(OpOperand &use);

bool isOnTensors(Operation *op);
/// Whether a tensor must go through memory to get past this op.
bool endsStage(Operation *op);
/// Whether a fusion can compute any element of the op's results on its own.
bool isFusible(linalg::LinalgOp op);

/// The ops on tensors between two that end a stage. It knows the extents of
/// every tensor, and where those in memory lie.
class TensorProgram {
public:
  struct Result {
    Value tensor;
    Value buffer;
  };

  /// The stage that holds this op.
  explicit TensorProgram(Operation *member);

  /// Checks the ops, and emits the host's guards. Afterwards `host` builds
  /// where all results are complete.
  LogicalResult read();
  /// Once fusions have taken their place.
  LogicalResult eraseTensorOps();

  SmallVector<Product> getExtents(Value tensor) const;
  SmallVector<Product> getLoopExtents(linalg::LinalgOp op) const;
  Product parse(OpFoldResult number) { return resolve(reader.parse(number)); }
  View getView(Value buffer);
  Combiner &getCombiner(linalg::LinalgOp op) { return combiners.at(op); }

  /// Whether it is an input's contents.
  static bool isInput(Value tensor);
  /// An input's memref, or else a workspace.
  Value getBuffer(Value tensor);

  CodeBuilder host;
  SmallVector<Result> results;
  /// The ops that assert, and of which no element has been evaluated yet.
  SetVector<Operation *> unchecked;

private:
  LogicalResult read(Operation *op);
  LogicalResult readLinalg(linalg::LinalgOp op);
  void readView(Operation *op);
  void readAlongDims(Operation *op);
  void readDot(DotOp op);
  Product resolve(const Product &product) const;
  /// Has the host refuse a call unless they are equal.
  void equate(const Product &first, const Product &second);
  void equateAll(ArrayRef<Product> first, ArrayRef<Product> second);
  void define(Value tensor, ArrayRef<Product> shape);

  func::FuncOp function;
  SmallVector<Operation *> ops;
  std::map<Operation *, Combiner> combiners;
  ViewReader reader{host};
  DenseMap<Value, SmallVector<Product>> extents;
  /// What a guard has shown each value to be.
  DenseMap<Value, Product> equals;
  DenseMap<Value, Value> workspaces;
  SmallVector<Operation *> tensorOps;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_TENSORPROGRAM_H
