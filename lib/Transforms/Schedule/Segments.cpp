//===- Segments.cpp - The segments that meet one tile ---------------------===//

#include "Schedule/Segments.h"

#include "Extents.h"
#include "Linalg/Host.h"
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

Value TileSegments::getOffset(CodeBuilder &b, Value segment) const {
  return b.resize(convertScalar(b, b.read(offsets, segment),
                                getElementType(offsets), b.getI64Type()),
                  b.getIndexType());
}

TileSegments::TileSegments(CodeBuilder &b, Value offsets, Value origin,
                           int64_t length, Value total)
    : offsets(offsets) {
  Value zero = b.index(0), count = b.index(getExtent(b, offsets, 0));
  Value limit = b.add(origin, length);
  EdgePair found = findPartitionPoints(
      b, {zero, zero}, {count, count}, {origin, limit},
      [&](Value key, Value at) {
        return b.test(CmpIPredicate::sle, getOffset(b, at), key);
      });
  begin = b.select(b.isZero(origin), zero, found[0]);
  end = b.select(b.test(CmpIPredicate::sge, limit, total), count, found[1]);

  Type word = b.getI32Type();
  marks = b.allocateShared(length + 1, word, "marks");
  FillOp::create(b, marks, b.integer(word, -1));
  Value before = b.add(begin, -1);
  auto visit = [&](Value step) {
    Value index = b.add(before, step);
    b.when(b.test(CmpIPredicate::ult, index, end), [&] {
      Value offset = getOffset(b, index);
      Value isLast = b.test(CmpIPredicate::eq, b.add(index, 1), count);
      Value next = b.select(isLast, total, getOffset(b, b.add(index, 1)));
      AssertOp::create(b, b.test(CmpIPredicate::ule, offset, total),
                       "offsets must lie from 0 to the number of elements");
      AssertOp::create(b, b.test(CmpIPredicate::sle, offset, next),
                       "offsets must not fall");
      // Only offsets that are out of order elsewhere can meet in this atomic.
      b.when(b.either(isLast, b.test(CmpIPredicate::ne, offset, next)), [&] {
        AtomicOp::create(b, word, "max", b.resize(step, word), marks,
                         b.sub(offset, origin));
      });
    });
  };
  int64_t batch = kOffsetsPerThread * b.getLaunch().getSpanThreads();
  b.loop(b.sub(end, before), batch, "done", [&](Value done) {
    b.parallel({b.getIndexAttr(batch)},
               [&](ValueRange at) { visit(b.add(done, at.front())); });
  });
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
  Value before = b.resize(b.add(begin, -1), b.getI64Type());
  b.parallel(shape, [&](ValueRange at) {
    StoreOp::create(
        b, b.add(before, b.resize(b.read(passed, at), b.getI64Type())),
        fragment, at);
  });
}

std::pair<Value, Value> TileSegments::getEnding(CodeBuilder &b) const {
  Value first = b.max(b.add(begin, -1), b.index(0));
  return {first, b.sub(b.add(end, -1), first)};
}
