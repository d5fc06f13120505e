//===- Scan.cpp - The launch for a whole-tensor scan ----------------------===//
//
// When blocks share a scan, each draws a ticket for its tile, so it only ever
// waits for blocks that are running. The tile rests in shared memory meanwhile.
//
// Tiles form windows, and windows larger ones, up to a span. A tile posts its
// total at once, or that of the largest window that it ends. It then merges the
// prefix before its span with the totals that precede it in each window around
// it. A span's last tile posts the next prefix. What is merged with what is
// fixed, so the bits repeat.
//
//===----------------------------------------------------------------------===//

#include "ContiguousRange.h"
#include "Schedule/Blocks.h"
#include "Schedule/Prefetch.h"
#include "Schedule/TileStatus.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

namespace {

/// A window has a slot for each member. Slot n holds the total of member n - 1,
/// and slot 0 of the span the prefix before it.
struct WindowLevel {
  int64_t members;
  /// The tiles in a member.
  int64_t unit;
  /// Where the level's slots start among those of a span.
  int64_t firstSlot;
};

class LookBack {
public:
  explicit LookBack(Blocks &blocks)
      : blocks(blocks), b(blocks.b), problem(blocks.problem),
        reducer(*problem.reduction.reducer), dim(blocks.schedule.splitDim),
        length(blocks.schedule.tile[dim]),
        span(ShapedType::getNumElements(blocks.schedule.windows)),
        turns(b.divideCeil(b.index(blocks.getExtent(dim)), b.index(length))),
        spansEach(b.divideCeil(turns, b.index(span))) {
    int64_t unit = 1;
    for (int64_t members : blocks.schedule.windows) {
      levels.push_back({members, unit, spanSlots});
      spanSlots += span / unit;
      unit *= members;
    }
  }

  void emit() {
    Value spans = b.mul(blocks.groups, spansEach);
    status.emplace(b, reducer.getTraits().stateTypes,
                   b.mul(spans, ShapedType::getNumElements(
                                    blocks.getTileShape(spanSlots))));
    Value tickets =
        b.allocateWorkspace(b.index(1), b.getI32Type(), true, "tickets");
    Value readers =
        span > 1 ? b.allocateWorkspace(spans, b.getI32Type(), true, "readers")
                 : nullptr;
    Value block = blocks.launch(turns);
    Value count = b.mul(blocks.groups, turns);
    Value ahead = b.add(block, blocks.schedule.lookahead);
    if (blocks.schedule.lookahead > 0)
      b.when(b.compare(CmpIPredicate::slt, ahead, count),
             [&] { prefetch(ahead); });
    takeTile(blocks.countIn(tickets, b.index(0), count, Ordering::Relaxed));

    SmallVector<Value> tiles = loadTiles();
    SmallVector<Value> total = computeTotal(tiles);
    for (size_t level : llvm::seq(levels.size()))
      postWindow(level, total);
    SmallVector<Value> carry = lookBack(levels.size());
    b.when(ends(span), [&] {
      post(b.add(ownSpan, 1), b.index(levels.back().firstSlot), carry, total);
    });
    if (readers)
      signIn(b, readers, ownSpan);
    writeResults(tiles, carry);
    clearSpan(readers);
  }

private:
  /// Tickets go through the tiles as they lie in memory, which DRAM likes best.
  void takeTile(Value ticket) {
    Value inner = blocks.countGroupsAfter(dim);
    Value row = b.divide(ticket, inner);
    Value group = b.wrap(ticket, inner);
    turn = row;
    if (dim > 0) {
      group = b.add(b.mul(b.divide(row, turns), inner), group);
      turn = b.wrap(row, turns);
    }
    b.name(turn, "turn");
    place = b.wrap(turn, b.index(span));
    ownSpan = b.add(b.mul(group, spansEach), b.divide(turn, b.index(span)));
    blocks.selectGroup(group);
    Value number = isReverse() ? b.sub(b.add(turns, -1), turn) : turn;
    blocks.select(dim, b.mul(number, length), b.getIndexAttr(length));
  }

  std::optional<ContiguousRange> findRange(Value source) {
    SmallVector<Value> origin(problem.getRank(), b.index(0));
    return ContiguousRange::find(b, source, origin,
                                 blocks.getTileShape(length));
  }

  /// A block lives long, waiting for others, so it must not wait for memory as
  /// well. Blocks mostly start in order, which is enough to guess a ticket by.
  void prefetch(Value ticket) {
    takeTile(ticket);
    for (Value source : blocks.view(problem.sources)) {
      SmallVector<int64_t> bounds = blocks.getTileShape(length);
      if (std::optional<ContiguousRange> range = findRange(source)) {
        source = range->viewFlat(b);
        bounds = {ShapedType::getNumElements(bounds)};
      }
      prefetchLines(b, source.getDefiningOp<StridedViewOp>(), bounds.back());
    }
  }

  bool isReverse() const {
    return cast<ScanOp>(problem.reduction.op).getReverse();
  }

  Value allocateShared(int64_t extent, Type element, const Twine &name) {
    return b.allocateShared(blocks.getTileShape(extent), element, name);
  }

  SmallVector<Value> allocateStates(const Twine &name) {
    return llvm::map_to_vector(
        reducer.getTraits().stateTypes, [&](Type type) -> Value {
          return AllocOp::create(
              b, FragmentType::get(blocks.getTileShape(1), type), name);
        });
  }

  Value loadTile(Value source) {
    std::optional<ContiguousRange> range = findRange(source);
    bool isWritten = llvm::any_of(problem.dests, [&](const auto &dest) {
      return mayAlias(source, dest.root);
    });
    isStaged = range && (range->startsAligned() || !isWritten);
    if (isStaged)
      return range->load(b, /*pad=*/nullptr);
    Value tile = allocateShared(length, getElementType(source),
                                getBufferName(source) + "_tile");
    CopyOp::create(b, source, SmallVector<Value>(problem.getRank(), b.index(0)),
                   tile, ValueRange(), nullptr, nullptr);
    return tile;
  }

  SmallVector<Value> loadTiles() {
    return llvm::map_to_vector(
        blocks.view(problem.sources), [&](Value source) -> Value {
          Value tile = loadTile(source);
          // Going forwards, padding comes after all that counts.
          if (!isReverse())
            return tile;
          auto indices = [&](ArrayRef<int64_t> numbers) {
            return getAsIndexOpFoldResult(b.getContext(), numbers);
          };
          SmallVector<OpFoldResult> extents = indices(getShape(tile));
          extents[dim] = blocks.getExtent(dim);
          auto staging = tile.getDefiningOp<StridedViewOp>();
          return StridedViewOp::create(
              b, getRoot(tile),
              staging ? staging.getOffset() : b.getIndexAttr(0), extents,
              indices(cast<MemRefType>(tile.getType())
                          .getStridesAndOffset()
                          .first));
        });
  }

  SmallVector<Value> computeTotal(ValueRange tiles) {
    SmallVector<Value> total = allocateStates("total");
    if (reducer.getTraits().commutes || !isReverse()) {
      blocks.reduce(tiles, total, /*keepsState=*/true);
      return total;
    }
    auto unused =
        llvm::map_to_vector(problem.dests, [&](const Problem::Operand &dest) {
          return allocateShared(length, getElementType(dest.root), "unused");
        });
    blocks.scan(tiles, unused, {}, total);
    return total;
  }

  void forEachState(int64_t extent, function_ref<void(ValueRange)> body) {
    b.parallel(
        getAsIndexOpFoldResult(b.getContext(), blocks.getTileShape(extent)),
        body);
  }

  State load(ValueRange fragments, ValueRange at) {
    return llvm::map_to_vector<4>(fragments, [&](Value fragment) -> Value {
      return LoadOp::create(b, getValueType(fragment.getType()), fragment, at,
                            nullptr);
    });
  }

  Value getNumber(Value whichSpan, Value slot, ValueRange at) {
    Value number = whichSpan;
    for (auto [d, index, extent] :
         llvm::enumerate(at, blocks.getTileShape(spanSlots)))
      number = b.add(b.mul(number, extent),
                     static_cast<int>(d) == dim ? slot : index);
    return number;
  }

  /// Which member of its window of that level the tile belongs to.
  Value getMember(const WindowLevel &level) {
    return b.wrap(b.divide(place, b.index(level.unit)), b.index(level.members));
  }

  /// Slot 0 of that window.
  Value getFirstSlot(const WindowLevel &level) {
    Value window = b.divide(place, b.index(level.unit * level.members));
    return b.add(b.mul(window, level.members), level.firstSlot);
  }

  /// Whether the tile is the last of so many, and has a successor.
  Value ends(int64_t tiles) {
    return b.both(b.compare(CmpIPredicate::slt, b.add(turn, 1), turns),
                  b.compare(CmpIPredicate::eq, b.wrap(place, b.index(tiles)),
                            b.index(tiles - 1)));
  }

  void post(Value whichSpan, Value slot, ValueRange before, ValueRange total) {
    forEachState(1, [&](ValueRange at) {
      State state = load(total, at);
      if (!before.empty())
        state = reducer.combine(b, load(before, at), state);
      status->post(getNumber(whichSpan, slot, at), state);
    });
  }

  /// Posts the total of a member of that level, if the tile ends one but not
  /// the window as well.
  void postWindow(size_t number, ValueRange total) {
    const WindowLevel &level = levels[number];
    if (level.members == 1)
      return;
    Value member = getMember(level);
    Value hasMore = b.createOrFold<arith::CmpIOp>(CmpIPredicate::ne, member,
                                                  b.index(level.members - 1));
    b.when(b.both(ends(level.unit), hasMore), [&] {
      SmallVector<Value> before;
      if (number > 0)
        before = lookBack(number);
      post(ownSpan, b.add(b.add(getFirstSlot(level), member), 1), before,
           total);
    });
  }

  /// Merges what precedes the tile in its windows of the first `depth` levels.
  SmallVector<Value> lookBack(size_t depth) {
    ArrayRef<WindowLevel> used = ArrayRef(levels).take_front(depth);
    int64_t slots = 0;
    for (const WindowLevel &level : used)
      slots += level.members;
    // In shared memory, so that one thread polls each word.
    auto earlier =
        llvm::map_to_vector(reducer.getTraits().stateTypes, [&](Type type) {
          return allocateShared(slots, type, "earlier");
        });
    forEachState(slots, [&](ValueRange at) {
      auto store = [&](const State &state) {
        for (auto [value, buffer] : llvm::zip_equal(state, earlier))
          StoreOp::create(b, value, buffer, at);
      };
      store(reducer.identity(b));
      auto [slot, isPosted] = locateEarlier(used, at[dim]);
      b.when(isPosted, [&, slot = slot] {
        store(status->await(getNumber(ownSpan, slot, at)));
      });
    });
    // The block has done with the tile status.
    BarrierOp::create(b);
    SmallVector<Value> carry = allocateStates("carry");
    if (!merger)
      merger = blocks.defineMerger(/*finishes=*/false);
    blocks.merge(merger, earlier, carry, dim);
    return carry;
  }

  /// Counts through the slots of the tile's windows, the largest first. Gives
  /// the slot in the span, and whether an earlier tile posts to it.
  std::pair<Value, Value> locateEarlier(ArrayRef<WindowLevel> used,
                                        Value position) {
    State found;
    int64_t passed = 0;
    for (const WindowLevel &level : llvm::reverse(used)) {
      Value member = b.add(position, -passed);
      // Only a span has a prefix, and the first has none.
      Value lowest =
          &level == &levels.back() ? b.add(member, b.sub(turn, place)) : member;
      State here = {b.add(getFirstSlot(level), member),
                    b.both(b.createOrFold<arith::CmpIOp>(
                               CmpIPredicate::sle, member, getMember(level)),
                           b.createOrFold<arith::CmpIOp>(CmpIPredicate::sgt,
                                                         lowest, b.index(0)))};
      found = found.empty()
                  ? here
                  : selectState(
                        b, b.compare(CmpIPredicate::sge, member, b.index(0)),
                        here, found);
      passed += level.members;
    }
    return {found[0], found[1]};
  }

  /// Misaligned results take their sources' place in the staging buffer, if
  /// they fit it.
  void writeResults(ValueRange tiles, ValueRange carry) {
    SmallVector<Value> dests = blocks.view(problem.dests);
    const Problem::Operand &source = problem.sources.front();
    const Problem::Operand &dest = problem.dests.front();
    std::optional<ContiguousRange> range = findRange(dests.front());
    if (!isStaged || tiles.size() != 1 || dests.size() != 1 || !range ||
        range->getRowAlignment() == kMaxAccessBytes ||
        getElementType(source.root) != getElementType(dest.root) ||
        !isEqualConstantIntOrValue(source.offset, dest.offset) ||
        !isEqualConstantIntOrValueArray(source.strides, dest.strides)) {
      blocks.scan(tiles, dests, carry, {});
      return;
    }
    blocks.scan(tiles, tiles, carry, {});
    range->store(b, tiles.front());
  }

  /// A span's last tile leaves it zeroed, once all have read it.
  void clearSpan(Value readers) {
    Value members = b.min(b.sub(turns, b.sub(turn, place)), b.index(span));
    b.when(b.compare(CmpIPredicate::eq, b.add(place, 1), members), [&] {
      if (readers)
        awaitSignatures(b, readers, ownSpan, members);
      forEachState(spanSlots, [&](ValueRange at) {
        status->clear(getNumber(ownSpan, at[dim], at));
      });
    });
  }

  Blocks &blocks;
  CodeBuilder &b;
  const Problem &problem;
  const Reducer &reducer;
  int dim;
  /// Of a tile in elements, and of a span in tiles.
  int64_t length, span;
  /// The tiles and the spans of one group.
  Value turns, spansEach;
  /// The smallest windows first.
  SmallVector<WindowLevel> levels;
  int64_t spanSlots = 0;
  std::optional<TileStatus> status;
  Attribute merger;
  bool isStaged = false;
  /// Of the running block: its tile among its group's and within its span.
  Value turn, place, ownSpan;
};

} // namespace

void tile::emitScheduledScan(Blocks &blocks) {
  const Problem &problem = blocks.problem;
  if (blocks.schedule.splitDim != kNoDim)
    return LookBack(blocks).emit();

  blocks.selectGroup(blocks.launch(blocks.b.index(1)));
  SmallVector<Value> carryIn = blocks.view(problem.carryIn, /*isResult=*/true);
  SmallVector<Value> carryOut =
      blocks.view(problem.carryOut, /*isResult=*/true);
  SmallVector<Value> sources = blocks.view(problem.sources);
  blocks.scan(sources, blocks.view(problem.dests), carryIn, carryOut);
}
