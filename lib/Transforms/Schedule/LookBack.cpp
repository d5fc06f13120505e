//===- LookBack.cpp - The decoupled look-back -----------------------------===//

#include "Schedule/LookBack.h"

#include "Reducers.h"
#include "Schedule/Device.h"
#include "Schedule/Handoff.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// Prefixes pass from span to span one after another, and the GPU must have
/// this much to move meanwhile.
static constexpr int64_t kBytesPerHop = 4 << 20;
static constexpr int64_t kWidestWindow = 128;
static constexpr int64_t kWidestLoneWindow = 256;
static constexpr int64_t kMostWindowBytes = 8 << 10;
/// How many statuses a thread reads ahead while it merges them in turn.
static constexpr int64_t kMergedAtOnce = 16;

SmallVector<int64_t> tile::chooseWindows(int64_t turns, double turnBytes,
                                         int64_t postedBytes, bool isPairwise) {
  auto turnsPerHop = static_cast<int64_t>(kBytesPerHop / turnBytes);
  int64_t span =
      std::min(ceilToPower(std::max<int64_t>(turnsPerHop, 1)), turns);
  if (isPairwise)
    return {std::min(span, kWidestLoneWindow)};
  int64_t widest = std::clamp<int64_t>(
      floorToPower(kMostWindowBytes / postedBytes), 2, kWidestWindow);
  SmallVector<int64_t> windows;
  do {
    windows.push_back(std::min(span, widest));
    span = llvm::divideCeilSigned(span, windows.back());
  } while (span > 1);
  return windows;
}

LookBack::LookBack(CodeBuilder &b, const Schedule &schedule, Grid grid,
                   ArrayRef<Scan> scans)
    : b(b), schedule(schedule), grid(grid),
      span(ShapedType::getNumElements(schedule.windows)),
      spansEach(b.divideCeil(grid.turns, b.index(span))) {
  int64_t unit = 1;
  for (int64_t members : schedule.windows) {
    levels.push_back({members, unit, spanSlots});
    spanSlots += span / unit;
    unit *= members;
  }
  Value spans = b.mul(grid.groups, spansEach);
  Value states = b.mul(spans, ShapedType::getNumElements(getShape(spanSlots)));
  for (const Scan &scan : scans)
    channels.push_back(
        {scan, {b, scan.reducer.getTraits().stateTypes, states}, nullptr});
  tickets = b.allocateWorkspace(b.index(1), b.getI32Type(), true, "tickets");
  if (span > 1)
    readers = b.allocateWorkspace(spans, b.getI32Type(), true, "readers");
}

/// A block lives long, waiting for others, so it must not wait for memory as
/// well. Blocks mostly start in order, which is enough to guess a ticket by.
void LookBack::takeTile(Value block, Select prefetch, Select select) {
  Value count = b.mul(grid.groups, grid.turns);
  Value ahead = b.add(block, schedule.lookahead);
  if (schedule.lookahead > 0)
    b.when(b.compare(CmpIPredicate::slt, ahead, count),
           [&] { locate(ahead, prefetch); });
  locate(countIn(b, tickets, b.index(0), count, Ordering::Relaxed), select);
}

void LookBack::locate(Value ticket, Select select) {
  Value row = b.divide(ticket, grid.innerGroups);
  Value group = b.wrap(ticket, grid.innerGroups);
  turn = row;
  if (schedule.splitDim > 0) {
    group = b.add(b.mul(b.divide(row, grid.turns), grid.innerGroups), group);
    turn = b.wrap(row, grid.turns);
  }
  b.name(turn, "turn");
  place = b.wrap(turn, b.index(span));
  ownSpan = b.add(b.mul(group, spansEach), b.divide(turn, b.index(span)));
  select(group, grid.isReverse ? b.sub(b.add(grid.turns, -1), turn) : turn);
}

SmallVector<int64_t> LookBack::getShape(int64_t slots) const {
  SmallVector<int64_t> shape = grid.stateShape;
  shape[schedule.splitDim] = slots;
  return shape;
}

SmallVector<Value> LookBack::allocateStates(size_t scan, const Twine &name) {
  return llvm::map_to_vector(
      channels[scan].scan.reducer.getTraits().stateTypes,
      [&](Type type) -> Value {
        return AllocOp::create(b, FragmentType::get(getShape(1), type), name);
      });
}

LookBack::Carries LookBack::exchange(size_t scan, ValueRange total) {
  for (size_t level : llvm::seq(levels.size()))
    postWindow(scan, level, total);
  Carries carries = lookBack(scan, levels.size());
  b.when(ends(span), [&] {
    post(channels[scan], b.add(ownSpan, 1), b.index(levels.back().firstSlot),
         carries, total);
  });
  if (++exchanges == channels.size() && readers)
    signIn(b, readers, ownSpan);
  return carries;
}

void LookBack::forEachState(int64_t slots,
                            function_ref<void(ValueRange)> body) {
  b.parallel(getShape(slots), body);
}

Value LookBack::getNumber(Value whichSpan, Value slot, ValueRange at) {
  Value number = whichSpan;
  for (auto [dim, index, extent] : llvm::enumerate(at, getShape(spanSlots)))
    number = b.add(b.mul(number, extent),
                   static_cast<int>(dim) == schedule.splitDim ? slot : index);
  return number;
}

/// Which member of its window of that level the tile belongs to.
Value LookBack::getMember(const Level &level) {
  return b.wrap(b.divide(place, b.index(level.unit)), b.index(level.members));
}

/// Slot 0 of that window.
Value LookBack::getFirstSlot(const Level &level) {
  Value window = b.divide(place, b.index(level.unit * level.members));
  return b.add(b.mul(window, level.members), level.firstSlot);
}

/// Whether the tile is the last of so many, and has a successor.
Value LookBack::ends(int64_t tiles) {
  return b.both(b.compare(CmpIPredicate::slt, b.add(turn, 1), grid.turns),
                b.compare(CmpIPredicate::eq, b.wrap(place, b.index(tiles)),
                          b.index(tiles - 1)));
}

/// `at` is a place in the tile.
State LookBack::prepend(const Channel &channel, const Carries &carries,
                        State state, ValueRange at) {
  SmallVector<Value> own = at;
  for (auto [index, extent] : llvm::zip_equal(own, getShape(1)))
    if (extent == 1)
      index = b.index(0);
  for (ValueRange carry : carries)
    state = channel.scan.reducer.combine(b, b.readState(carry, own), state);
  return state;
}

void LookBack::finish(size_t scan, const Carries &carries, ValueRange prefixes,
                      Value offset, ValueRange results) {
  const Channel &channel = channels[scan];
  ArrayRef<int64_t> shape = tile::getShape(results.front());
  b.parallel(shape, [&](ValueRange at) {
    SmallVector<Value> place = at;
    place[schedule.splitDim] = b.add(place[schedule.splitDim], offset);
    State state = prepend(channel, carries, b.readState(prefixes, place), at);
    b.writeState(channel.scan.reducer.finish(b, state), results, at);
  });
}

void LookBack::post(Channel &channel, Value whichSpan, Value slot,
                    const Carries &before, ValueRange total) {
  forEachState(1, [&](ValueRange at) {
    channel.status.post(getNumber(whichSpan, slot, at),
                        prepend(channel, before, b.readState(total, at), at));
  });
}

/// Posts the total of a member of that level, if the tile ends one but not the
/// window as well.
void LookBack::postWindow(size_t scan, size_t number, ValueRange total) {
  const Level &level = levels[number];
  if (level.members == 1)
    return;
  Value member = getMember(level);
  Value hasMore = b.createOrFold<arith::CmpIOp>(CmpIPredicate::ne, member,
                                                b.index(level.members - 1));
  b.when(b.both(ends(level.unit), hasMore), [&] {
    Carries before;
    if (number > 0)
      before = lookBack(scan, number);
    post(channels[scan], ownSpan, b.add(b.add(getFirstSlot(level), member), 1),
         before, total);
  });
}

/// Merges what precedes the tile in its windows of the first `depth` levels.
LookBack::Carries LookBack::lookBack(size_t scan, size_t depth) {
  Channel &channel = channels[scan];
  const Reducer &reducer = channel.scan.reducer;
  ArrayRef<Level> used = ArrayRef(levels).take_front(depth);
  int64_t slots = 0;
  for (const Level &level : used)
    slots += level.members;
  // In shared memory, so that one thread polls each word.
  auto earlier =
      llvm::map_to_vector(reducer.getTraits().stateTypes, [&](Type type) {
        return b.allocateShared(getShape(slots), type, "earlier");
      });
  forEachState(slots, [&](ValueRange at) {
    b.writeState(reducer.identity(b), earlier, at);
    auto [slot, isPosted] = locateEarlier(used, at[schedule.splitDim]);
    b.when(isPosted, [&, slot = slot] {
      b.writeState(channel.status.await(getNumber(ownSpan, slot, at)), earlier,
                   at);
    });
  });
  // The block has done with the tile status.
  BarrierOp::create(b);
  if (reducer.getTraits().isMonotonic || channel.scan.isPairwise)
    return llvm::map_to_vector<2>(used, [&](const Level &level) {
      slots -= level.members;
      return mergeInTurn(scan, earlier, slots, level);
    });
  SmallVector<Value> carry = allocateStates(scan, "carry");
  if (!channel.merger)
    channel.merger = defineMerger(channel.scan.op, reducer, /*finishes=*/false);
  ReduceOp::create(b, channel.merger, earlier, carry,
                   b.getDenseI64ArrayAttr(schedule.splitDim))
      ->setAttr(kNameAttr, b.getStringAttr(channel.scan.name));
  return {carry};
}

/// One thread takes each state, so that the other warps stay idle.
SmallVector<Value> LookBack::mergeInTurn(size_t scan, ValueRange earlier,
                                         int64_t first, const Level &level) {
  const Reducer &reducer = channels[scan].scan.reducer;
  SmallVector<int64_t> shape = getShape(1);
  auto merged = llvm::map_to_vector(earlier, [&](Value part) {
    return b.allocateShared(shape, getElementType(part), "merged");
  });
  b.spread(ShapedType::getNumElements(shape), [&](Value number) {
    SmallVector<Value> at;
    for (auto [extent, stride] : llvm::zip_equal(shape, computeStrides(shape)))
      at.push_back(b.wrap(b.divide(number, b.index(stride)), b.index(extent)));
    // The slots past the tile's own hold the identity.
    int64_t step = std::gcd(level.members, kMergedAtOnce);
    Value last = getMember(level);
    auto addSome = [&](const State &so) {
      Value done = so.back();
      auto add = [&](Value member, const State &state) {
        SmallVector<Value> slot = at;
        slot[schedule.splitDim] = b.add(
            b.add(b.min(done, b.index(level.members - step)), member), first);
        return reducer.combine(b, state, b.readState(earlier, slot));
      };
      State next =
          b.unroll(step, "member", State(ArrayRef(so).drop_back()), add);
      next.push_back(b.add(done, step));
      return next;
    };
    State state = reducer.identity(b);
    state.push_back(b.index(0));
    state = b.repeat(
        state,
        [&](const State &so) {
          return b.test(CmpIPredicate::sle, so.back(), last);
        },
        addSome);
    b.writeState(ArrayRef(state).drop_back(), merged, at);
  });
  SmallVector<Value> carry = allocateStates(scan, "carry");
  for (auto [from, to] : llvm::zip_equal(merged, carry))
    b.copy(from, to);
  return carry;
}

/// Counts through the slots of the tile's windows, the largest first. Gives
/// the slot in the span, and whether an earlier tile posts to it.
std::pair<Value, Value> LookBack::locateEarlier(ArrayRef<Level> used,
                                                Value position) {
  State found;
  int64_t passed = 0;
  for (const Level &level : llvm::reverse(used)) {
    Value member = b.add(position, -passed);
    // Only a span has a prefix, and the first has none.
    Value lowest =
        &level == &levels.back() ? b.add(member, b.sub(turn, place)) : member;
    State here = {b.add(getFirstSlot(level), member),
                  b.both(b.createOrFold<arith::CmpIOp>(
                             CmpIPredicate::sle, member, getMember(level)),
                         b.createOrFold<arith::CmpIOp>(CmpIPredicate::sgt,
                                                       lowest, b.index(0)))};
    found =
        found.empty()
            ? here
            : selectState(b, b.compare(CmpIPredicate::sge, member, b.index(0)),
                          here, found);
    passed += level.members;
  }
  return {found[0], found[1]};
}

void LookBack::clearSpan() {
  Value members = b.min(b.sub(grid.turns, b.sub(turn, place)), b.index(span));
  b.when(b.compare(CmpIPredicate::eq, b.add(place, 1), members), [&] {
    if (readers)
      awaitSignatures(b, readers, ownSpan, members);
    forEachState(spanSlots, [&](ValueRange at) {
      for (Channel &channel : channels)
        channel.status.clear(getNumber(ownSpan, at[schedule.splitDim], at));
    });
  });
}
