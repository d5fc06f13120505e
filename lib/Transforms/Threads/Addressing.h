//===- Addressing.h - From views and indices to flat offsets ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_ADDRESSING_H
#define TILE_LIB_TRANSFORMS_THREADS_ADDRESSING_H

#include "CodeBuilder.h"
#include "llvm/ADT/SmallBitVector.h"

namespace mlir::tile {

/// Where an access to a memref lands.
struct Address {
  Value storage;
  Value offset;
  /// Null if it is known to.
  Value isInside;
};

class Addressing {
public:
  /// Reads each argument's pointer, extents and strides once, at the top of the
  /// function, and replaces every `memref.dim`. Extents of one name become one
  /// value, so that a grid over one array is seen to stay inside the others.
  explicit Addressing(func::FuncOp function);

  SmallVector<OpFoldResult> getExtents(Value buffer) const;
  /// The dimensions along which the access may leave its buffer.
  llvm::SmallBitVector getUnprovedDims(const Access &access) const;

  /// The flat memory of its root.
  Value getStorage(CodeBuilder &b, Value buffer) const;
  Address locate(CodeBuilder &b, Value buffer, ValueRange indices,
                 const llvm::SmallBitVector &unproved) const;

  /// Replaces an access to a memref. A write also needs `guard` to hold.
  void lower(const Access &access, const llvm::SmallBitVector &unproved,
             Value guard = nullptr) const;

private:
  struct Argument {
    Value storage;
    SmallVector<OpFoldResult> extents;
    /// Empty if it is contiguous.
    SmallVector<OpFoldResult> strides;
  };

  void readArgument(OpBuilder &b, BlockArgument argument,
                    llvm::StringMap<Value> &named);
  Value getOffset(CodeBuilder &b, Value buffer, ValueRange indices) const;

  DenseMap<Value, Argument> arguments;
};

/// Whether unrolling leaves a constant.
bool isUnrolledAway(Value value);

/// Replaces an access with one to a register. Unless `isInside` holds, a load
/// gives its pad.
void replaceWithRegister(const Access &access, Value registers, Value reg,
                         Value isInside = nullptr);

/// What a load gives outside its buffer.
Value getPad(CodeBuilder &b, LoadOp load);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_ADDRESSING_H
