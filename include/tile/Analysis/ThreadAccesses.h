//===- ThreadAccesses.h - Which threads reach which elements ----*- C++ -*-===//
//
// A block has at most 1024 threads, so whatever follows from the thread's
// number alone is worked out for each of them. That covers lanes, warps and
// partners such as `thread ^ 1`, with no algebra.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_ANALYSIS_THREADACCESSES_H
#define TILE_ANALYSIS_THREADACCESSES_H

#include "tile/Analysis/LinearReader.h"
#include "tile/Dialect/Uniformity.h"
#include "llvm/ADT/BitVector.h"

#include <map>

namespace mlir::tile {

/// The integers of a launch that follow from the thread's number alone.
class ThreadValues {
public:
  explicit ThreadValues(LaunchOp launch) : threads(launch.getThreads()) {}

  /// The value in each thread. Empty if it depends on anything else.
  ArrayRef<APInt> get(Value value);
  size_t getThreadCount() const { return threads; }

private:
  SmallVector<APInt, 0> compute(Value value);

  size_t threads;
  DenseMap<Value, SmallVector<APInt, 0>> known;
};

/// The accesses of thread-level code, over one run of `scope`.
class ThreadAccesses {
public:
  ThreadAccesses(Operation *scope, const Uniformity &uniformity,
                 ThreadValues &values);

  /// Whether one thread may reach by `a` an element that another reaches by
  /// `b`. The two may be the same access.
  bool mayMeet(const Access &a, const Access &b);

  struct Collision {
    size_t first, second;
    /// Whether the two run the access whenever any thread can.
    bool isCertain;
  };
  /// Two threads that may run the access, and then name the same element.
  std::optional<Collision> findCollision(const Access &access);

private:
  /// In thread `t` it is `offsets[t]`, plus the fixed terms, plus some steps of
  /// each induction variable, plus any multiple of the modulus.
  struct Index {
    struct InductionVar {
      int64_t step, count;
    };
    bool isExact() const { return modulus == 0 && ivs.empty(); }
    /// Whether the offsets are all that there is to it.
    bool isKnown() const { return isExact() && fixed.terms.empty(); }

    SmallVector<int64_t, 0> offsets;
    LinearForm fixed;
    SmallVector<InductionVar, 2> ivs;
    int64_t modulus = 0;
  };

  /// A hash of an element's indices, and the one thread that reaches it.
  using Owners = SmallVector<std::pair<size_t, int>, 0>;

  struct Facts {
    /// Each condition around the access, and whether it holds there.
    SmallVector<std::pair<Value, bool>> conditions;
    llvm::BitVector runners;
    SmallVector<Index, 2> indices;
    /// For each list of moduli that the indices were taken by.
    std::map<SmallVector<int64_t>, Owners> owners;
  };

  bool isFixed(Value value);
  static void addUnknown(Index &index, Value term, int64_t factor);
  void addTerm(Index &index, Value term, int64_t factor);
  void add(Index &index, Value value, int64_t factor);
  Index getIndex(Value added, Value subtracted = nullptr);
  void findConditions(Operation *op, Facts &facts);
  Facts &getFacts(const Access &access);
  const Owners &getOwners(Facts &facts, const SmallVector<int64_t> &moduli);
  bool isOneThread(const Facts &a, const Facts &b);
  bool staysBelow(const Access &low, const Access &high);

  Operation *scope;
  const Uniformity &uniformity;
  ThreadValues &values;
  LinearReader reader;
  DenseMap<Value, bool> fixed;
  DenseMap<Operation *, std::unique_ptr<Facts>> facts;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_THREADACCESSES_H
