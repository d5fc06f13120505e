//===- RadixSelect.cpp - A block finds an entry digit by digit ------------===//

#include "Selection/RadixSelect.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static constexpr unsigned kPoolDigitBits = 8;

static Value addAtomically(CodeBuilder &b, Value value, Value buffer,
                           Value index) {
  return AtomicOp::create(b, value.getType(), "add", value, buffer, index);
}

static void reduceInto(CodeBuilder &b, StringRef kind, Value source,
                       Value dest) {
  ReduceOp::create(b, b.getStringAttr(kind), source, dest,
                   b.getDenseI64ArrayAttr(0));
}

Value RadixSelect::matches(const State &entry) {
  Value all;
  for (auto [word, wanted, bits] : llvm::zip_equal(entry, prefix, known))
    all = b.both(all, b.test(CmpIPredicate::eq,
                             arith::AndIOp::create(b, word, bits), wanted));
  return all;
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

/// Gives the running totals of the bins.
Value RadixSelect::accumulate() {
  Type wide = b.getI64Type();
  int64_t bins = getShape(low).front();
  Value totals = b.allocateFragment(bins, wide, "totals");
  b.spread(bins, [&](Value at) {
    Value total = b.resize(b.read(low, at), wide);
    if (high)
      total = arith::OrIOp::create(
          b, total,
          arith::ShLIOp::create(b, b.resize(b.read(high, at), wide),
                                b.integer(wide, 32)));
    StoreOp::create(b, total, totals, at);
  });
  b.scanInPlace("sum", totals, /*dim=*/0);
  return totals;
}

RadixSelect::Bin RadixSelect::findBin(Value totals, Value target) {
  Type wide = b.getI64Type(), word = b.getI32Type();
  int64_t bins = getShape(totals).front();
  std::array types = {word, wide, word};
  SmallVector<Value> terms, results;
  for (Type type : types) {
    terms.push_back(b.allocateFragment(bins, type, "bin_terms"));
    results.push_back(b.allocateFragment(1, type, "bin"));
  }
  b.spread(bins, [&](Value at) {
    Value total = b.read(totals, at);
    Value isShort = b.test(CmpIPredicate::slt, total, target);
    std::array values = {
        b.resize(isShort, word), b.select(isShort, total, b.integer(wide, 0)),
        b.resize(b.test(CmpIPredicate::eq, total, target), word)};
    for (auto [value, fragment] : llvm::zip_equal(values, terms))
      StoreOp::create(b, value, fragment, at);
  });
  for (auto [kind, source, dest] :
       llvm::zip_equal(std::array{"sum", "max", "max"}, terms, results))
    reduceInto(b, kind, source, dest);
  Value zero = b.index(0);
  return {b.read(results[0], zero), b.read(results[1], zero),
          b.resize(b.read(results[2], zero), b.getI1Type())};
}

State RadixSelect::run(function_ref<void(Value)> visit,
                       function_ref<Value(Value)> getTarget) {
  Type wide = b.getI64Type();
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
    Value step = b.name(state[0], "step");
    unpack(state);
    chooseDigit(step);
    for (Value histogram : {low, high})
      if (histogram)
        FillOp::create(b, histogram, b.integer(b.getI32Type(), 0));
    visit(step);
    Value totals = accumulate(), whole = b.allocateFragment(1, wide, "total");
    reduceInto(b, "max", totals, whole);
    Value total = b.read(whole, b.index(0));
    Value target = b.select(
        b.isZero(step),
        b.max(b.min(getTarget(total), total), b.integer(wide, 1)), state[1]);
    Bin bin = findBin(totals, target);

    State next = {b.add(step, 1), b.sub(target, bin.before)};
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

  State start = {b.index(0), b.integer(wide, 0)};
  start.append(format.getConstant(b, 0));
  start.append(format.getConstant(b, 0));
  unpack(b.repeat(
      start,
      [&](const State &state) {
        return b.test(CmpIPredicate::slt, state[0], steps);
      },
      takeStep));
  if (!options.stopsEarly)
    return prefix;
  // The last entry that has these digits.
  State last;
  for (auto [word, bits, all] :
       llvm::zip_equal(prefix, known, format.getUsedBits(b)))
    last.push_back(
        arith::OrIOp::create(b, word, arith::XOrIOp::create(b, bits, all)));
  return last;
}

EntryPool::EntryPool(CodeBuilder &b, const EntryFormat &format,
                     int64_t capacity, int64_t mostAdded, bool isWeighted,
                     int64_t size)
    : b(b), format(format), capacity(capacity),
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

void EntryPool::forEachIndex(Value count, function_ref<void(Value)> body) {
  b.spread(capacity, [&](Value index) {
    b.when(b.test(CmpIPredicate::ult, index, count), [&] { body(index); });
  });
}

void EntryPool::forEach(function_ref<void(const State &, Value)> body) {
  forEachIndex(getCount(), [&](Value index) {
    body(entries.load(b, index), weights ? b.read(weights, index) : nullptr);
  });
}

void EntryPool::keepUpTo(const State &bound) {
  Value count = getCount();
  auto held = EntryArray::inFragments(b, format, capacity, "held");
  forEachIndex(count, [&](Value index) {
    held.store(b, entries.load(b, index), index);
  });
  setCount(0);
  forEachIndex(count, [&](Value index) {
    State entry = held.load(b, index);
    b.when(b.negate(EntryFormat::isBefore(b, bound, entry)),
           [&] { add(entry); });
  });
}

RunningSelection::RunningSelection(CodeBuilder &b, const EntryFormat &format,
                                   Value k, int64_t mostKept, int64_t batch,
                                   int64_t size)
    : b(b), format(format), k(k), spare(std::max(2 * mostKept, batch / 4)),
      pool(b, format, batch + spare, batch + spare, /*isWeighted=*/false, size),
      bound(EntryArray::inShared(b, format, 1, "bound")) {
  pool.setCount(0);
  bound.store(b, format.getConstant(b, -1), b.index(0));
}

State RunningSelection::getBound() { return bound.load(b, b.index(0)); }

void RunningSelection::offer(const State &entry, const State &last) {
  b.when(EntryFormat::isBefore(b, entry, last), [&] { pool.add(entry); });
}

void RunningSelection::settle(Value isLast) {
  Value most = b.select(isLast, k, b.index(spare));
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
    bound.store(b, last, b.index(0));
  });
}
