//===- SelectLaunch.cpp - The launches for a selection --------------------===//
//
// Every strategy turns the source into entries, brings the first k of them into
// shared memory in order, and computes the rest of the fusion from there.
//
//===----------------------------------------------------------------------===//

#include "Schedule/SelectLaunch.h"

#include "Fusion/Editing.h"
#include "Schedule/FusedRows.h"
#include "Schedule/Search.h"
#include "Schedule/SelectRules.h"
#include "Selection/MergeSort.h"
#include "Selection/RadixSelect.h"
#include "Selection/Threshold.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// So few entries are sorted sooner by counting than by thinning and merging.
static constexpr int64_t kFewEntries = 256;

namespace {

class SelectLaunch {
public:
  SelectLaunch(CodeBuilder &b, const FusedProblem &problem,
               const Schedule &schedule)
      : b(b), problem(problem), schedule(schedule), rows(b, problem, schedule),
        select(problem.structure.getSelect()),
        format(getEntryFormat(problem, select)),
        row(llvm::countr_zero(problem.row)), batch(schedule.tile[row]),
        mostKept(getMostSelected(problem)),
        length(b.index(problem.dims[row].extent)),
        k(b.index(problem.getSlotDim().extent)),
        groups(rows.countTiles(rows.kept)),
        tiles(rows.countTiles(problem.row)) {}

  void emit() {
    if (Value holds = b.compare(CmpIPredicate::ule, k, length))
      cf::AssertOp::create(b, holds, "k is larger than the length of a row");
    if (schedule.strategy == Strategy::Persistent)
      emitPersistent();
    else if (schedule.strategy == Strategy::MergeSort)
      emitMergeSort();
    else if (schedule.splitDim == kNoDim)
      emitStreamed();
    else
      emitSplit();
  }

private:
  using Sink = function_ref<void(ValueRange at, const State &entry)>;

  /// Unless `reason` is empty, another launch follows for that reason.
  void launch(Value blocks, StringRef reason, function_ref<void(Value)> body) {
    OpBuilder::InsertionGuard guard(b);
    Value block = schedule.enterLaunch(b, problem.op, blocks);
    if (!reason.empty())
      setReason(b.getLaunch(), reason);
    body(block);
  }

  FusedTile enterRows(Value group) {
    FusedTile tile(b, problem, schedule.tile);
    rows.select(tile, rows.kept, group);
    return tile;
  }

  void forEachEntry(FusedTile &tile, Sink sink) {
    tile.forEachElement(select.getSource(),
                        [&](ValueRange at, Value position, ValueRange values) {
                          sink(at, format.encode(b, values.front(), position));
                        });
  }

  /// The number of a point's row within the tile.
  Value getRow(ValueRange at) {
    Value number = b.index(0);
    for (int dim : listDims(rows.kept))
      number = b.add(b.mul(number, schedule.tile[dim]), at[dim]);
    return number;
  }

  /// Computes what waits for the selection, on `count` slots from `origin` on.
  void finish(FusedTile tile, const MergeSort &sort, const EntryArray &entries,
              int64_t most, Value origin, Value count) {
    int slot = llvm::countr_zero(problem.slots);
    tile.enterSlots(most, origin, getAsOpFoldResult(count));
    Value values = tile.provide(select.getValue(), "selected");
    Value positions = tile.provide(select.getPosition(), "positions");
    b.parallel(getShape(values), [&](ValueRange at) {
      State entry =
          selectState(b, b.compare(CmpIPredicate::slt, at[slot], count),
                      entries.load(b, sort.getIndex(getRow(at), at[slot])),
                      format.getConstant(b, 0));
      StoreOp::create(b, format.decodeValue(b, entry), values, at);
      StoreOp::create(b, format.decodePosition(b, entry), positions, at);
    });
    for (FoldLike fold : problem.structure.slotFolds)
      if (!fold.isPrefix())
        tile.reduce(fold);
    tile.store(rows.lastStores);
  }

  void emitPersistent() {
    launch(groups, "", [&](Value block) {
      FusedTile tile = enterRows(block);
      tile.load(select.getSource());
      rows.emit(tile, {});
      MergeSort sort(b, format,
                     ShapedType::getNumElements(schedule.tile) / batch, batch,
                     mostKept);
      auto entries = EntryArray::inShared(b, format, sort.getSize(), "entries");
      if (int64_t count = countGroups(format, batch, mostKept);
          count && batch % count == 0) {
        sort.sortRagged(entries, collectCandidates(tile, sort, entries),
                        2 * count);
      } else {
        forEachEntry(tile, [&](ValueRange at, const State &entry) {
          entries.store(b, entry, sort.getIndex(getRow(at), at[row]));
        });
        sort.sort(entries, length);
      }
      finish(tile, sort, entries, mostKept, b.index(0), k);
    });
  }

  /// Leaves them packed. Gives the buffer that counts them for each row.
  Value collectCandidates(FusedTile &tile, const MergeSort &sort,
                          const EntryArray &entries) {
    Type word = b.getI32Type();
    Value counts = b.allocateShared(
        ShapedType::getNumElements(schedule.tile) / batch, word, "candidates");
    FillOp::create(b, counts, b.integer(word, 0));
    Value thresholds =
        findThresholds(b, format, tile.compute(select.getSource(), problem.all),
                       row, length, mostKept);
    tile.forEachElement(select.getSource(), [&](ValueRange at, Value position,
                                                ValueRange values) {
      SmallVector<Value> own = at;
      own[row] = b.index(0);
      b.when(mayReach(b, format, values.front(), b.read(thresholds, own)), [&] {
        Value place = AtomicOp::create(b, word, "add", b.integer(word, 1),
                                       counts, getRow(at));
        // The clamp spares the store a check of its bounds.
        place = arith::MinUIOp::create(b, place, b.integer(word, batch - 1));
        entries.store(
            b, format.pack(b, values.front(), position),
            sort.getIndex(getRow(at), b.resize(place, b.getIndexType())));
      });
    });
    return counts;
  }

  /// Where blocks share a row, each stores what its own tiles give.
  void storeInTile(FusedTile &tile, Value number) {
    SmallVector<StoreOp> wide, narrow;
    for (StoreOp store : rows.stores)
      (problem.getDomain(store) & problem.row ? wide : narrow).push_back(store);
    tile.store(wide);
    if (!narrow.empty())
      b.when(b.isZero(number), [&] { FusedTile(tile).store(narrow); });
  }

  /// `visit` gets the number of each batch from `first` up to `end`, and the
  /// bound to offer its entries under. The pool ends with `left` at most.
  void offerBatches(RunningSelection &selection, Value first, Value end,
                    Value left,
                    function_ref<void(Value, const State &)> visit) {
    b.loop(b.sub(end, first), 1, "step", [&](Value step) {
      Value number = b.add(first, step);
      visit(number, selection.getBound());
      selection.settle(b.test(CmpIPredicate::eq, b.add(number, 1), end), left);
    });
  }

  /// Keeps most of a first tile out of the pool.
  void boundByTile(FusedTile tile, RunningSelection &selection, Value number) {
    if (int64_t count = countGroups(format, batch, mostKept);
        count == 0 || batch % count != 0)
      return;
    rows.select(tile, problem.row, number);
    Value thresholds =
        findThresholds(b, format, tile.compute(select.getSource(), problem.all),
                       row, b.index(tile.getExtent(row)), mostKept);
    Value threshold =
        b.read(thresholds, SmallVector<Value>(problem.getRank(), b.index(0)));
    selection.setBound(makeBound(b, format, threshold, getLongestRow(problem)));
  }

  void offerTiles(FusedTile &tile, RunningSelection &selection, Value first,
                  Value end, Value left) {
    Value source = select.getSource();
    tile.hoist(source, problem.row);
    boundByTile(tile, selection, first);
    offerBatches(
        selection, first, end, left, [&](Value number, const State &bound) {
          FusedTile current = tile;
          rows.select(current, problem.row, number);
          rows.prefetchAhead(tile, current.getOrigin(row), source);
          Value threshold = format.decodeThreshold(b, bound);
          current.forEachElement(
              source, [&](ValueRange, Value position, ValueRange values) {
                b.when(mayReach(b, format, values.front(), threshold), [&] {
                  selection.offer(format.encode(b, values.front(), position),
                                  bound);
                });
              });
          if (schedule.splitDim != kNoDim)
            storeInTile(current, number);
        });
  }

  /// `offer` gets how many entries it may leave.
  void selectAndFinish(FusedTile &tile,
                       function_ref<void(RunningSelection &, Value)> offer) {
    bool isFew = mostKept <= kFewEntries;
    MergeSort sort(b, format, 1, isFew ? kFewEntries : mostKept, mostKept);
    RunningSelection selection(b, format, k, mostKept, batch, sort.getSize());
    offer(selection, isFew ? b.index(kFewEntries) : k);
    EntryPool &pool = selection.getPool();
    const EntryArray &entries = pool.getEntries();
    if (isFew)
      sort.sortFew(entries, pool.getCounter(), kFewEntries);
    else
      sort.sort(entries, k);
    finish(tile, sort, entries, mostKept, b.index(0), k);
  }

  void emitStreamed() {
    launch(groups, "", [&](Value block) {
      FusedTile tile = enterRows(block);
      rows.emit(tile, {});
      selectAndFinish(tile, [&](RunningSelection &selection, Value left) {
        offerTiles(tile, selection, b.index(0), tiles, left);
      });
    });
  }

  /// Even a row of no elements has one, for what is stored once a row.
  Value countSomeTiles() { return b.max(tiles, b.index(1)); }

  void emitSplit() {
    Value some = countSomeTiles();
    Value parts = b.min(b.min(schedule.countParts(b, groups, some), some),
                        b.index(schedule.bundle));
    Value each = b.mul(parts, k);
    auto best =
        EntryArray::inWorkspace(b, format, b.mul(groups, each), "candidates");
    launch(b.mul(groups, parts),
           "its rows are few and long, so each block selects from a part first",
           [&](Value block) { selectFromPart(best, block, parts, some); });
    launch(groups, "", [&](Value block) {
      FusedTile tile = enterRows(block);
      selectAndFinish(tile, [&](RunningSelection &selection, Value left) {
        auto offer = [&](Value number, const State &bound) {
          b.spread(batch, [&](Value step) {
            Value index = b.add(b.mul(number, batch), step);
            State entry = best.load(b, b.add(b.mul(block, each), index));
            b.when(b.test(CmpIPredicate::slt, index, each),
                   [&] { selection.offer(entry, bound); });
          });
        };
        offerBatches(selection, b.index(0), b.divideCeil(each, b.index(batch)),
                     left, offer);
      });
    });
  }

  void selectFromPart(const EntryArray &best, Value block, Value parts,
                      Value count) {
    Value part = b.wrap(block, parts);
    FusedTile tile = enterRows(b.divide(block, parts));
    RunningSelection selection(b, format, k, mostKept, batch, /*size=*/0);
    offerTiles(tile, selection, b.divide(b.mul(part, count), parts),
               b.divide(b.mul(b.add(part, 1), count), parts), k);
    EntryPool &pool = selection.getPool();
    Value found = pool.getCount();
    forEachBelow(k, mostKept, [&](Value index) {
      best.store(b,
                 selectState(b, b.test(CmpIPredicate::slt, index, found),
                             pool.getEntries().load(b, index),
                             format.getConstant(b, -1)),
                 b.add(b.mul(block, k), index));
    });
  }

  void forEachBelow(Value count, int64_t most, function_ref<void(Value)> body) {
    b.parallel({getAsOpFoldResult(b.min(count, b.index(most)))},
               [&](ValueRange at) { body(at.front()); });
  }

  /// A run starts in its row where its elements did, and holds k at most. The
  /// workspace has two halves, which the merges read and write by turns.
  void emitMergeSort() {
    constexpr StringLiteral kReason =
        "no block holds a row, so its sorted tiles are merged in pairs";
    int64_t longest = getLongestRow(problem);
    Value half = b.mul(groups, length);
    auto runs = EntryArray::inWorkspace(
        b, format, b.mul(half, longest > 2 * batch ? 2 : 1), "runs");
    Value some = countSomeTiles();
    launch(b.mul(groups, some), kReason, [&](Value block) {
      sortTile(runs, b.divide(block, some), b.wrap(block, some));
    });

    Value lastWidth = b.index(batch), lastBase = b.index(0);
    Value from = lastBase, to = half;
    for (int64_t width = batch; 2 * width < longest; width *= 2) {
      Value isNeeded = b.test(CmpIPredicate::slt, b.index(2 * width), length);
      Value pairs = b.divideCeil(length, b.index(2 * width));
      Value each = b.divideCeil(b.min(k, b.index(2 * width)), b.index(batch));
      Value blocks = b.mul(b.mul(groups, pairs), each);
      launch(b.select(isNeeded, blocks, b.index(0)), kReason, [&](Value block) {
        Value pair = b.divide(block, each);
        Value rowStart = b.mul(b.divide(pair, pairs), length);
        Value first = b.mul(b.wrap(pair, pairs), 2 * width);
        Value start = b.mul(b.wrap(block, each), batch);
        Merged merged = mergeTile(runs, b.add(from, rowStart), first,
                                  b.index(width), start);
        Value dest = b.add(b.add(b.add(to, rowStart), first), start);
        forEachBelow(merged.count, batch, [&](Value index) {
          runs.store(b, merged.entries.load(b, index), b.add(dest, index));
        });
      });
      lastWidth = b.select(isNeeded, b.index(2 * width), lastWidth);
      lastBase = b.select(isNeeded, to, lastBase);
      std::swap(from, to);
    }

    Value each = b.divideCeil(k, b.index(batch));
    launch(b.mul(groups, each), "", [&](Value block) {
      Value group = b.divide(block, each);
      Value start = b.mul(b.wrap(block, each), batch);
      Merged merged = mergeTile(runs, b.add(lastBase, b.mul(group, length)),
                                b.index(0), lastWidth, start);
      finish(enterRows(group), merged.sort, merged.entries, batch, start,
             b.min(b.sub(k, start), b.index(batch)));
    });
  }

  void sortTile(const EntryArray &runs, Value group, Value number) {
    FusedTile tile = enterRows(group);
    rows.select(tile, problem.row, number);
    MergeSort sort(b, format, 1, batch, mostKept);
    auto entries = EntryArray::inShared(b, format, sort.getSize(), "entries");
    forEachEntry(tile, [&](ValueRange at, const State &entry) {
      entries.store(b, entry, at[row]);
    });
    storeInTile(tile, number);
    Value count = b.index(tile.getExtent(row));
    sort.sort(entries, count);
    Value dest = b.add(b.mul(group, length), tile.getOrigin(row));
    forEachBelow(b.min(count, k), batch, [&](Value index) {
      runs.store(b, entries.load(b, index), b.add(dest, index));
    });
  }

  struct Merged {
    MergeSort sort;
    EntryArray entries;
    Value count;
  };

  /// One tile, from `start` on, of the merger of two runs. Their row lies at
  /// `base`, and the first of them at `first` in that.
  Merged mergeTile(const EntryArray &runs, Value base, Value first, Value width,
                   Value start) {
    Value zero = b.index(0);
    auto measure = [&](Value begin) {
      return b.max(b.min(b.min(b.sub(length, begin), width), k), zero);
    };
    Value second = b.add(first, width);
    Value firstCount = measure(first), secondCount = measure(second);
    Value total = b.min(b.add(firstCount, secondCount), k);
    first = b.add(base, first);
    second = b.add(base, second);

    EdgePair edges = {b.min(start, total), b.min(b.add(start, batch), total)};
    EdgePair least, most;
    for (size_t edge : {0, 1}) {
      least[edge] = b.max(b.sub(edges[edge], secondCount), zero);
      most[edge] = b.min(edges[edge], firstCount);
    }
    EdgePair taken =
        findPartitionPoints(b, least, most, edges, [&](Value edge, Value at) {
          State ours = runs.load(b, b.add(first, at));
          return EntryFormat::isBefore(
              b, ours, runs.load(b, b.add(second, b.add(b.sub(edge, at), -1))));
        });

    MergeSort sort(b, format, 1, batch, batch);
    auto entries = EntryArray::inShared(b, format, sort.getSize(), "entries");
    Value middle = b.sub(taken[1], taken[0]), count = b.sub(edges[1], edges[0]);
    Value left = b.add(first, taken[0]);
    Value right = b.sub(b.add(second, b.sub(edges[0], taken[0])), middle);
    forEachBelow(count, batch, [&](Value index) {
      Value run =
          b.select(b.test(CmpIPredicate::slt, index, middle), left, right);
      entries.store(b, runs.load(b, b.add(run, index)), index);
    });
    sort.merge(entries, middle, count);
    return {sort, entries, count};
  }

  CodeBuilder &b;
  const FusedProblem &problem;
  const Schedule &schedule;
  FusedRows rows;
  SelectionOp select;
  EntryFormat format;
  int row;
  /// The length of a tile, and a bound on k.
  int64_t batch, mostKept;
  Value length, k, groups, tiles;
};

} // namespace

void tile::emitSelectLaunches(CodeBuilder &b, const FusedProblem &problem,
                              const Schedule &schedule) {
  SelectLaunch(b, problem, schedule).emit();
}
