//===- IndexSystem.h - Indices as sums of bounded counters ------*- C++ -*-===//
//
// A counter stands for a block's index, a loop's trip, or a place in a tile. It
// takes every value from 0 up that the system's bounds allow. An index reaches
// a range without gaps if its counters are like the digits of a number: each
// one's weight is at most what the lesser ones reach. So `64 * block + i`
// reaches [0, 64 * blocks) if `i` runs to 64.
//
// Adding a bound only ever shrinks the range, so the system may assume whatever
// makes an index linear, such as that a clamp does nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_OUTPUTS_INDEXSYSTEM_H
#define TILE_LIB_TRANSFORMS_OUTPUTS_INDEXSYSTEM_H

#include "Outputs/WrittenBox.h"

#include <map>

namespace mlir::tile {

class IndexSystem {
public:
  using Counter = unsigned;

  /// A constant times host values, which are taken to be positive.
  struct Weight {
    bool operator==(const Weight &) const = default;

    int64_t constant = 1;
    /// In the order of their ops.
    SmallVector<Value, 2> factors = {};
  };

  /// A host value plus weighted counters.
  struct Sum {
    Value offset;
    std::map<Counter, Weight> terms = {};
  };

  explicit IndexSystem(Conditions &host)
      : host(host), holds(host.truth(true)) {}

  Sum addCounter();
  /// Says what a loop's or a launch's counter is.
  void define(Value value, const Sum &sum) { sums[value] = sum; }
  Sum read(OpFoldResult index);
  Sum add(const Sum &lhs, const Sum &rhs);
  Sum multiply(const Sum &lhs, const Sum &rhs);

  void assumeLess(const Sum &lhs, const Sum &rhs);
  void assumeLess(const Sum &lhs, OpFoldResult rhs);
  void assumeNotNegative(const Sum &sum);
  void assume(Value condition, bool isTrue);
  /// For what cannot be expressed.
  void giveUp() { holds = host.truth(false); }

  /// The box that the indices fill, in a buffer of those extents.
  WrittenBox solve(SmallVector<Sum> indices, ArrayRef<Value> extents);

private:
  /// The terms add up to less than the limit.
  struct Bound {
    std::map<Counter, Weight> terms;
    Value limit;
  };

  /// `whole` is `quotient * divisor + remainder`.
  struct Split {
    Sum whole;
    Value divisor;
    Counter quotient, remainder;
  };

  Sum constant(int64_t value) { return {host.number(value)}; }
  Sum subtract(const Sum &lhs, const Sum &rhs);
  Sum compute(Value value);
  Sum computeBits(Operation *op);
  Sum divide(const Sum &whole, const Sum &divisor, bool wantsRemainder);
  Sum chooseOperand(Operation *op);
  void assumeComparison(arith::CmpIPredicate predicate, Value lhs, Value rhs);

  Weight getWeight(Value factor);
  Value evaluate(const Weight &weight);
  void require(Value condition) { holds = host.both(holds, condition); }
  void dropIdleCounters(Sum &sum);
  void fixOtherCounters(const DenseSet<Counter> &used);
  /// The terms take every value from 0 up to this. Null if they have no end.
  Value getReach(const std::map<Counter, Weight> &terms);

  Conditions &host;
  Value holds;
  Counter counters = 0;
  DenseMap<Value, Sum> sums;
  std::vector<Bound> bounds;
  std::vector<Split> splits;
  /// Counters that a condition sets equal to a host value.
  DenseMap<Counter, Value> pinned;
  /// Some arithmetic has 32 bits.
  bool isNarrow = false;
  int depth = 0;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_OUTPUTS_INDEXSYSTEM_H
