//===- Handoff.h - How blocks hand each other states ------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_HANDOFF_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_HANDOFF_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// Counts the block in at one of a zeroed workspace's counters, and gives the
/// number that came before it. The last of `count` zeroes the counter again.
Value countIn(CodeBuilder &b, Value counters, Value which, Value count,
              Ordering ordering);

/// Runs `merge` in whichever of `count` blocks comes here last. It sees all
/// that the others have written.
void inLastBlock(CodeBuilder &b, Value counters, Value which, Value count,
                 function_ref<void()> merge);

/// Shares a merge among the blocks whose states it takes. A block may wait for
/// the others only if all have started, and otherwise leaves. The last to start
/// always stays.
class Crew {
public:
  /// The two counts share a word.
  static constexpr int64_t kMostBlocks = (1 << 15) - 1;

  /// This goes before the launch.
  Crew(CodeBuilder &b, Value groups, Value count);

  /// At the start of a block.
  void signOn(Value group);
  /// Looks whether all have started. The answer comes while the block writes
  /// its states.
  void callRoll(Value group);
  /// Runs `merge` in each block that stays, with its place among those and
  /// their number. It sees all that the others have written.
  void gather(Value group, function_ref<void(Value, Value)> merge);

private:
  CodeBuilder &b;
  Value count;
  /// For each group, the blocks that have started, arrived, and seen that all
  /// have.
  Value started, arrived, released;
  /// In the first thread.
  Value present;
};

/// Reads a word of a workspace again and again while `isPending` holds of it,
/// and gives the last one.
Value poll(CodeBuilder &b, Value words, Value which,
           function_ref<Value(Value)> isPending,
           Ordering ordering = Ordering::Relaxed);

/// Counts the block in without waiting to hear how many came before.
void signIn(CodeBuilder &b, Value counters, Value which);

/// Waits until `count` blocks have signed in, and zeroes the counter. They must
/// be known to run.
void awaitSignatures(CodeBuilder &b, Value counters, Value which, Value count);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_HANDOFF_H
