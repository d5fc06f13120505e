//===- MergeSort.cpp - A block sorts rows in shared memory ----------------===//

#include "Selection/MergeSort.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static constexpr int64_t kFewestItems = 5;
/// Longer runs than these repay no network, for entries of two words or when
/// little is kept.
static constexpr int64_t kUsualItems = 9;
static constexpr int64_t kMostItems = 17;
/// Up to so many entries, comparing each with all others is quicker than
/// merging.
static constexpr int64_t kMostRanked = 64;

MergeSort::MergeSort(CodeBuilder &b, const EntryFormat &format, int64_t rows,
                     int64_t length, int64_t wanted)
    : b(b), format(format), rows(rows) {
  length = std::max<int64_t>(length, 1);
  int64_t most = format.getWords().size() > 1
                     ? kUsualItems
                     : std::clamp(wanted, kUsualItems, kMostItems);
  int64_t each =
      llvm::divideCeilSigned(rows * length, b.getLaunch().getSpanThreads());
  items = std::min(std::clamp(each, kFewestItems, most), length) | 1;
  runs = llvm::divideCeilSigned(length, items);
  kept = std::clamp<int64_t>(llvm::divideCeilSigned(wanted, items), 1, runs) *
         items;
}

Value MergeSort::constant(int64_t number) const {
  return b.integer(b.getI32Type(), number);
}

Value MergeSort::getIndex(Value row, Value position) const {
  return b.add(b.mul(row, getPitch()), position);
}

State MergeSort::loadOrLast(const EntryArray &entries, Value index, Value end) {
  // The clamp spares the load a check of its bounds.
  Value inside = arith::MinUIOp::create(b, index, constant(getSize() - 1));
  return selectState(b, b.test(CmpIPredicate::slt, index, end),
                     entries.load(b, b.resize(inside, b.getIndexType())),
                     format.getConstant(b, -1));
}

/// The comparators of Batcher's merge exchange, which takes any count.
static SmallVector<std::pair<int64_t, int64_t>> getNetwork(int64_t count) {
  SmallVector<std::pair<int64_t, int64_t>> pairs;
  auto half = static_cast<int64_t>(llvm::PowerOf2Ceil(count)) / 2;
  for (int64_t bit = half; bit > 0; bit /= 2) {
    auto addRound = [&](int64_t distance, int64_t side) {
      for (int64_t at = 0; at + distance < count; ++at)
        if ((at & bit) == side)
          pairs.emplace_back(at, at + distance);
    };
    addRound(bit, 0);
    for (int64_t reach = half; reach > bit; reach /= 2)
      addRound(reach - bit, bit);
  }
  return pairs;
}

/// Gives the row that an iteration works on, and its number among the `each` of
/// that row. Ragged rows have work for their first few, which are neighbours.
std::pair<Value, Value> MergeSort::locateRow(Value number, int64_t each) {
  Value divisor = b.index(rowCounts ? rows : each);
  Value quotient = b.divide(number, divisor), rest = b.wrap(number, divisor);
  return rowCounts ? std::pair(rest, quotient) : std::pair(quotient, rest);
}

Value MergeSort::getRowEnd(Value row) {
  Type word = b.getI32Type();
  return b.add(b.resize(b.mul(row, getPitch()), word),
               rowCounts ? b.read(rowCounts, row)
                         : b.resize(commonCount, word));
}

void MergeSort::sortRuns(const EntryArray &entries) {
  b.spread(rows * runs, [&](Value number) {
    auto [row, place] = locateRow(number, runs);
    Value start = getIndex(row, b.mul(place, items)), end = getRowEnd(row);
    auto getPlace = [&](int64_t item) {
      return b.resize(b.add(start, item), b.getI32Type());
    };
    b.when(b.test(CmpIPredicate::slt, getPlace(0), end), [&] {
      SmallVector<State> run;
      for (int64_t item : llvm::seq(items))
        run.push_back(selectState(
            b, b.test(CmpIPredicate::slt, getPlace(item), end),
            entries.load(b, b.add(start, item)), format.getConstant(b, -1)));
      for (auto [low, high] : getNetwork(items)) {
        State first = run[low], second = run[high];
        Value swaps = EntryFormat::isBefore(b, second, first);
        run[low] = selectState(b, swaps, second, first);
        run[high] = selectState(b, swaps, first, second);
      }
      for (int64_t item : llvm::seq(items))
        entries.store(b, run[item], b.add(start, item));
    });
  });
}

/// Gives how many of the entries before the piece come from the first run.
Value MergeSort::searchPath(const EntryArray &entries, const Piece &piece,
                            int64_t longest) {
  Value one = constant(1);
  State range = {b.max(b.sub(piece.start, b.sub(piece.secondEnd, piece.second)),
                       constant(0)),
                 b.min(piece.start, b.sub(piece.firstEnd, piece.first))};
  auto halve = [&](Value, const State &bounds) -> State {
    Value low = bounds.front(), high = bounds.back();
    Value middle = arith::ShRUIOp::create(b, b.add(low, high), one);
    Value mirror = b.sub(b.sub(piece.start, one), middle);
    Value isOpen = b.test(CmpIPredicate::slt, low, high);
    Value isTaken = EntryFormat::isBefore(
        b, loadOrLast(entries, b.add(piece.first, middle), piece.firstEnd),
        loadOrLast(entries, b.add(piece.second, mirror), piece.secondEnd));
    return selectState(
        b, isOpen,
        selectState(b, isTaken, {b.add(middle, one), high}, {low, middle}),
        bounds);
  };
  return b.unroll(llvm::bit_width<uint64_t>(longest), "probe", range, halve)
      .front();
}

/// No piece takes more than `longest` entries of the first run before it.
void MergeSort::mergePieces(const EntryArray &entries, int64_t pieces,
                            int64_t longest,
                            function_ref<Piece(Value)> locate) {
  auto forEachPiece = [&](function_ref<void(Value, const Piece &)> body) {
    b.spread(pieces, [&](Value number) {
      Piece piece = locate(number);
      Value total = b.add(b.sub(piece.firstEnd, piece.first),
                          b.sub(piece.secondEnd, piece.second));
      b.when(b.test(CmpIPredicate::slt, piece.start, total),
             [&] { body(number, piece); });
    });
  };

  auto merged = EntryArray::inFragments(b, format, {pieces, items}, "merged");
  size_t words = format.getWords().size();
  forEachPiece([&](Value number, const Piece &piece) {
    Value taken = longest ? searchPath(entries, piece, longest) : piece.start;
    Value left = b.add(piece.first, taken);
    Value right = b.add(piece.second, b.sub(piece.start, taken));
    State heads = {left, right};
    heads.append(loadOrLast(entries, left, piece.firstEnd));
    heads.append(loadOrLast(entries, right, piece.secondEnd));
    b.unroll(items, "item", heads, [&](Value item, const State &state) {
      State ours(ArrayRef(state).slice(2, words));
      State theirs(ArrayRef(state).take_back(words));
      Value isTheirs = EntryFormat::isBefore(b, theirs, ours);
      merged.store(b, selectState(b, isTheirs, theirs, ours), {number, item});
      Value index = b.add(b.select(isTheirs, state[1], state[0]), constant(1));
      State loaded = loadOrLast(
          entries, index, b.select(isTheirs, piece.secondEnd, piece.firstEnd));
      State next =
          selectState(b, isTheirs, {state[0], index}, {index, state[1]});
      next.append(selectState(b, isTheirs, ours, loaded));
      next.append(selectState(b, isTheirs, loaded, theirs));
      return next;
    });
  });
  forEachPiece([&](Value number, const Piece &piece) {
    Value start =
        b.resize(arith::MinUIOp::create(b, b.add(piece.first, piece.start),
                                        constant(getSize() - items)),
                 b.getIndexType());
    b.unroll(items, "item", [&](Value item) {
      entries.store(b, merged.load(b, {number, item}), b.add(start, item));
    });
  });
}

void MergeSort::mergeRuns(const EntryArray &entries, int64_t width) {
  // A last run without a partner is in order already.
  int64_t pairs = llvm::divideCeilSigned(runs * items - width, 2 * width);
  int64_t each = std::min(2 * width, kept) / items;
  int64_t length = std::min(width, kept);
  auto locate = [&](Value number) -> Piece {
    auto [row, place] = locateRow(number, pairs * each);
    Type word = b.getI32Type();
    Value pair = b.divide(place, b.index(each)), end = getRowEnd(row);
    Value first = b.resize(getIndex(row, b.mul(pair, 2 * width)), word);
    Value second = b.add(first, constant(width));
    auto getEnd = [&](Value start) {
      return b.max(b.min(b.add(start, constant(length)), end), start);
    };
    return {first, getEnd(first), second, getEnd(second),
            b.resize(b.mul(b.wrap(place, b.index(each)), items), word)};
  };
  mergePieces(entries, rows * pairs * each, each > 1 ? length : 0, locate);
}

void MergeSort::sort(const EntryArray &entries, Value count) {
  commonCount = count;
  sortRuns(entries);
  for (int64_t width = items; width < runs * items; width *= 2)
    b.when(b.compare(CmpIPredicate::sgt, count, b.index(width)),
           [&] { mergeRuns(entries, width); });
}

void MergeSort::sortRagged(const EntryArray &entries, Value counts,
                           int64_t few) {
  rowCounts = counts;
  Value most = b.allocateFragment(1, b.getI32Type(), "longest");
  ReduceOp::create(b, b.getStringAttr("max"), counts, most,
                   b.getDenseI64ArrayAttr(0));
  Value longest = b.resize(b.read(most, b.index(0)), b.getIndexType());
  auto encode = [&](int64_t count) {
    forEachRagged(count, [&](Value, Value row, Value place) {
      Value index = getIndex(row, place);
      entries.store(b, format.encodePacked(b, entries.load(b, index)), index);
    });
  };
  few = std::min({few, kMostRanked, getPitch()});
  b.when(
      b.test(CmpIPredicate::sle, longest, b.index(few)),
      [&] {
        encode(few);
        rank(entries, few);
      },
      [&] {
        encode(getPitch());
        sort(entries, longest);
      });
}

void MergeSort::sortFew(const EntryArray &entries, Value counts, int64_t few) {
  rowCounts = counts;
  rank(entries, few);
}

/// Visits the entries that rows have among their first `count`.
void MergeSort::forEachRagged(int64_t count,
                              function_ref<void(Value, Value, Value)> body) {
  b.spread(rows * count, [&](Value number) {
    auto [row, place] = locateRow(number, count);
    b.when(b.test(CmpIPredicate::slt, b.resize(place, b.getI32Type()),
                  b.read(rowCounts, row)),
           [&, row = row, place = place] { body(number, row, place); });
  });
}

/// A thread counts the entries that come before its own, and moves it there.
void MergeSort::rank(const EntryArray &entries, int64_t few) {
  Type word = b.getI32Type();
  auto held = EntryArray::inFragments(b, format, rows * few, "ranked");
  Value ranks = b.allocateFragment(rows * few, word, "ranks");
  forEachRagged(few, [&](Value number, Value row, Value place) {
    State own = entries.load(b, getIndex(row, place));
    Value count = b.read(rowCounts, row);
    State found = b.repeat(
        {constant(0), constant(0)},
        [&](const State &so) {
          return b.test(CmpIPredicate::slt, so[0], count);
        },
        [&](const State &so) -> State {
          // The clamp spares the load a check of its bounds.
          Value next = arith::MinUIOp::create(b, so[0], constant(few - 1));
          State other =
              entries.load(b, getIndex(row, b.resize(next, b.getIndexType())));
          return {b.add(so[0], constant(1)),
                  b.add(so[1],
                        b.resize(EntryFormat::isBefore(b, other, own), word))};
        });
    held.store(b, own, number);
    StoreOp::create(b, found[1], ranks, number);
  });
  forEachRagged(few, [&](Value number, Value row, Value) {
    Value place =
        arith::MinUIOp::create(b, b.read(ranks, number), constant(few - 1));
    entries.store(b, held.load(b, number),
                  getIndex(row, b.resize(place, b.getIndexType())));
  });
}

void MergeSort::merge(const EntryArray &entries, Value middle, Value count) {
  Type word = b.getI32Type();
  middle = b.resize(middle, word);
  count = b.resize(count, word);
  mergePieces(entries, runs, getPitch(), [&](Value number) -> Piece {
    return {constant(0), middle, middle, count,
            b.resize(b.mul(number, items), word)};
  });
}
