//===- RadixSelect.h - A block finds an entry digit by digit ----*- C++ -*-===//
//
// Each step counts the next digit of the entries that match the digits so far,
// and takes the bin in which the running total reaches the target. Totals are
// integers, so the order of the atomics changes nothing.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SELECTION_RADIXSELECT_H
#define TILE_LIB_TRANSFORMS_SELECTION_RADIXSELECT_H

#include "Selection/Entries.h"

namespace mlir::tile {

class RadixSelect {
public:
  struct Options {
    unsigned digitBits;
    /// Whether a total may need more than 32 bits.
    bool isWide = false;
    /// Whether any bound will do that parts the entries as the right one does.
    bool stopsEarly = false;
    /// The first step, in which every entry matches, gets code of its own.
    bool peelsFirstStep = false;
  };

  RadixSelect(CodeBuilder &b, const EntryFormat &format, Options options)
      : b(b), format(format), options(options) {}

  /// Gives the first entry at which the running total reaches the target, which
  /// is made of the whole total. `visit` gets the number of each step, and must
  /// `count` every entry that `matches`.
  State run(function_ref<void(Value step)> visit,
            function_ref<Value(Value total)> getTarget);
  Value matches(const State &entry);
  /// A cheaper test, which holds of the element of each entry that matches.
  Value mayMatch(Value element);
  /// Without an i64 weight, it counts 1.
  void count(const State &entry, Value weight = nullptr);

private:
  struct Bin {
    Value number;
    /// What is left of the target on reaching the bin, and whether that takes
    /// all of it.
    Value rest, isExact;
  };

  void chooseDigit(Value step);
  State getLastMatch();
  Type getTotalType() const;
  Value readBin(Value bin);
  Bin findBin(function_ref<Value(Value total)> getTarget);

  CodeBuilder &b;
  const EntryFormat &format;
  Options options;
  /// Shared memory adds 32 bits at a time, so a wide total has two words.
  Value low, high;
  /// The digits so far, and their bits.
  State prefix, known;
  /// The elements that match lie between these.
  Value best, worst;
  /// The present digit's bits, and where they start, in each word.
  State digit, shifts;
};

/// Entries in shared memory, in no order, with an i64 weight each if wanted.
class EntryPool {
public:
  /// It counts past its capacity, up to `mostAdded`. Its array has `size`
  /// entries at least.
  EntryPool(CodeBuilder &b, const EntryFormat &format, int64_t capacity,
            int64_t mostAdded, bool isWeighted, int64_t size = 0);

  const EntryArray &getEntries() const { return entries; }
  /// For the whole block.
  void setCount(int64_t count);
  Value getCount();
  /// The buffer that holds the count.
  Value getCounter() const { return counter; }
  void forEach(function_ref<void(const State &, Value weight)> body);
  /// Drops the entries that come after `bound`.
  void keepUpTo(const State &bound);
  /// In a parallel loop.
  void add(const State &entry, Value weight = nullptr);

private:
  /// `body` gets the start of each chunk of the first `count` entries.
  void forEachChunk(Value count, function_ref<void(Value)> body);
  /// It gets the place of each entry in the chunk, and its index.
  void forEachIndex(Value start, Value count,
                    function_ref<void(Value, Value)> body);

  CodeBuilder &b;
  const EntryFormat &format;
  int64_t capacity, chunk;
  EntryArray entries;
  Value weights, counter;
};

/// Keeps the first k of a stream of entries. Those that may still be among them
/// collect in a pool, which a radix select thins out when it fills.
class RunningSelection {
public:
  /// `k` is at most `mostKept`, and at most `batch` entries come between two
  /// calls of `settle`.
  RunningSelection(CodeBuilder &b, const EntryFormat &format, Value k,
                   int64_t mostKept, int64_t batch, int64_t size);

  /// The block reads it before a batch.
  State getBound();
  /// In a parallel loop.
  void offer(const State &entry, const State &bound);
  /// Before the first batch. At least k entries will come before `entry`.
  void setBound(const State &entry);
  /// Makes room for the next batch. After the last, it leaves `mostLeft` at
  /// most, which is no less than k.
  void settle(Value isLast, Value mostLeft);
  EntryPool &getPool() { return pool; }

private:
  CodeBuilder &b;
  const EntryFormat &format;
  Value k;
  int64_t spare;
  EntryPool pool;
  EntryArray bound;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SELECTION_RADIXSELECT_H
