//===- Conditions.h - Host code that a call evaluates -----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_OUTPUTS_CONDITIONS_H
#define TILE_LIB_TRANSFORMS_OUTPUTS_CONDITIONS_H

#include "CodeBuilder.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::tile {

/// Builds a function on the same arguments as a program. Equal computations in
/// it are one value, so that comparisons between them fold.
class Conditions {
public:
  explicit Conditions(func::FuncOp program);

  /// The copy of an integer of the program. Null unless the host can compute
  /// it.
  Value lift(Value value);
  /// The same, sign-extended to an index.
  Value liftIndex(Value value);
  Value getExtent(BlockArgument array, unsigned dim);

  Value number(int64_t value);
  Value truth(bool value);
  template <typename Op, typename... Operands>
  Value make(Operands... operands) {
    return share(Op::create(b, operands...));
  }
  Value add(Value lhs, Value rhs) { return make<arith::AddIOp>(lhs, rhs); }
  Value subtract(Value lhs, Value rhs) { return make<arith::SubIOp>(lhs, rhs); }
  Value multiply(Value lhs, Value rhs) { return make<arith::MulIOp>(lhs, rhs); }
  Value both(Value lhs, Value rhs) { return make<arith::AndIOp>(lhs, rhs); }
  Value either(Value lhs, Value rhs) { return make<arith::OrIOp>(lhs, rhs); }
  Value isAtMost(Value lhs, Value rhs) {
    return make<arith::CmpIOp>(arith::CmpIPredicate::sle, lhs, rhs);
  }

  /// Adds a `cf.assert`, and gives its position among them.
  unsigned addAssertion(Value condition, const Twine &message = "");
  /// Drops what no assertion needs.
  OwningOpRef<func::FuncOp> finish();

private:
  /// Folds a new op, or finds its equal.
  Value share(Operation *op);

  OwningOpRef<func::FuncOp> function;
  ImplicitLocOpBuilder b;
  DenseMap<Value, Value> lifted;
  llvm::StringMap<Value> namedExtents;
  DenseMap<size_t, SmallVector<Operation *, 1>> opsByHash;
  unsigned assertions = 0;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_OUTPUTS_CONDITIONS_H
