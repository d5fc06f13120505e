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

/// Reads a word of a workspace again and again while `isPending` holds of it,
/// and gives the last one.
Value poll(CodeBuilder &b, Value words, Value which,
           function_ref<Value(Value)> isPending);

/// Counts the block in without waiting to hear how many came before.
void signIn(CodeBuilder &b, Value counters, Value which);

/// Waits until `count` blocks have signed in, and zeroes the counter. They must
/// be known to run.
void awaitSignatures(CodeBuilder &b, Value counters, Value which, Value count);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_HANDOFF_H
