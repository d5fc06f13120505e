//===- Views.h - Global buffers as offsets and strides ----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_VIEWS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_VIEWS_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// A constant times values, kept apart so that two can be seen to be equal.
struct Product {
  Product(int64_t constant = 1) : constant(constant) {}
  static Product of(OpFoldResult number);

  Product operator*(Product other) const;
  bool operator==(const Product &other) const;
  /// The quotient, if the division is known to leave nothing over.
  std::optional<Product> divide(const Product &divisor) const;
  OpFoldResult emit(CodeBuilder &b) const;

  int64_t constant;
  SmallVector<Value, 2> values;
};

struct View {
  Value root;
  Value offset;
  SmallVector<Product> extents, strides;
};

/// Emits the host's arithmetic, and guards for what it relies on.
class ViewReader {
public:
  explicit ViewReader(CodeBuilder &b) : b(b) {}

  View read(Value buffer);
  /// The same, with a guard that the buffer has these extents.
  View read(Value buffer, ArrayRef<Product> expected);
  /// Looks through products and the extents of buffers.
  Product parse(OpFoldResult number);
  /// A constant that it does not pass, or kDynamic.
  int64_t getBound(const Product &product) const;
  /// A constant that it reaches.
  int64_t getMinimum(const Product &product) const;
  /// Has the host refuse a call unless `extent` compares so with `other`.
  void guard(arith::CmpIPredicate predicate, const Product &extent,
             const Product &other, Value buffer, size_t dim,
             const Twine &complaint);

private:
  View readAnew(Value buffer);
  View readArgument(BlockArgument argument);
  Product readExtent(BlockArgument argument, size_t dim);

  CodeBuilder &b;
  llvm::StringMap<Product> named;
  DenseMap<Value, int64_t> bounds, minima;
  DenseMap<Value, View> views;
};

/// One dimension of an iteration space, with its stride in each operand.
struct Axis {
  Product extent;
  /// Only neighbours with the same role are merged. 0 is for kept dimensions.
  int role;
  SmallVector<Product> strides;
  /// The dimensions that it stands for.
  SmallVector<int, 2> sources = {};
  bool mayMerge = true;
};

/// Farthest first, by the first operand. With `keepsReducedOrder`, the axes of
/// each role but 0 keep their order.
void sortByStride(SmallVector<Axis> &axes, bool keepsReducedOrder);
void mergeNeighbours(SmallVector<Axis> &axes);

/// Erases what was built before an op during its lifetime, for a pass that only
/// looks.
class ScratchScope {
public:
  explicit ScratchScope(Operation *op) : op(op), before(op->getPrevNode()) {}
  ScratchScope(const ScratchScope &) = delete;
  ScratchScope &operator=(const ScratchScope &) = delete;
  ~ScratchScope() {
    while (op->getPrevNode() != before)
      op->getPrevNode()->erase();
  }

private:
  Operation *op, *before;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_VIEWS_H
