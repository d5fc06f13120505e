//===- Indexer.h - From a result's indices to an operand's ------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_INDEXER_H
#define TILE_LIB_TRANSFORMS_FUSION_INDEXER_H

#include "Fusion/Draft.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tile {

/// An index stays a sum of the draft's axes for as long as it can. Otherwise it
/// is computed in the draft's body.
class Indexer {
public:
  Indexer(TensorProgram &program, Draft &draft)
      : program(program), draft(draft), b(draft.b) {}

  /// Where the element `at` of a slice, a reshape or a cast is in its source.
  TensorIndices indexSource(Operation *view, const TensorIndices &at);
  /// Where an iteration of a structured op is in one of its operands.
  TensorIndices applyMap(AffineMap map, const TensorIndices &loops,
                         Value tensor);
  /// An index that is known to lie in its tensor needs no gather.
  TensorIndex readIndex(Value value, const Product &extent);
  /// Computes it on the host.
  Value emit(const Product &product);

private:
  /// `outer * factor + inner`.
  TensorIndex combine(const TensorIndex &outer, const Product &factor,
                      const TensorIndex &inner);
  TensorIndices divide(const TensorIndex &index, ArrayRef<Product> extents);
  TensorIndices indexSliced(tensor::ExtractSliceOp op, const TensorIndices &at);
  TensorIndices indexExpanded(tensor::ExpandShapeOp op,
                              const TensorIndices &at);
  TensorIndices indexCollapsed(tensor::CollapseShapeOp op,
                               const TensorIndices &at);

  TensorProgram &program;
  Draft &draft;
  ImplicitLocOpBuilder &b;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_INDEXER_H
