//===- LookBack.h - The decoupled look-back ---------------------*- C++ -*-===//
//
// When blocks share a scan, each draws a ticket for its tile, so it only ever
// waits for blocks that are running.
//
// Tiles form windows, and windows larger ones, up to a span. A tile posts its
// total at once, or that of the largest window that it ends. It then merges the
// prefix before its span with the totals that precede it in each window around
// it. A span's last tile posts the next prefix. What is merged with what is
// fixed, so the bits repeat.
//
// For a monotonic reducer each window's totals are merged one after another,
// and the windows are kept apart, to be put before the tile's own prefixes from
// the smallest on. A tile then starts from just what the one before ended in.
// A pairwise scan does the same with one window, so that its tiles follow one
// another as they do in a block that streams the row.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_LOOKBACK_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_LOOKBACK_H

#include "Schedule/Schedule.h"
#include "Schedule/TileStatus.h"

namespace mlir::tile {

/// The windows, the smallest first, for at most so many `turns`. A turn reads
/// `turnBytes` across the groups that run side by side, and a tile posts
/// `postedBytes`.
SmallVector<int64_t> chooseWindows(int64_t turns, double turnBytes,
                                   int64_t postedBytes, bool isPairwise);

class LookBack {
public:
  /// A group is the blocks that share a scan, and each takes a turn.
  struct Grid {
    Value groups, turns;
    /// How many groups lie side by side in memory.
    Value innerGroups;
    /// Of a tile's total.
    SmallVector<int64_t> stateShape;
    bool isReverse;
  };

  struct Scan {
    Operation *op;
    const Reducer &reducer;
    std::string name;
    bool isPairwise;
  };

  /// States that together come before a tile, the nearest first. Only a
  /// monotonic reducer has several.
  using Carries = SmallVector<SmallVector<Value>, 2>;

  /// Moves the caller to a tile, by its group and its number in memory.
  using Select = function_ref<void(Value group, Value number)>;

  /// This goes before the launch, which has a block for each turn of a group.
  LookBack(CodeBuilder &b, const Schedule &schedule, Grid grid,
           ArrayRef<Scan> scans);

  /// Has the block `prefetch` a later block's tile, and then `select` its own.
  void takeTile(Value block, Select prefetch, Select select);
  SmallVector<Value> allocateStates(size_t scan, const Twine &name);
  /// Posts the tile's total. Every scan does so once.
  Carries exchange(size_t scan, ValueRange total);
  /// Fills fragments with results, from the `prefixes` that the tile has on its
  /// own from `offset` on.
  void finish(size_t scan, const Carries &carries, ValueRange prefixes,
              Value offset, ValueRange results);
  /// A span's last tile leaves it zeroed, once all have read it.
  void clearSpan();

private:
  /// A window has a slot for each member. Slot n holds the total of member
  /// n - 1, and slot 0 of the span the prefix before it.
  struct Level {
    int64_t members;
    /// The tiles in a member.
    int64_t unit;
    /// Where the level's slots start among those of a span.
    int64_t firstSlot;
  };

  struct Channel {
    Scan scan;
    TileStatus status;
    Attribute merger;
  };

  void locate(Value ticket, Select select);
  SmallVector<int64_t> getShape(int64_t slots) const;
  void forEachState(int64_t slots, function_ref<void(ValueRange)> body);
  Value getNumber(Value whichSpan, Value slot, ValueRange at);
  Value getMember(const Level &level);
  Value getFirstSlot(const Level &level);
  Value ends(int64_t tiles);
  State prepend(const Channel &channel, const Carries &carries, State state,
                ValueRange at);
  void post(Channel &channel, Value whichSpan, Value slot,
            const Carries &before, ValueRange total);
  void postWindow(size_t scan, size_t number, ValueRange total);
  Carries lookBack(size_t scan, size_t depth);
  SmallVector<Value> mergeInTurn(size_t scan, ValueRange earlier, int64_t first,
                                 const Level &level);
  std::pair<Value, Value> locateEarlier(ArrayRef<Level> used, Value position);

  CodeBuilder &b;
  const Schedule &schedule;
  Grid grid;
  /// The tiles in a span, and its slots.
  int64_t span, spanSlots = 0;
  Value spansEach;
  /// The smallest windows first.
  SmallVector<Level> levels;
  SmallVector<Channel, 1> channels;
  size_t exchanges = 0;
  Value tickets, readers;
  /// Of the running block: its tile among its group's and within its span.
  Value turn, place, ownSpan;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_LOOKBACK_H
