//===- TensorProgram.h - The ops on tensors in a function -------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_TENSORPROGRAM_H
#define TILE_LIB_TRANSFORMS_FUSION_TENSORPROGRAM_H

#include "Schedule/Views.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::tile {

/// Whether it computes on tensors and writes them to memrefs.
bool holdsTensorProgram(func::FuncOp function);

/// Whether it is a cut-off's target, which has the shape of the results.
bool isTarget(OpOperand &use);

/// How a linalg op joins each term to one of its results.
struct LinalgReduction {
  static std::optional<LinalgReduction> find(linalg::LinalgOp op,
                                             unsigned result);

  Operation *combiner;
  Value term;
  StringRef kind;
  Operator op;
};

/// Knows the extents of every tensor, and where those in memory lie.
class TensorProgram {
public:
  struct Result {
    Value tensor;
    Value buffer;
  };

  explicit TensorProgram(func::FuncOp function);

  /// Checks the ops, and emits the host's guards. Afterwards `host` builds
  /// where all results are complete.
  LogicalResult read();
  /// Once fusions have taken their place.
  void eraseTensorOps();

  SmallVector<Product> getExtents(Value tensor) const;
  SmallVector<Product> getLoopExtents(linalg::LinalgOp op) const;
  Product parse(OpFoldResult number) { return resolve(reader.parse(number)); }
  View getView(Value buffer);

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
  void guardSlice(Operation *op);
  Product resolve(const Product &product) const;
  /// Has the host refuse a call unless they are equal.
  void equate(const Product &first, const Product &second);
  void equateAll(ArrayRef<Product> first, ArrayRef<Product> second);
  void define(Value tensor, ArrayRef<Product> shape);

  func::FuncOp function;
  ViewReader reader{host};
  DenseMap<Value, SmallVector<Product>> extents;
  /// What a guard has shown each value to be.
  DenseMap<Value, Product> equals;
  DenseMap<Value, Value> workspaces;
  SmallVector<Operation *> tensorOps;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_TENSORPROGRAM_H
