//===- Partials.h - States in private and shared buffers --------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REDUCTIONS_PARTIALS_H
#define TILE_LIB_TRANSFORMS_REDUCTIONS_PARTIALS_H

#include "CodeBuilder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tile/Analysis/PartialsPlan.h"

namespace mlir::tile {

/// Numbered states, with a flat buffer for each part.
class StateBuffer {
public:
  StateBuffer() = default;
  StateBuffer(ValueRange buffers, ArrayRef<Type> types)
      : buffers(buffers), types(types) {}
  /// In registers.
  static StateBuffer allocate(CodeBuilder &b, int64_t count,
                              ArrayRef<Type> types, const Twine &name);

  State load(CodeBuilder &b, Value slot) const;
  void store(CodeBuilder &b, Value slot, const State &state) const;
  /// The values that `store` would write, in the types of the buffers.
  State encode(CodeBuilder &b, const State &state) const;

  /// The same buffers, numbered from `first`.
  StateBuffer from(int64_t first) const;
  StateBuffer getPart(unsigned part) const;

private:
  SmallVector<Value, 4> buffers;
  SmallVector<Type, 4> types;
  int64_t offset = 0;
};

/// A reduction's partials, and how it moves them between threads.
class Partials {
public:
  /// Emits the set-up of a reduction whose shared partials alternate.
  explicit Partials(const PartialsPlan &info);

  const Reduction &getReduction() const { return info->reduction; }
  const ReductionPlan &getPlan() const { return info->plan; }
  const Reducer &getReducer() const { return *info->reduction.reducer; }

  /// The states that the stages work on.
  const StateBuffer &getStates() const { return own; }
  StateBuffer getCarried() const { return own.from(getPlan().carriedOffset); }

  /// Writes the states that a warp or block stage starts from to shared memory.
  void publish(CodeBuilder &b, const ReductionStage &stage) const;
  /// Goes between that and `read`, outside any step.
  void awaitPeers(CodeBuilder &b, const ReductionStage &stage) const;
  /// Reads the one that the stage's warp or block number `warp` published.
  State read(CodeBuilder &b, const ReductionStage &stage, Value slot,
             Value warp) const;
  /// Ends a run: the next takes the other half of the shared partials.
  void finishRun(CodeBuilder &b) const;

private:
  // In Peers.cpp.
  void allocateMBarriers();
  void sendToPeers(CodeBuilder &b, const ReductionStage &stage) const;

  Value getSharedSlot(CodeBuilder &b, const ReductionStage &stage, Value slot,
                      Value warp) const;

  const PartialsPlan *info;
  StateBuffer own, shared;
  /// One private word: 0 or 1, for the half in use.
  Value half;
  /// For each block stage of an exchange that runs once, by scratch offset.
  llvm::SmallDenseMap<int64_t, Value, 2> mbarriers;
};

/// Gives the state of the lane whose number differs from ours by the bits of
/// `source` or, in the mode `IDX`, is `source`.
State shuffle(CodeBuilder &b, const State &state, Value source,
              gpu::ShuffleMode mode = gpu::ShuffleMode::XOR);

/// Calls `round` with each bit of the lanes in `place`, the least significant
/// first, as an i32 mask.
void forEachLaneBit(CodeBuilder &b, const Fields &place,
                    function_ref<void(Value mask)> round);
/// The same, but each round passes a state to the next.
State foldLaneBits(CodeBuilder &b, const Fields &place, State state,
                   function_ref<State(Value mask, const State &)> round);
/// As an i32.
Value getLane(CodeBuilder &b);
Value hasLaneBit(CodeBuilder &b, Value mask);

/// Combines two lanes' states so that both get the same bits.
State combinePair(CodeBuilder &b, const Reducer &reducer, const State &mine,
                  const State &theirs, Value isLater);

/// Merges neighbours in pairs, those in pairs, and so on.
State mergeInPairs(ArrayRef<State> states, Chunk::Merge merge);

/// The slot that a later register stage reads as the `turn`-th for `slot`.
Value getMergedSlot(CodeBuilder &b, const ReductionPlan &plan,
                    const ReductionStage &stage, Value slot, Value turn);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REDUCTIONS_PARTIALS_H
