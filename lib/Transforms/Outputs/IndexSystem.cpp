//===- IndexSystem.cpp - Indices as sums of bounded counters --------------===//

#include "Outputs/IndexSystem.h"

#include "mlir/IR/Matchers.h"
#include "llvm/Support/CheckedArithmetic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile;
using Sum = IndexSystem::Sum;
using Weight = IndexSystem::Weight;
using Predicate = arith::CmpIPredicate;

/// No index that a person writes is deeper.
static constexpr int kDeepestIndex = 64;
/// What a step counts for if it follows both operands, and remembers neither.
static constexpr int kBranchingDepth = 6;

//===----------------------------------------------------------------------===//
// Sums
//===----------------------------------------------------------------------===//

static bool isEarlier(Value a, Value b) {
  Operation *lhs = a.getDefiningOp(), *rhs = b.getDefiningOp();
  if (lhs && rhs)
    return lhs->isBeforeInBlock(rhs);
  return lhs || rhs ? !lhs
                    : cast<BlockArgument>(a).getArgNumber() <
                          cast<BlockArgument>(b).getArgNumber();
}

static std::optional<Weight> multiplyWeights(Weight lhs, const Weight &rhs) {
  std::optional<int64_t> product = llvm::checkedMul(lhs.constant, rhs.constant);
  if (!product || *product == INT64_MIN)
    return std::nullopt;
  lhs.constant = *product;
  llvm::append_range(lhs.factors, rhs.factors);
  llvm::sort(lhs.factors, isEarlier);
  return lhs;
}

static std::optional<Weight> divideWeights(Weight lhs, const Weight &rhs) {
  if (lhs.constant % rhs.constant != 0)
    return std::nullopt;
  lhs.constant /= rhs.constant;
  for (Value factor : rhs.factors) {
    auto *found = llvm::find(lhs.factors, factor);
    if (found == lhs.factors.end())
      return std::nullopt;
    lhs.factors.erase(found);
  }
  return lhs;
}

Weight IndexSystem::getWeight(Value factor) {
  if (std::optional<int64_t> number = getConstantIntValue(factor))
    return {*number};
  if (auto product = factor.getDefiningOp<arith::MulIOp>();
      product && depth < kDeepestIndex) {
    llvm::SaveAndRestore deeper(depth, depth + kBranchingDepth);
    if (std::optional<Weight> weight = multiplyWeights(
            getWeight(product.getLhs()), getWeight(product.getRhs())))
      return *weight;
  }
  require(host.isAtMost(host.number(1), factor));
  return {1, {factor}};
}

Value IndexSystem::evaluate(const Weight &weight) {
  Value product = host.number(weight.constant);
  for (Value factor : weight.factors)
    product = host.multiply(factor, product);
  return product;
}

Sum IndexSystem::addCounter() {
  return {host.number(0), {{counters++, Weight()}}};
}

Sum IndexSystem::add(const Sum &lhs, const Sum &rhs) {
  Sum sum{host.add(lhs.offset, rhs.offset), lhs.terms};
  for (const auto &[counter, weight] : rhs.terms) {
    auto [term, isNew] = sum.terms.try_emplace(counter, weight);
    if (isNew)
      continue;
    std::optional<int64_t> total =
        llvm::checkedAdd(term->second.constant, weight.constant);
    if (!total || *total == INT64_MIN || term->second.factors != weight.factors)
      giveUp();
    else if (*total == 0)
      sum.terms.erase(term);
    else
      term->second.constant = *total;
  }
  return sum;
}

Sum IndexSystem::subtract(const Sum &lhs, const Sum &rhs) {
  Sum negated{host.number(0), rhs.terms};
  for (auto &[counter, weight] : negated.terms)
    weight.constant = -weight.constant;
  return add({host.subtract(lhs.offset, rhs.offset), lhs.terms}, negated);
}

Sum IndexSystem::multiply(const Sum &lhs, const Sum &rhs) {
  if (lhs.terms.empty() && !rhs.terms.empty())
    return multiply(rhs, lhs);
  if (!rhs.terms.empty())
    giveUp();
  Sum product{host.multiply(lhs.offset, rhs.offset)};
  for (const auto &[counter, weight] : lhs.terms) {
    std::optional<Weight> scaled =
        multiplyWeights(weight, getWeight(rhs.offset));
    if (!scaled)
      giveUp();
    else if (scaled->constant != 0)
      product.terms[counter] = *scaled;
  }
  return product;
}

//===----------------------------------------------------------------------===//
// Reading the program
//===----------------------------------------------------------------------===//

static bool isSignedCast(Operation *op) {
  return isa_and_nonnull<arith::IndexCastOp, arith::ExtSIOp, arith::TruncIOp>(
             op) &&
         getBitWidth(op->getOperand(0).getType()) >= 32 &&
         getBitWidth(op->getResult(0).getType()) >= 32;
}

Sum IndexSystem::read(OpFoldResult index) {
  auto value = dyn_cast<Value>(index);
  if (!value)
    return constant(*getConstantIntValue(index));
  if (Value lifted = host.liftIndex(value))
    return {lifted};
  unsigned width = getBitWidth(value.getType());
  isNarrow |= width < 64;
  if (width < 32 || depth >= kDeepestIndex) {
    giveUp();
    return constant(0);
  }
  if (auto known = sums.find(value); known != sums.end())
    return known->second;
  llvm::SaveAndRestore deeper(depth, depth + 1);
  Sum sum = compute(value);
  return sums[value] = sum;
}

Sum IndexSystem::compute(Value value) {
  using namespace arith;
  Operation *op = value.getDefiningOp();
  auto operand = [&](unsigned number) { return read(op->getOperand(number)); };
  if (isSignedCast(op))
    return operand(0);
  if (isa_and_nonnull<IndexCastUIOp, ExtUIOp>(op)) {
    assumeNotNegative(operand(0));
    return operand(0);
  }
  if (isa_and_nonnull<AddIOp>(op))
    return add(operand(0), operand(1));
  if (isa_and_nonnull<SubIOp>(op))
    return subtract(operand(0), operand(1));
  if (isa_and_nonnull<MulIOp>(op))
    return multiply(operand(0), operand(1));
  if (isa_and_nonnull<DivSIOp, DivUIOp, FloorDivSIOp, RemSIOp, RemUIOp>(op))
    return divide(operand(0), operand(1), isa<RemSIOp, RemUIOp>(op));
  if (isa_and_nonnull<ShLIOp, ShRSIOp, ShRUIOp, AndIOp>(op))
    return computeBits(op);
  if (isa_and_nonnull<MinSIOp, MinUIOp, MaxSIOp, MaxUIOp, SelectOp>(op))
    return chooseOperand(op);
  giveUp();
  return constant(0);
}

/// A shift or a mask that stands for arithmetic with a power of two.
Sum IndexSystem::computeBits(Operation *op) {
  Sum operand = read(op->getOperand(0));
  Value lifted = host.liftIndex(op->getOperand(1));
  int64_t bits = lifted ? getConstantIntValue(lifted).value_or(-1) : -1;
  bool isMask = isa<arith::AndIOp>(op);
  if (bits < 0 ||
      (isMask ? bits >= INT32_MAX || !llvm::isMask_64(bits) : bits > 30)) {
    giveUp();
    return operand;
  }
  Sum power = constant(isMask ? bits + 1 : int64_t{1} << bits);
  return isa<arith::ShLIOp>(op) ? multiply(operand, power)
                                : divide(operand, power, isMask);
}

Sum IndexSystem::divide(const Sum &whole, const Sum &divisor,
                        bool wantsRemainder) {
  if (!divisor.terms.empty())
    giveUp();
  if (divisor.offset == host.number(1))
    return wantsRemainder ? constant(0) : whole;
  auto split = llvm::find_if(splits, [&](const Split &split) {
    return split.divisor == divisor.offset &&
           split.whole.offset == whole.offset &&
           split.whole.terms == whole.terms;
  });
  if (split == splits.end()) {
    split =
        splits.insert(split, {whole, divisor.offset, counters, counters + 1});
    counters += 2;
  }
  return {host.number(0),
          {{wantsRemainder ? split->remainder : split->quotient, Weight()}}};
}

/// Takes the side that ordinary indices take: within a clamp, and not wrapped
/// around from below 0.
Sum IndexSystem::chooseOperand(Operation *op) {
  if (auto select = dyn_cast<arith::SelectOp>(op)) {
    auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
    bool isUsual = compare && compare.getPredicate() != Predicate::ne &&
                   !(compare.getPredicate() == Predicate::slt &&
                     matchPattern(compare.getRhs(), m_Zero()));
    assume(select.getCondition(), isUsual);
    return read(isUsual ? select.getTrueValue() : select.getFalseValue());
  }
  Sum chosen = read(op->getOperand(0)), limit = read(op->getOperand(1));
  if (chosen.terms.empty())
    std::swap(chosen, limit);
  if (isa<arith::MinUIOp, arith::MaxUIOp>(op))
    for (const Sum &sum : {chosen, limit})
      assumeNotNegative(sum);
  assumeNotNegative(isa<arith::MinSIOp, arith::MinUIOp>(op)
                        ? subtract(limit, chosen)
                        : subtract(chosen, limit));
  return chosen;
}

//===----------------------------------------------------------------------===//
// Bounds
//===----------------------------------------------------------------------===//

void IndexSystem::assumeLess(const Sum &lhs, const Sum &rhs) {
  Sum excess =
      subtract({host.number(0), lhs.terms}, {host.number(0), rhs.terms});
  bounds.push_back({excess.terms, host.subtract(rhs.offset, lhs.offset)});
}

/// An extent is clamped at a ragged edge, so here a minimum keeps both its
/// sides.
void IndexSystem::assumeLess(const Sum &lhs, OpFoldResult rhs) {
  using namespace arith;
  auto value = dyn_cast<Value>(rhs);
  Operation *op = value ? value.getDefiningOp() : nullptr;
  if (!op || host.lift(value) || depth >= kDeepestIndex ||
      getBitWidth(value.getType()) < 32)
    return assumeLess(lhs, read(rhs));
  isNarrow |= getBitWidth(value.getType()) < 64;
  llvm::SaveAndRestore deeper(
      depth, depth + (isa<MinSIOp, MinUIOp>(op) ? kBranchingDepth : 1));
  if (isSignedCast(op))
    return assumeLess(lhs, op->getOperand(0));
  if (op->getNumOperands() != 2)
    return assumeLess(lhs, read(rhs));

  Value a = op->getOperand(0), b = op->getOperand(1);
  if (op->hasTrait<OpTrait::IsCommutative>() && host.lift(a))
    std::swap(a, b);
  if (isa<MinUIOp, DivUIOp, CeilDivUIOp>(op))
    assumeLess(constant(-1), a);
  if (isa<MinSIOp, MinUIOp>(op)) {
    assumeLess(lhs, a);
    return assumeLess(lhs, b);
  }
  if (isa<MaxSIOp>(op))
    return assumeLess(lhs, a);
  if (isa<AddIOp>(op))
    return assumeLess(subtract(lhs, read(b)), a);
  if (isa<SubIOp>(op))
    return assumeLess(add(lhs, read(b)), a);
  if (!isa<DivSIOp, DivUIOp, FloorDivSIOp, CeilDivSIOp, CeilDivUIOp>(op) ||
      !host.lift(b))
    return assumeLess(lhs, read(rhs));
  // A count of trips, which may depend on where the loop starts.
  Sum step = read(b), scaled = multiply(lhs, step);
  assumeLess(constant(0), step);
  assumeLess(isa<CeilDivSIOp, CeilDivUIOp>(op)
                 ? scaled
                 : add(scaled, subtract(step, constant(1))),
             a);
}

void IndexSystem::assumeNotNegative(const Sum &sum) {
  assumeLess(constant(-1), sum);
}

void IndexSystem::assumeComparison(Predicate predicate, Value lhs, Value rhs) {
  using enum Predicate;
  if (llvm::is_contained({sgt, sge, ugt, uge}, predicate))
    std::swap(lhs, rhs);
  Sum left = read(lhs);
  if (llvm::is_contained({ult, ule, ugt, uge}, predicate))
    assumeNotNegative(left);
  if (llvm::is_contained({slt, sgt, ult, ugt}, predicate))
    return assumeLess(left, rhs);
  if (predicate == ne)
    return giveUp();
  if (predicate != eq)
    return assumeLess(subtract(left, constant(1)), rhs);

  Sum right = read(rhs);
  if (left.terms.empty())
    std::swap(left, right);
  assumeNotNegative(subtract(left, right));
  assumeNotNegative(subtract(right, left));
  if (right.terms.empty() && left.terms.size() == 1 &&
      left.terms.begin()->second == Weight())
    pinned[left.terms.begin()->first] =
        host.subtract(right.offset, left.offset);
}

void IndexSystem::assume(Value condition, bool isTrue) {
  if (Value lifted = host.lift(condition))
    return require(isTrue ? lifted
                          : host.make<arith::XOrIOp>(lifted, host.truth(true)));
  Operation *op = condition.getDefiningOp();
  if (!op || depth >= kDeepestIndex)
    return giveUp();
  llvm::SaveAndRestore deeper(depth, depth + kBranchingDepth);
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return assumeComparison(
        isTrue ? compare.getPredicate()
               : arith::invertPredicate(compare.getPredicate()),
        compare.getLhs(), compare.getRhs());
  if (isa<arith::XOrIOp>(op) && matchPattern(op->getOperand(1), m_One()))
    return assume(op->getOperand(0), !isTrue);
  if (!isa<arith::AndIOp, arith::OrIOp>(op))
    return giveUp();
  // Where one side would do, a sign test is the likeliest to be settled.
  if (isa<arith::AndIOp>(op) == isTrue)
    assume(op->getOperand(0), isTrue);
  assume(op->getOperand(1), isTrue);
}

//===----------------------------------------------------------------------===//
// Solving
//===----------------------------------------------------------------------===//

/// One setting of the counters that no index uses is enough.
void IndexSystem::fixOtherCounters(const DenseSet<Counter> &used) {
  for (auto [counter, value] : pinned)
    if (!used.contains(counter))
      require(host.isAtMost(host.number(0), value));
  for (Bound &bound : bounds) {
    std::erase_if(bound.terms, [&](const auto &term) {
      const auto &[counter, weight] = term;
      if (Value value = pinned.lookup(counter);
          value && !used.contains(counter))
        bound.limit =
            host.subtract(bound.limit, host.multiply(value, evaluate(weight)));
      // A negative term only helps its bound.
      return !used.contains(counter) || weight.constant < 0;
    });
  }
}

/// The factor by which a bound's terms are some of `terms`, if there is one.
static std::optional<Weight>
findScale(const std::map<IndexSystem::Counter, Weight> &part,
          const std::map<IndexSystem::Counter, Weight> &terms) {
  std::optional<Weight> scale;
  for (const auto &[counter, weight] : part) {
    auto term = terms.find(counter);
    std::optional<Weight> ratio = term == terms.end()
                                      ? std::nullopt
                                      : divideWeights(term->second, weight);
    if (!ratio || (scale && scale != ratio))
      return std::nullopt;
    scale = ratio;
  }
  return scale;
}

Value IndexSystem::getReach(const std::map<Counter, Weight> &terms) {
  SmallVector<std::pair<Counter, Weight>> digits(terms.begin(), terms.end());
  llvm::sort(digits, [](const auto &a, const auto &b) {
    return std::tuple(a.second.factors.size(), a.second.constant, a.first) <
           std::tuple(b.second.factors.size(), b.second.constant, b.first);
  });
  std::map<Counter, Weight> lesser;
  Value reach = host.number(1);
  for (const auto &[counter, weight] : digits) {
    if (weight.constant < 0)
      giveUp();
    if (reach)
      require(host.isAtMost(evaluate(weight), reach));
    lesser[counter] = weight;
    reach = nullptr;
    // A part of a sum is at most the whole, so a short whole keeps the bound.
    std::erase_if(bounds, [&](const Bound &bound) {
      std::optional<Weight> scale = findScale(bound.terms, lesser);
      if (!scale)
        return false;
      Value limit = host.multiply(bound.limit, evaluate(*scale));
      reach = reach ? host.make<arith::MinSIOp>(reach, limit) : limit;
      return true;
    });
  }
  return reach;
}

/// A counter that is only ever 0 is no digit, whatever its weight.
void IndexSystem::dropIdleCounters(Sum &sum) {
  for (const Bound &bound : bounds)
    if (bound.terms.size() == 1 && bound.terms.begin()->second.constant > 0 &&
        bound.terms.begin()->second.factors.empty() &&
        getConstantIntValue(bound.limit).value_or(INT64_MAX) <=
            bound.terms.begin()->second.constant)
      if (Counter idle = bound.terms.begin()->first; sum.terms.erase(idle))
        pinned.erase(idle);
}

WrittenBox IndexSystem::solve(SmallVector<Sum> indices,
                              ArrayRef<Value> extents) {
  DenseSet<Counter> used;
  auto use = [&](Sum &sum) {
    dropIdleCounters(sum);
    for (Counter counter : llvm::make_first_range(sum.terms))
      if (!used.insert(counter).second)
        giveUp();
  };
  llvm::for_each(indices, use);
  for (Split &split : splits)
    use(split.whole);

  for (const Split &split : splits) {
    fixOtherCounters(used);
    Value reach = getReach(split.whole.terms);
    require(host.isAtMost(host.number(1), split.divisor));
    require(host.make<arith::CmpIOp>(Predicate::eq, split.whole.offset,
                                     host.number(0)));
    bounds.push_back({{{split.remainder, Weight()}}, split.divisor});
    if (!reach)
      continue;
    Weight weight = getWeight(reach), unit = getWeight(split.divisor);
    std::optional<Weight> exact =
        unit.constant > 0 ? divideWeights(weight, unit) : std::nullopt;
    bounds.push_back({{{split.quotient, Weight()}},
                      exact ? evaluate(*exact)
                            : host.make<arith::DivSIOp>(reach, split.divisor)});
  }
  fixOtherCounters(used);

  WrittenBox box;
  for (auto [index, extent] : llvm::zip_equal(indices, extents)) {
    bool descends =
        !index.terms.empty() && index.terms.begin()->second.constant < 0;
    Value reach =
        getReach(descends ? subtract(constant(0), index).terms : index.terms);
    Value begin = index.offset, end = reach ? host.add(begin, reach) : extent;
    if (descends) {
      end = host.add(index.offset, host.number(1));
      begin = reach ? host.subtract(end, reach) : host.number(0);
    }
    box.ranges.push_back({begin, end, extent});
    if (isNarrow)
      require(host.isAtMost(extent, host.number(INT32_MAX)));
  }
  for (const Bound &bound : bounds)
    require(bound.terms.empty() ? host.isAtMost(host.number(1), bound.limit)
                                : host.truth(false));
  box.holds = holds;
  return box;
}
