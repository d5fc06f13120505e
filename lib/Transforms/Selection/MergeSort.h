//===- MergeSort.h - A block sorts rows in shared memory --------*- C++ -*-===//
//
// Each thread sorts a short run with a network. Runs then merge in pairs, and
// a merge path gives each thread an equal piece of the output. Only as much of
// a run is kept as can end up among the first k.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SELECTION_MERGESORT_H
#define TILE_LIB_TRANSFORMS_SELECTION_MERGESORT_H

#include "Selection/Entries.h"

namespace mlir::tile {

class MergeSort {
public:
  /// For rows of at most `length` entries, of which the first `kept` matter.
  /// `b` is in the launch.
  MergeSort(CodeBuilder &b, const EntryFormat &format, int64_t rows,
            int64_t length, int64_t kept);

  /// The entries that its array needs.
  int64_t getSize() const { return rows * getPitch(); }
  Value getIndex(Value row, Value position) const;
  /// Sorts the first `count` entries of each row.
  void sort(const EntryArray &entries, Value count);
  /// The same for packed entries, of which each row has its own number, and
  /// mostly no more than `few`.
  void sortRagged(const EntryArray &entries, Value counts, int64_t few);
  /// The same for entries as they are, of which no row has more than `few`.
  void sortFew(const EntryArray &entries, Value counts, int64_t few);
  /// Of one row, whose first `count` entries are two sorted runs. The second
  /// starts at `middle`.
  void merge(const EntryArray &entries, Value middle, Value count);

private:
  /// Two neighbouring runs, and where a thread's piece starts in their merger.
  /// All are i32.
  struct Piece {
    Value first, firstEnd, second, secondEnd, start;
  };

  int64_t getPitch() const { return runs * items | 1; }
  Value constant(int64_t number) const;
  State loadOrLast(const EntryArray &entries, Value index, Value end);
  std::pair<Value, Value> locateRow(Value number, int64_t each);
  Value getRowEnd(Value row);
  void
  forEachRagged(int64_t count,
                function_ref<void(Value number, Value row, Value place)> body);
  void rank(const EntryArray &entries, int64_t few);
  void sortRuns(const EntryArray &entries);
  void mergeRuns(const EntryArray &entries, int64_t width);
  void mergePieces(const EntryArray &entries, int64_t pieces, int64_t longest,
                   function_ref<Piece(Value)> locate);
  Value searchPath(const EntryArray &entries, const Piece &piece,
                   int64_t longest);

  CodeBuilder &b;
  const EntryFormat &format;
  int64_t rows;
  /// The entries of a thread's run. It is odd, so that threads use different
  /// banks.
  int64_t items;
  int64_t runs;
  /// Rounded up to whole runs.
  int64_t kept;
  /// Of the sort in progress, which has one of the two.
  Value commonCount, rowCounts;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SELECTION_MERGESORT_H
