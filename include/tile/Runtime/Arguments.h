//===- Arguments.h - What a call gives a kernel -----------------*- C++ -*-===//

#ifndef TILE_RUNTIME_ARGUMENTS_H
#define TILE_RUNTIME_ARGUMENTS_H

#include "tile/Target/ElementType.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <variant>

namespace mlir::tile {

/// The device of an array in host memory. GPUs are numbered from 0.
constexpr int kHostDevice = -1;

/// A view of the caller's array. It owns nothing.
struct Array {
  /// The first element.
  void *data = nullptr;
  ElementType type;
  llvm::ArrayRef<int64_t> shape;
  /// In elements. Empty stands for dense and row-major.
  llvm::ArrayRef<int64_t> strides;
  int device = kHostDevice;
  bool writable = true;
};

/// Those of a row-major array. They wrap for a shape that no memory could hold.
inline llvm::SmallVector<int64_t>
getDenseStrides(llvm::ArrayRef<int64_t> shape) {
  llvm::SmallVector<int64_t> strides(shape.size());
  uint64_t stride = 1;
  for (size_t dim = shape.size(); dim-- > 0;) {
    strides[dim] = static_cast<int64_t>(stride);
    stride *= std::max<int64_t>(shape[dim], 1);
  }
  return strides;
}

/// An array, a scalar, or nothing yet: see Kernel::inferShape. An integer may
/// stand for a float, and a boolean is 0 or 1.
using Argument = std::variant<std::monostate, Array, int64_t, uint64_t, double>;

/// The bits that hold a value: fewer than its bytes for a boolean.
inline unsigned getBitWidth(const ElementType &type) {
  return type.kind == ElementType::Kind::Bool ? 1 : 8 * type.bytes;
}

} // namespace mlir::tile

#endif // TILE_RUNTIME_ARGUMENTS_H
