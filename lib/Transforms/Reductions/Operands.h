//===- Operands.h - The registers that a reduction works on -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REDUCTIONS_OPERANDS_H
#define TILE_LIB_TRANSFORMS_REDUCTIONS_OPERANDS_H

#include "Reductions/Partials.h"

namespace mlir::tile {

/// The elements of the sources that the first stages fold into one slot.
class SourceChunk : public Chunk {
public:
  SourceChunk(CodeBuilder &b, const Partials &partials,
              const Reduction::Input &input, Value slot, bool reverse = false);

  State fold(const State &initial, Step step, Merge merge) const override;
  State addUp(const State &zeros, Step step) const override;
  Value pick(Operator op, Value identity,
             function_ref<Value(const Element &)> term) const override;
  Value pickPacked(Operator op, bool magnitudes) const override;
  Value getFirst(function_ref<Value(const Element &)> term,
                 Value otherwise) const override;
  Value countReal() const override;
  Value findFirst(function_ref<Value(const Element &)> matches,
                  Value otherwise) const override;

  /// It has no padding along this dimension.
  void assumeWhole(int dim) { wholeDim = dim; }

  void forEachRegister(function_ref<void(Value)> body) const;
  /// Folds the thread's own elements in order, and tells each step the
  /// register.
  State foldWithRegisters(
      const State &initial,
      function_ref<State(const State &, const Element &, Value)> step) const;

private:
  State foldOwn(const State &initial, Step step) const;
  State foldRuns(const State &initial, Step step, Merge merge,
                 bool isSymmetric) const;
  Value pickAcrossLanes(Operator op, Value value) const;
  Value sumDigits(Value turn,
                  function_ref<int64_t(const PlacedDigit &)> weigh) const;
  Value getRegister(Value turn) const;
  Value getCoordinate(Value turn, int dim) const;
  Value getPosition(Value turn) const;
  bool isMasked(int dim) const;
  Value isBelowExtent(Value turn, int dim) const;
  Element getElement(Value turn, Value reg) const;

  CodeBuilder &b;
  const Reduction &reduction;
  const ReductionPlan &plan;
  const Reduction::Input &input;
  Value slot;
  bool reverse;
  Layout layout;
  SmallVector<OpFoldResult> extents;
  /// The plan's, less what is padding in every thread.
  SmallVector<PlacedDigit> chunkDigits;
  int64_t count = 1;
  int wholeDim = kNoDim;
  /// The bits of a lane's number in which those that share the chunk differ.
  unsigned lanes = 0;
};

/// Folds every chunk of an input, and passes each state with its slot to `use`.
void foldChunks(CodeBuilder &b, const Partials &partials,
                const Reduction::Input &input, bool reverse,
                function_ref<void(Value slot, const State &)> use);

/// Reads one register of each fragment as a part of a state.
State loadState(CodeBuilder &b, const Reducer &reducer, ValueRange fragments,
                Value reg);
/// Writes each value to one register of its fragment.
void storeValues(CodeBuilder &b, ValueRange values, ValueRange fragments,
                 Value reg);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REDUCTIONS_OPERANDS_H
