//===- RadixSelect.cpp - A block finds an entry digit by digit ------------===//

#include "Selection/RadixSelect.h"

#include "Selection/Threshold.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static constexpr unsigned kPoolDigitBits = 8;
/// What a thread takes of a pool at a time. Pools are seldom full.
static constexpr int64_t kPoolElements = 2;
/// A pool is thinned no sooner, however small k is.
static constexpr int64_t kLeastSpare = 256;

static Value addAtomically(CodeBuilder &b, Value value, Value buffer,
                           Value index) {
  return AtomicOp::create(b, value.getType(), "add", value, buffer, index);
}

Value RadixSelect::matches(const State &entry) {
  Value all;
  for (auto [word, wanted, bits] : llvm::zip_equal(entry, prefix, known))
    all = b.both(all, b.test(CmpIPredicate::eq,
                             arith::AndIOp::create(b, word, bits), wanted));
  return all;
}

Value RadixSelect::mayMatch(Value element) {
  return b.both(mayReach(b, format, element, worst),
                mayReach(b, format, best, element));
}

State RadixSelect::getLastMatch() {
  State last;
  for (auto [word, bits, all] :
       llvm::zip_equal(prefix, known, format.getUsedBits(b)))
    last.push_back(
        arith::OrIOp::create(b, word, arith::XOrIOp::create(b, bits, all)));
  return last;
}

void RadixSelect::count(const State &entry, Value weight) {
  Type half = b.getI32Type();
  Value bin = b.integer(half, 0);
  for (auto [word, bits, shift] : llvm::zip_equal(entry, digit, shifts))
    bin = b.createOrFold<arith::OrIOp>(
        b.resize(arith::ShRUIOp::create(b, arith::AndIOp::create(b, word, bits),
                                        shift),
                 half),
        bin);
  // The mask changes nothing, but shows that the bin exists.
  bin = arith::AndIOp::create(b, bin,
                              b.integer(half, (1 << options.digitBits) - 1));
  bin = b.resize(bin, b.getIndexType());

  if (!weight)
    weight = b.integer(b.getI64Type(), 1);
  Value added = b.resize(weight, half);
  Value old = addAtomically(b, added, low, bin);
  if (!high)
    return;
  Value carry = b.test(CmpIPredicate::ult, b.add(old, added), old);
  Value upper = b.add(b.resize(b.createOrFold<arith::ShRUIOp>(
                                   weight, b.integer(b.getI64Type(), 32)),
                               half),
                      b.resize(carry, half));
  b.when(b.test(CmpIPredicate::ne, upper, b.integer(half, 0)),
         [&] { addAtomically(b, upper, high, bin); });
}

void RadixSelect::chooseDigit(Value step) {
  digit = shifts = format.getConstant(b, 0);
  for (auto [number, field] :
       llvm::enumerate(format.getDigits(options.digitBits))) {
    Value isNow = b.test(CmpIPredicate::eq, step, b.index(number));
    Type word = format.getWords()[field.word];
    State bits = format.getConstant(b, 0), start = bits;
    bits[field.word] = b.integer(
        word, llvm::maskTrailingOnes<uint64_t>(field.bits) << field.shift);
    start[field.word] = b.integer(word, field.shift);
    digit = selectState(b, isNow, bits, digit);
    shifts = selectState(b, isNow, start, shifts);
  }
}

Type RadixSelect::getTotalType() const {
  return b.getIntegerType(options.isWide ? 64 : 32);
}

Value RadixSelect::readBin(Value bin) {
  Type type = getTotalType();
  Value total = b.resize(b.read(low, bin), type);
  if (!high)
    return total;
  return arith::OrIOp::create(
      b, total,
      arith::ShLIOp::create(b, b.resize(b.read(high, bin), type),
                            b.integer(type, 32)));
}

/// The thread whose bin reaches the target tells the others.
RadixSelect::Bin RadixSelect::findBin(function_ref<Value(Value)> getTarget) {
  Type type = getTotalType();
  int64_t bins = getShape(low).front();
  Value totals = b.allocateFragment(bins, type, "totals");
  b.spread(bins,
           [&](Value at) { StoreOp::create(b, readBin(at), totals, at); });
  b.scanInPlace("sum", totals, /*dim=*/0);

  auto isLast = [&](Value at) {
    return b.test(CmpIPredicate::eq, at, b.index(bins - 1));
  };
  Value whole = b.allocateShared(1, type, "total"), first = b.index(0);
  b.spread(bins, [&](Value at) {
    Value total = b.read(totals, at);
    b.when(isLast(at), [&] { StoreOp::create(b, total, whole, first); });
  });
  Value target = getTarget(b.read(whole, first));

  SmallVector<Value> found;
  for (StringRef name : {"bin", "rest", "excess"})
    found.push_back(b.allocateShared(1, type, name));
  b.spread(bins, [&](Value at) {
    Value total = b.read(totals, at), before = b.sub(total, readBin(at));
    // A total of 0 reaches no target, which gives a digit of 0.
    Value isShort = b.test(CmpIPredicate::ult, total, target);
    b.when(b.both(b.test(CmpIPredicate::ult, before, target),
                  b.either(b.negate(isShort), isLast(at))),
           [&] {
             b.writeState({b.add(b.resize(at, type), b.resize(isShort, type)),
                           b.sub(target, before), b.sub(total, target)},
                          found, first);
           });
  });
  State bin = b.readState(found, first);
  return {bin[0], bin[1],
          b.test(CmpIPredicate::eq, bin[2], b.integer(type, 0))};
}

State RadixSelect::run(function_ref<void(Value)> visit,
                       function_ref<Value(Value)> getTarget) {
  Type wide = b.getI64Type(), type = getTotalType();
  int64_t bins = int64_t{1} << options.digitBits;
  low = b.allocateShared(bins, b.getI32Type(), "histogram");
  if (options.isWide)
    high = b.allocateShared(bins, b.getI32Type(), "histogram_high");
  Value steps = b.index(std::ssize(format.getDigits(options.digitBits)));
  size_t words = format.getWords().size();
  auto unpack = [&](const State &state) {
    prefix = State(ArrayRef(state).slice(2, words));
    known = State(ArrayRef(state).take_back(words));
  };

  auto takeStep = [&](const State &state) {
    Value step = state[0];
    unpack(state);
    best = format.decodeThreshold(b, prefix);
    worst = format.decodeThreshold(b, getLastMatch());
    chooseDigit(step);
    for (Value histogram : {low, high})
      if (histogram)
        FillOp::create(b, histogram, b.integer(b.getI32Type(), 0));
    visit(step);
    Bin bin = findBin([&](Value total) {
      total = b.resize(total, wide);
      Value target = b.max(b.min(getTarget(total), total), b.integer(wide, 1));
      return b.select(b.isZero(step), b.resize(target, type), state[1]);
    });

    State next = {b.add(step, 1), bin.rest};
    if (options.stopsEarly)
      next[0] = b.select(bin.isExact, steps, next[0]);
    for (auto [word, bits, shift] : llvm::zip_equal(prefix, digit, shifts)) {
      Value placed =
          arith::ShLIOp::create(b, b.resize(bin.number, word.getType()), shift);
      next.push_back(arith::OrIOp::create(
          b, word, arith::AndIOp::create(b, placed, bits)));
    }
    for (auto [word, bits] : llvm::zip_equal(known, digit))
      next.push_back(arith::OrIOp::create(b, word, bits));
    return next;
  };

  State start = {b.index(0), b.integer(type, 0)};
  start.append(format.getConstant(b, 0));
  start.append(format.getConstant(b, 0));
  unpack(b.repeat(
      options.peelsFirstStep ? takeStep(start) : start,
      [&](const State &state) {
        return b.test(CmpIPredicate::slt, state[0], steps);
      },
      takeStep));
  return options.stopsEarly ? getLastMatch() : prefix;
}

EntryPool::EntryPool(CodeBuilder &b, const EntryFormat &format,
                     int64_t capacity, int64_t mostAdded, bool isWeighted,
                     int64_t size)
    : b(b), format(format), capacity(capacity),
      chunk(std::min<int64_t>(capacity,
                              kPoolElements * b.getLaunch().getThreads())),
      entries(
          EntryArray::inShared(b, format, std::max(capacity, size), "pool")),
      counter(b.allocateShared(
          1, b.getIntegerType(mostAdded > UINT32_MAX ? 64 : 32), "pooled")) {
  if (isWeighted)
    weights = b.allocateShared(capacity, b.getI64Type(), "pool_weights");
}

void EntryPool::setCount(int64_t count) {
  StoreOp::create(b, b.integer(getElementType(counter), count), counter,
                  b.index(0));
}

Value EntryPool::getCount() {
  return b.resize(b.read(counter, b.index(0)), b.getIndexType());
}

void EntryPool::add(const State &entry, Value weight) {
  Value slot = b.resize(addAtomically(b, b.integer(getElementType(counter), 1),
                                      counter, b.index(0)),
                        b.getIndexType());
  b.when(b.test(CmpIPredicate::ult, slot, b.index(capacity)), [&] {
    entries.store(b, entry, slot);
    if (weights)
      StoreOp::create(b, weight, weights, slot);
  });
}

void EntryPool::forEachChunk(Value count, function_ref<void(Value)> body) {
  if (chunk == capacity)
    return body(b.index(0));
  b.loop(b.min(count, b.index(capacity)), chunk, "start", body);
}

void EntryPool::forEachIndex(Value start, Value count,
                             function_ref<void(Value, Value)> body) {
  b.spread(chunk, [&](Value place) {
    Value index = b.add(start, place);
    b.when(b.test(CmpIPredicate::ult, index, count),
           [&] { body(place, b.min(index, b.index(capacity - 1))); });
  });
}

void EntryPool::forEach(function_ref<void(const State &, Value)> body) {
  Value count = getCount();
  forEachChunk(count, [&](Value start) {
    forEachIndex(start, count, [&](Value, Value index) {
      body(entries.load(b, index), weights ? b.read(weights, index) : nullptr);
    });
  });
}

/// What is kept goes to places that have been read already.
void EntryPool::keepUpTo(const State &bound) {
  Value count = getCount();
  setCount(0);
  forEachChunk(count, [&](Value start) {
    auto held = EntryArray::inFragments(b, format, chunk, "held");
    forEachIndex(start, count, [&](Value place, Value index) {
      held.store(b, entries.load(b, index), place);
    });
    forEachIndex(start, count, [&](Value place, Value) {
      State entry = held.load(b, place);
      b.when(b.negate(EntryFormat::isBefore(b, bound, entry)),
             [&] { add(entry); });
    });
  });
}

RunningSelection::RunningSelection(CodeBuilder &b, const EntryFormat &format,
                                   Value k, int64_t mostKept, int64_t batch,
                                   int64_t size)
    : b(b), format(format), k(k), spare(std::max(2 * mostKept, kLeastSpare)),
      pool(b, format, batch + spare, batch + spare, /*isWeighted=*/false, size),
      bound(EntryArray::inShared(b, format, 1, "bound")) {
  pool.setCount(0);
  setBound(format.getConstant(b, -1));
}

void RunningSelection::setBound(const State &entry) {
  bound.store(b, entry, b.index(0));
}

State RunningSelection::getBound() { return bound.load(b, b.index(0)); }

void RunningSelection::offer(const State &entry, const State &last) {
  b.when(EntryFormat::isBefore(b, entry, last), [&] { pool.add(entry); });
}

void RunningSelection::settle(Value isLast, Value mostLeft) {
  Value most = b.select(isLast, mostLeft, b.index(spare));
  b.when(b.test(CmpIPredicate::ugt, pool.getCount(), most), [&] {
    RadixSelect radix(b, format,
                      {.digitBits = kPoolDigitBits, .stopsEarly = true});
    State last = radix.run(
        [&](Value) {
          pool.forEach([&](const State &entry, Value) {
            b.when(radix.matches(entry), [&] { radix.count(entry); });
          });
        },
        [&](Value) { return b.resize(k, b.getI64Type()); });
    pool.keepUpTo(last);
    setBound(last);
  });
}
