//===- Threshold.cpp - A cheap test that spares most elements -------------===//

#include "Selection/Threshold.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kFewestGroups = 16;
/// Each group is compared with all others, at most so often for an element.
static constexpr int64_t kMostComparisons = 8;
/// A group takes its elements in runs, as a thread does.
static constexpr int64_t kLongestRun = 4;

/// The type in which elements are compared.
static Type getCompared(const EntryFormat &format) {
  Type element = format.getElement();
  return isNarrowFloat(element) ? Float32Type::get(element.getContext())
                                : element;
}

static Value widen(CodeBuilder &b, const EntryFormat &format, Value element) {
  return isNarrowFloat(element.getType())
             ? convertScalar(b, element, element.getType(), getCompared(format))
             : element;
}

static Value isBetter(CodeBuilder &b, const EntryFormat &format, Value first,
                      Value second) {
  if (!format.isDescending())
    std::swap(first, second);
  if (isa<FloatType>(first.getType()))
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, first, second);
  return b.test(isUnsigned(format.getElement()) ? arith::CmpIPredicate::ugt
                                                : arith::CmpIPredicate::sgt,
                first, second);
}

Value tile::mayReach(CodeBuilder &b, const EntryFormat &format, Value element,
                     Value threshold) {
  threshold = widen(b, format, threshold);
  return b.negate(isBetter(b, format, threshold, widen(b, format, element)));
}

int64_t tile::countGroups(const EntryFormat &format, int64_t length,
                          int64_t k) {
  int64_t groups =
      std::max(2 * static_cast<int64_t>(llvm::PowerOf2Ceil(k)), kFewestGroups);
  bool pays =
      4 * groups <= length && groups * groups <= kMostComparisons * length;
  return pays && !format.getElement().isInteger(1) ? groups : 0;
}

/// What loses to every element, or with `wins` what none beats.
static Value getExtreme(CodeBuilder &b, const EntryFormat &format, bool wins) {
  using enum Operator;
  Type type = getCompared(format);
  bool isLowest = format.isDescending() != wins;
  Operator op = isa<FloatType>(type) ? (isLowest ? Maximum : Minimum)
                : isUnsigned(type)   ? (isLowest ? MaxU : MinU)
                                     : (isLowest ? MaxS : MinS);
  return createIdentity(b, op, getValueType(type));
}

Value tile::findThresholds(CodeBuilder &b, const EntryFormat &format,
                           Value elements, int dim, Value count, int64_t k) {
  auto forEach = [&](ArrayRef<int64_t> shape,
                     function_ref<void(ValueRange)> body) {
    b.parallel(shape, body);
  };
  auto reduce = [&](bool takesBest, Value source, Value dest,
                    ArrayRef<int64_t> dims) {
    ReduceOp::create(
        b, b.getStringAttr(format.isDescending() == takesBest ? "max" : "min"),
        source, dest, b.getDenseI64ArrayAttr(dims));
  };
  Type type = getCompared(format);
  SmallVector<int64_t> shape(getShape(elements));
  Value real = b.allocateFragment(shape, type, "real");
  forEach(shape, [&](ValueRange at) {
    Value element = widen(b, format, b.read(elements, at));
    StoreOp::create(
        b,
        b.select(b.compare(arith::CmpIPredicate::slt, at[dim], count), element,
                 getExtreme(b, format, /*wins=*/false)),
        real, at);
  });

  // A NaN is skipped, which only makes a group's best seem worse than it is.
  int64_t length = shape[dim], groups = countGroups(format, length, k);
  int64_t run = std::gcd(length / groups, kLongestRun);
  int64_t outer = ShapedType::getNumElements(ArrayRef(shape).take_front(dim));
  int64_t inner =
      ShapedType::getNumElements(ArrayRef(shape).drop_front(dim + 1));
  SmallVector<int64_t> dealt = {outer, length / groups / run, groups, run,
                                inner};
  SmallVector<int64_t> grouped = {outer, groups, inner};
  Value best = b.allocateFragment(grouped, type, "best");
  reduce(true, ReshapeOp::create(b, getReshapedType(real, dealt), real), best,
         {1, 3});
  Value shared = b.allocateShared(grouped, type, "best");
  CopyOp::create(b, best, ValueRange(), shared, ValueRange(), /*pad=*/nullptr,
                 /*shape=*/nullptr);

  Value leaders = b.allocateFragment(grouped, type, "leaders");
  forEach(grouped, [&](ValueRange at) {
    Type word = b.getI32Type();
    Value own = b.read(best, at);
    Value rank =
        b.unroll(groups, "group", {b.integer(word, 0)},
                 [&](Value group, const State &sum) -> State {
                   Value other = b.read(shared, {at[0], group, at[2]});
                   return {
                       b.add(sum.front(),
                             b.resize(isBetter(b, format, other, own), word))};
                 })
            .front();
    Value leads = b.test(arith::CmpIPredicate::slt, rank, b.integer(word, k));
    StoreOp::create(b,
                    b.select(leads, own, getExtreme(b, format, /*wins=*/true)),
                    leaders, at);
  });
  shape[dim] = 1;
  Value thresholds = b.allocateFragment({outer, 1, inner}, type, "threshold");
  reduce(false, leaders, thresholds, 1);
  return ReshapeOp::create(b, getReshapedType(thresholds, shape), thresholds);
}

State tile::makeBound(CodeBuilder &b, const EntryFormat &format,
                      Value threshold, int64_t length) {
  // The worst threshold also stands for groups of NaNs, or of nothing.
  Value isReached =
      isBetter(b, format, threshold, getExtreme(b, format, /*wins=*/false));
  Value element = isNarrowFloat(format.getElement())
                      ? convertScalar(b, threshold, threshold.getType(),
                                      format.getElement())
                      : threshold;
  return selectState(b, isReached, format.encode(b, element, b.index(length)),
                     format.getConstant(b, -1));
}
