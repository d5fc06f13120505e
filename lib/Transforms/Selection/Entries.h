//===- Entries.h - Elements as integers that sort as they do ----*- C++ -*-===//
//
// An entry is an element's key followed by its position, in one or two unsigned
// words. No two of a row are equal, so the outcome of a sort or a selection
// does not depend on the order in which threads meet them.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SELECTION_ENTRIES_H
#define TILE_LIB_TRANSFORMS_SELECTION_ENTRIES_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// The longest row whose length need not have a bound.
constexpr int64_t kLongestUnboundedRow = INT32_MAX;

class EntryFormat {
public:
  /// Some bits of one word.
  struct Field {
    unsigned word, shift, bits;
  };

  /// For rows of at most `length` elements.
  EntryFormat(Type element, bool descending, int64_t length);

  Type getElement() const { return element; }
  bool isDescending() const { return descending; }
  ArrayRef<Type> getWords() const { return words; }
  int64_t getBytes() const;
  /// All bits that matter, the most significant first.
  SmallVector<Field> getDigits(unsigned bits) const;

  State encode(CodeBuilder &b, Value value, Value position) const;
  /// The same in two steps, of which the first takes an instruction or two.
  State pack(CodeBuilder &b, Value value, Value position) const;
  State encodePacked(CodeBuilder &b, const State &packed) const;
  /// A NaN keeps its sign, but not its payload.
  Value decodeValue(CodeBuilder &b, const State &entry) const;
  /// Of any bits at all: a value that `mayReach` finds every earlier entry's
  /// element to reach.
  Value decodeThreshold(CodeBuilder &b, const State &entry) const;
  /// As an i64.
  Value decodePosition(CodeBuilder &b, const State &entry) const;
  /// Every word is `number`. With -1, it comes after every element's entry.
  State getConstant(CodeBuilder &b, int64_t number) const;
  State getUsedBits(CodeBuilder &b) const;
  static Value isBefore(CodeBuilder &b, const State &first,
                        const State &second);

private:
  /// `high` has the key's width, and `low` the tail's.
  State join(CodeBuilder &b, Value high, Value low) const;
  Value makeKey(CodeBuilder &b, Value bits) const;
  Value decodeKey(CodeBuilder &b, const State &entry, bool isExact) const;
  Value read(CodeBuilder &b, const State &entry, Field field) const;

  Type element;
  bool descending;
  /// A float's tail ends in its sign, which the key of a zero or a NaN lacks.
  Field key, tail;
  SmallVector<Type, 2> words;
};

/// A flat array of entries, with a buffer for each word.
class EntryArray {
public:
  static EntryArray inShared(CodeBuilder &b, const EntryFormat &format,
                             int64_t size, const Twine &name);
  /// This goes before the launch.
  static EntryArray inWorkspace(CodeBuilder &b, const EntryFormat &format,
                                Value size, const Twine &name);
  static EntryArray inFragments(CodeBuilder &b, const EntryFormat &format,
                                ArrayRef<int64_t> shape, const Twine &name);

  State load(CodeBuilder &b, ValueRange indices) const;
  void store(CodeBuilder &b, const State &entry, ValueRange indices) const;

private:
  SmallVector<Value, 2> buffers;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SELECTION_ENTRIES_H
