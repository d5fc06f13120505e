//===- Combiner.h - The reduction in a structured op's body -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_COMBINER_H
#define TILE_LIB_TRANSFORMS_LINALG_COMBINER_H

#include "Linalg/Ranking.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::tile {

/// Those that do not index every output.
SmallVector<int> getReducedLoops(linalg::LinalgOp op);

/// Whether it is arithmetic, or an `scf` op that holds only that.
bool isPureArithmetic(Operation *op);

/// The kind that folds with this operator, on signless elements of that type.
StringRef getKind(Operator op, Type type);

/// A fusion's body, at a point of a structured op's loops.
class FoldSite {
public:
  virtual ~FoldSite() = default;

  /// Computes a value of the op's body that depends on no accumulator.
  virtual Value getTerm(Value inBody) = 0;
  /// What an output held before the loops.
  virtual Value getStart(unsigned output) = 0;
  virtual Value getCounter(int loop) = 0;
  virtual Value getExtent(int loop) = 0;
  /// Whether an index is that loop's counter.
  virtual bool isCounter(Value index, int loop) = 0;
  /// Has a new `tile.fold` run along the reduced loops.
  virtual void place(FoldOp fold) = 0;
};

/// How a body joins each iteration's terms to its accumulators, where that is
/// known to be associative: each by an operator of its own, or by a ranking.
class Combiner {
public:
  struct Part {
    /// Otherwise the ranking selects it.
    std::optional<Operator> op;
    Value term;
    /// The op that joins them. It may negate the term, or multiply two.
    Operation *update = nullptr;
    /// A select that leaves the accumulator as it is in some iterations.
    arith::SelectOp mask;
    /// Its place in `groups`, if it is ranked or a key.
    std::optional<size_t> group;
  };

  /// If the body is anything else, it gives nothing and blames an op.
  static std::optional<Combiner> find(linalg::LinalgOp op, Operation *&cause);

  /// Whether an op of the body depends on no accumulator.
  bool isTerm(Operation *inBody) const;
  const Part &getPart(unsigned output) const { return parts.at(output); }

  /// What the loops leave in an accumulator.
  Value emit(CodeBuilder &b, FoldSite &site, unsigned output);

private:
  friend class FoldEmitter;

  struct Group {
    Ranking ranking;
    SmallVector<unsigned, 2> outputs;
    /// Defined once it is needed.
    ReducerOp reducer = nullptr;
  };

  explicit Combiner(linalg::LinalgOp op) : op(op) {}

  void traceAccumulators(ArrayRef<unsigned> outputs);
  bool isTerm(Value value) const { return !sources.lookup(value); }
  Accumulator getAccumulator(unsigned output);
  bool matchOperator(unsigned output);
  bool matchRanking(ArrayRef<unsigned> outputs, Operation *&cause);

  linalg::LinalgOp op;
  SmallVector<int> reduced;
  /// A bit for each output whose accumulator a value depends on.
  DenseMap<Value, uint64_t> sources;
  DenseMap<unsigned, Part> parts;
  SmallVector<Group, 1> groups;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_COMBINER_H
