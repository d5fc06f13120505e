//===- LinearReader.h - Indices as sums of multiples ------------*- C++ -*-===//

#ifndef TILE_ANALYSIS_LINEARREADER_H
#define TILE_ANALYSIS_LINEARREADER_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// A constant plus multiples of values.
struct LinearForm {
  /// Fails if a number overflows.
  LogicalResult add(const LinearForm &form, int64_t factor);
  /// Of a sum, a difference, or a product or a shift by a constant, whose
  /// operands it has `read`. It gives nothing for any other op.
  static std::optional<FailureOr<LinearForm>>
  infer(Operation *op, function_ref<LinearForm(Value)> read);

  int64_t constant = 0;
  SmallVector<std::pair<Value, int64_t>, 2> terms;
};

/// Whether a number fits 32 bits, so that a product of two cannot overflow.
inline bool isSmall(int64_t number) { return llvm::isInt<32>(number); }

/// Adds a multiple of `form`. Fails unless every number stays small.
LogicalResult addMultiple(LinearForm &sum, const LinearForm &form,
                          int64_t factor);

/// Groups the values that come from the same pure ops, whatever the order of
/// the operands of those that commute.
class ValueNumbering {
public:
  /// An op that `isRepeatable` counts as pure too.
  explicit ValueNumbering(bool (*isRepeatable)(Operation *) = nullptr)
      : isRepeatable(isRepeatable) {}

  /// The first value of its group that was met.
  Value getLeader(Value value);

private:
  Value findLeader(Value value);
  SmallVector<Value, 3> getOperandLeaders(Operation *op);

  bool (*isRepeatable)(Operation *);
  DenseMap<Value, Value> leaders;
  DenseMap<llvm::hash_code, SmallVector<Operation *, 1>> byHash;
};

/// Whether two values are one, or come from the same pure ops.
bool areEquivalent(Value a, Value b);

/// Reads integers of 32 bits or more as linear forms, in which equivalent
/// values are one term. Such arithmetic is taken not to wrap.
class LinearReader {
public:
  /// It does not look into a value that `isTerm`.
  explicit LinearReader(std::function<bool(Value)> isTerm = nullptr)
      : isTerm(std::move(isTerm)) {}
  /// It looks only into indices, since narrower arithmetic may wrap.
  static LinearReader ofIndices() {
    return LinearReader([](Value value) { return !value.getType().isIndex(); });
  }

  LinearForm read(OpFoldResult index);
  /// The sum of `added` less that of `subtracted`, if it is a constant.
  std::optional<int64_t> getDifference(ArrayRef<OpFoldResult> added,
                                       ArrayRef<OpFoldResult> subtracted);

private:
  std::optional<LinearForm> readArithmetic(Value value);

  std::function<bool(Value)> isTerm;
  DenseMap<Value, LinearForm> forms;
  ValueNumbering numbering;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_LINEARREADER_H
