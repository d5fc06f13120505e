//===- Search.cpp - A block searches sorted data in memory ----------------===//

#include "Schedule/Search.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static constexpr int64_t kProbes = 64;

EdgePair tile::findPartitionPoints(CodeBuilder &b, EdgePair begins,
                                   EdgePair ends, EdgePair keys,
                                   function_ref<Value(Value, Value)> holds) {
  auto isOpen = [&](const State &range) {
    return b.either(b.test(CmpIPredicate::slt, range[0], range[2]),
                    b.test(CmpIPredicate::slt, range[1], range[3]));
  };
  auto narrow = [&](const State &range) {
    EdgePair steps;
    for (size_t edge : {0, 1})
      steps[edge] = b.max(
          b.divideCeil(b.sub(range[edge + 2], range[edge]), b.index(kProbes)),
          b.index(1));
    Type word = b.getI32Type();
    Value votes = b.allocateFragment({2, kProbes}, word, "votes");
    Value passed = b.allocateFragment(2, word, "passed");
    b.parallel(
        {b.getIndexAttr(2), b.getIndexAttr(kProbes)}, [&](ValueRange at) {
          auto pick = [&](ArrayRef<Value> pair) {
            return b.select(b.isZero(at[0]), pair[0], pair[1]);
          };
          Value probe = b.add(
              b.add(pick(range), b.mul(b.add(at[1], 1), pick(steps))), -1);
          Value vote = b.choose(
              b.test(CmpIPredicate::slt, probe,
                     pick(ArrayRef(range).drop_front(2))),
              [&] { return b.resize(holds(pick(keys), probe), word); },
              b.integer(word, 0));
          StoreOp::create(b, vote, votes, at);
        });
    ReduceOp::create(b, b.getStringAttr("sum"), votes, passed,
                     b.getDenseI64ArrayAttr(1));

    State next(4);
    for (int64_t edge : {0, 1}) {
      Value count = b.resize(b.read(passed, b.index(edge)), b.getIndexType());
      next[edge] = b.add(range[edge], b.mul(count, steps[edge]));
      next[edge + 2] =
          b.min(b.add(b.add(next[edge], steps[edge]), -1), range[edge + 2]);
    }
    return next;
  };
  State found =
      b.repeat({begins[0], begins[1], ends[0], ends[1]}, isOpen, narrow);
  return {found[0], found[1]};
}
