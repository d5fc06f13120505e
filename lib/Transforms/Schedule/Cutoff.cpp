//===- Cutoff.cpp - A block finds a row's cut-off -------------------------===//
//
// A radix select streams the row for each digit, until the entries that still
// match fit a pool in shared memory. That usually takes two passes.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Cutoff.h"

#include "Schedule/Device.h"
#include "Schedule/SelectRules.h"
#include "Selection/RadixSelect.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static constexpr unsigned kShortRowDigitBits = 8;
static constexpr unsigned kLongRowDigitBits = 11;

/// The least total that is at least that share of the whole.
static Value takeShare(CodeBuilder &b, Value share, Value total) {
  Type real = b.getF64Type();
  Value product =
      arith::MulFOp::create(b, convertScalar(b, share, share.getType(), real),
                            convertScalar(b, total, total.getType(), real));
  return convertScalar(b, math::CeilOp::create(b, product), real,
                       total.getType());
}

void tile::emitCutoff(CodeBuilder &b, const FusedProblem &problem,
                      FusedRows &rows, FusedTile &tile, CutoffOp op) {
  bool isWeighted = static_cast<bool>(op.getWeights());
  SmallVector<Value, 2> inputs = {op.getSource()};
  if (isWeighted)
    inputs.push_back(op.getWeights());
  tile.hoist(inputs, problem.row);
  Value target = b.read(tile.compute(op.getTarget(), rows.kept),
                        SmallVector<Value>(problem.getRank(), b.index(0)));

  EntryFormat format = getEntryFormat(problem, op);
  int64_t longest = getLongestRow(problem);
  int64_t capacity = std::clamp<int64_t>(
      longest, 1,
      floorToPower(kPoolBytes / (format.getBytes() + (isWeighted ? 8 : 0))));
  EntryPool pool(b, format, capacity, longest, isWeighted);
  pool.setCount(capacity + 1);
  RadixSelect radix(b, format,
                    {.digitBits = longest > int64_t{1} << kLongRowDigitBits
                                      ? kLongRowDigitBits
                                      : kShortRowDigitBits,
                     .isWide = isWeighted || longest > UINT32_MAX,
                     .peelsFirstStep = true});

  auto streamRow = [&](Value step) {
    // At first every entry matches, which is too many for the pool.
    bool isFirst = isZeroInteger(step), pools = !isFirst || longest <= capacity;
    auto take = [&](Value position, ValueRange values) {
      State entry = format.encode(b, values.front(), position);
      Value weight = isWeighted ? values.back() : nullptr;
      Value counts = weight && pools ? b.test(CmpIPredicate::ne, weight,
                                              b.integer(weight.getType(), 0))
                                     : nullptr;
      b.when(b.both(isFirst ? nullptr : radix.matches(entry), counts), [&] {
        radix.count(entry, weight);
        if (pools)
          pool.add(entry, weight);
      });
    };
    if (pools)
      pool.setCount(0);
    rows.walk(
        tile, inputs,
        [&](FusedTile &current) {
          current.forEachElement(
              inputs, [&](ValueRange, Value position, ValueRange values) {
                // Back ends then compute a weight only where it may count.
                b.when(isFirst ? nullptr : radix.mayMatch(values.front()),
                       [&] { take(position, values); });
              });
        },
        b.isZero(b.wrap(step, b.index(2))));
  };
  auto readPool = [&] {
    pool.forEach([&](const State &entry, Value weight) {
      b.when(radix.matches(entry), [&] { radix.count(entry, weight); });
    });
  };
  State found = radix.run(
      [&](Value step) {
        if (isZeroInteger(step))
          return streamRow(step);
        if (longest <= capacity)
          return readPool();
        b.when(b.test(CmpIPredicate::ule, pool.getCount(), b.index(capacity)),
               readPool, [&] { streamRow(step); });
      },
      [&](Value total) {
        return isWeighted ? takeShare(b, target, total) : target;
      });

  Value value = format.decodeValue(b, found);
  FillOp::create(b, tile.provide(op.getValue(), "cutoff"), value);
  Value position = format.decodePosition(b, found);
  FillOp::create(b, tile.provide(op.getPosition(), "cutoff_position"),
                 position);
}
