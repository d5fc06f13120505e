//===- Segments.cpp - The segments that meet one tile ---------------------===//

#include "Schedule/Segments.h"

#include "Extents.h"
#include "Linalg/Host.h"
#include "Schedule/Device.h"
#include "Schedule/Search.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// So many loads of a thread are in flight together.
static constexpr int64_t kOffsetsPerThread = 4;

void tile::guardOffsets(CodeBuilder &b, Value offsets, Value segments) {
  Value last = b.add(b.index(getExtent(b, offsets, 0)), -1);
  guard(b, b.compare(CmpIPredicate::ult, last, b.index(INT32_MAX)), offsets, 0,
        "must have from 1 to 2^31 - 1 offsets");
  if (segments)
    guard(b, b.compare(CmpIPredicate::eq, last, segments), offsets, 0,
          "must have one more offset than there are segments");
}

Value OffsetRange::read(CodeBuilder &b, Value index) const {
  return b.resize(convertScalar(b, b.read(offsets, index),
                                getElementType(offsets), b.getI64Type()),
                  b.getIndexType());
}

OffsetRange OffsetRange::find(CodeBuilder &b, Value offsets, Value total,
                              Value origin, Value limit) {
  Value zero = b.index(0), count = b.index(getExtent(b, offsets, 0));
  OffsetRange all{offsets, total, zero, count};
  EdgePair found = findPartitionPoints(
      b, {zero, zero}, {count, count}, {origin, limit},
      [&](Value key, Value at) {
        return b.test(CmpIPredicate::sle, all.read(b, at), key);
      });
  return {offsets, total, b.select(b.isZero(origin), zero, found[0]),
          b.select(b.test(CmpIPredicate::sge, limit, total), count, found[1])};
}

/// Checks the offset so many steps on, and marks it if it is not past `limit`.
/// Gives whether the tile has done with it.
Value TileSegments::mark(CodeBuilder &b, Value step, Value origin,
                         Value limit) const {
  Value index = b.add(b.add(own.begin, -1), step);
  auto visit = [&] {
    Value offset = own.read(b, index);
    Value isLast = b.test(CmpIPredicate::eq, b.add(index, 1),
                          b.index(getExtent(b, own.offsets, 0)));
    Value next = b.select(isLast, own.total, own.read(b, b.add(index, 1)));
    AssertOp::create(b, b.test(CmpIPredicate::ule, offset, own.total),
                     "offsets must lie from 0 to the number of elements");
    AssertOp::create(b, b.test(CmpIPredicate::sle, offset, next),
                     "offsets must not fall");
    // Only offsets that are out of order elsewhere can meet in this atomic.
    b.when(b.either(isLast, b.test(CmpIPredicate::ne, offset, next)), [&] {
      Type word = b.getI32Type();
      AtomicOp::create(b, word, "max", b.resize(step, word), marks,
                       b.sub(offset, origin));
    });
    return b.test(CmpIPredicate::sle, offset, limit);
  };
  return b.either(b.choose(b.test(CmpIPredicate::ult, index, own.end), visit,
                           b.integer(b.getI1Type(), 0)),
                  b.isZero(step));
}

TileSegments::TileSegments(CodeBuilder &b, OffsetRange range, Value origin,
                           int64_t length, Value isLast)
    : own(range) {
  Type word = b.getI32Type();
  marks = b.allocateShared(length + 1, word, "marks");
  FillOp::create(b, marks, b.integer(word, -1));
  Value limit = b.select(isLast, b.index(INT64_MAX), b.add(origin, length));
  int64_t batch =
      std::clamp<int64_t>(floorToPower(length / kOffsetsPerThread), kWarpSize,
                          kOffsetsPerThread * b.getLaunch().getSpanThreads());
  if (!isLast) {
    b.loop(b.add(b.sub(own.end, own.begin), 1), batch, "done", [&](Value done) {
      b.spread(batch,
               [&](Value step) { mark(b, b.add(done, step), origin, limit); });
    });
    return;
  }

  auto markBatch = [&](const State &state) -> State {
    Value votes = b.allocateFragment(batch, word, "votes");
    Value passed = b.allocateFragment(1, word, "passed");
    b.spread(batch, [&](Value step) {
      Value isDone = mark(b, b.add(state[0], step), origin, limit);
      StoreOp::create(b, b.resize(isDone, word), votes, step);
    });
    ReduceOp::create(b, b.getStringAttr("sum"), votes, passed,
                     b.getDenseI64ArrayAttr(0));
    Value count = b.resize(b.read(passed, b.index(0)), b.getIndexType());
    return {b.add(state[0], count),
            b.test(CmpIPredicate::eq, count, b.index(batch))};
  };
  State done = b.repeat(
      {b.index(0), b.integer(b.getI1Type(), 1)},
      [](const State &state) { return state[1]; }, markBatch);
  own.end = b.add(b.add(own.begin, -1), done[0]);
}

Value TileSegments::isOffset(CodeBuilder &b, Value at) const {
  return b.test(CmpIPredicate::sge, b.read(marks, at),
                b.integer(b.getI32Type(), 0));
}

void TileSegments::number(CodeBuilder &b, Value fragment, int dim) const {
  Type word = b.getI32Type();
  auto shape = getAsIndexOpFoldResult(b.getContext(), getShape(fragment));
  Value passed = b.allocateFragment(getShape(fragment), word, "passed");
  b.parallel(shape, [&](ValueRange at) {
    StoreOp::create(b, b.max(b.read(marks, at[dim]), b.integer(word, 0)),
                    passed, at);
  });
  b.scanInPlace("max", passed, dim);
  Value before = b.resize(b.add(own.begin, -1), b.getI64Type());
  b.parallel(shape, [&](ValueRange at) {
    StoreOp::create(b,
                    b.add(before, b.resize(b.read(passed, at), b.getI64Type())),
                    fragment, at);
  });
}
