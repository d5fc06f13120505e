//===- TensorBuilder.h - Builds ops on tensors ------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_TENSORS_TENSORBUILDER_H
#define TILE_LIB_TRANSFORMS_TENSORS_TENSORBUILDER_H

#include "CodeBuilder.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::tile {

class TensorBuilder : public CodeBuilder {
public:
  using CodeBuilder::CodeBuilder;

  /// As the host's arithmetic on the extents of memrefs, wherever that is
  /// known.
  OpFoldResult getExtent(Value tensor, size_t dim);
  SmallVector<OpFoldResult> getExtents(Value tensor);

  /// A `linalg.generic` whose `body` gets the indices of an element.
  Value generate(RankedTensorType type, ArrayRef<OpFoldResult> extents,
                 function_ref<Value(ValueRange)> body);
  /// One whose `body` gets that element of each input.
  Value map(Type element, ValueRange inputs,
            function_ref<Value(ValueRange)> body);
  /// A tensor of rank 0.
  Value wrap(Value scalar);

  /// A memref holds an index as an i64, and knows the signedness that a tensor
  /// may lack.
  static Type getStoredType(Type tensor);
  Value convertElements(Value tensor, Type element);
  Value allocateLike(Value tensor, const Twine &name);
  Value load(Value buffer, Type tensor);
  void store(Value tensor, Value buffer);

private:
  Value createGeneric(RankedTensorType type, ArrayRef<OpFoldResult> extents,
                      ValueRange inputs, function_ref<Value(ValueRange)> body);
};

/// The scalar that every element of a tensor is, if it is known. Otherwise
/// null.
Value findUniformElement(CodeBuilder &b, Value tensor);

/// Whether a scalar is computed from an element of a tensor, which only the GPU
/// can read.
bool isOnDevice(OpFoldResult scalar);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSORS_TENSORBUILDER_H
