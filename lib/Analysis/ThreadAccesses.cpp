//===- ThreadAccesses.cpp - Which threads reach which elements ------------===//

#include "tile/Analysis/ThreadAccesses.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/InductionVar.h"
#include "tile/Dialect/Scalars.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// The elements that are listed for one access. Past that, a loop's induction
/// variable stands for every multiple of its step.
static constexpr uint64_t kMostListedElements = 1 << 18;
static constexpr int64_t kMostListedValues = 16;
static constexpr int kSeveralThreads = -1;

SmallVector<APInt, 0> ThreadValues::compute(Value value) {
  SmallVector<APInt, 0> results;
  if (APInt constant; matchPattern(value, m_ConstantInt(&constant))) {
    results.assign(threads, constant);
    return results;
  }
  if (value.getDefiningOp<ThreadIdOp>()) {
    for (size_t thread : llvm::seq(threads))
      results.emplace_back(IndexType::kInternalStorageBitWidth, thread);
    return results;
  }
  // The range of an op on constants is its result, and unlike a fold it cannot
  // change the op.
  auto op = value.getDefiningOp<InferIntRangeInterface>();
  if (!op || !value.getType().isIntOrIndex() ||
      !isa<arith::ArithDialect>(op->getDialect()))
    return {};
  SmallVector<ArrayRef<APInt>> operands;
  for (Value operand : op->getOperands())
    if (operands.emplace_back(get(operand)).empty())
      return {};
  for (size_t thread : llvm::seq(threads)) {
    auto ranges = llvm::map_to_vector<3>(operands, [&](ArrayRef<APInt> each) {
      return ConstantIntRanges::constant(each[thread]);
    });
    std::optional<APInt> result;
    op.inferResultRanges(ranges, [&](Value, const ConstantIntRanges &range) {
      result = range.getConstantValue();
    });
    if (!result)
      return {};
    results.push_back(*result);
  }
  return results;
}

ArrayRef<APInt> ThreadValues::get(Value value) {
  if (!known.contains(value)) {
    SmallVector<APInt, 0> results = compute(value);
    known[value] = std::move(results);
  }
  return known[value];
}

ThreadAccesses::ThreadAccesses(Operation *scope, const Uniformity &uniformity,
                               ThreadValues &values)
    : scope(scope), uniformity(uniformity), values(values),
      reader([&values](Value value) { return !values.get(value).empty(); }) {}

/// Whether every thread has the same `value` throughout the scope.
bool ThreadAccesses::isFixed(Value value) {
  if (uniformity.varies(value))
    return false;
  if (!scope->isAncestor(value.getParentRegion()->getParentOp()))
    return true;
  if (auto known = fixed.find(value); known != fixed.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  bool result =
      op && op->getNumRegions() == 0 &&
      (isMemoryEffectFree(op) || isa<AllocOp>(op)) &&
      llvm::all_of(op->getOperands(), [&](Value v) { return isFixed(v); });
  return fixed[value] = result;
}

/// One with few values, such as `(j + thread) % 4`, may take any of them.
void ThreadAccesses::addUnknown(Index &index, Value term, int64_t factor) {
  IndexFacts range = IndexAnalysis().get(term);
  if (range.getMin() >= 0 && range.getMax() < kMostListedValues)
    index.ivs.push_back({factor, range.getMax() + 1});
  else
    index.modulus = std::gcd(index.modulus, factor);
}

void ThreadAccesses::addTerm(Index &index, Value term, int64_t factor) {
  if (ArrayRef<APInt> numbers = values.get(term); !numbers.empty()) {
    for (auto [offset, number] : llvm::zip_equal(index.offsets, numbers)) {
      if (isSmall(number.getSExtValue()) && isSmall(offset))
        offset += number.getSExtValue() * factor;
      if (!isSmall(number.getSExtValue()) || !isSmall(offset))
        index.modulus = 1;
    }
    return;
  }
  if (isFixed(term)) {
    if (failed(addMultiple(index.fixed, {0, {{term, 1}}}, factor)))
      index.modulus = 1;
    return;
  }

  scf::ForOp loop = getLoopOfInductionVar(term);
  int64_t step = loop && scope->isAncestor(loop) && !loop.getUnsignedCmp()
                     ? getConstantIntValue(loop.getStep()).value_or(0)
                     : 0;
  if (step < 1 || !isSmall(step))
    return addUnknown(index, term, factor);
  add(index, loop.getLowerBound(), factor);
  Index length = getIndex(loop.getUpperBound(), loop.getLowerBound());
  if (length.isKnown() && isSmall(step * factor))
    index.ivs.push_back(
        {step * factor,
         llvm::divideCeilSigned(
             std::max<int64_t>(*llvm::max_element(length.offsets), 1), step)});
  else
    index.modulus = std::gcd(index.modulus, step * factor);
}

void ThreadAccesses::add(Index &index, Value value, int64_t factor) {
  LinearForm form;
  if (failed(addMultiple(form, reader.read(value), factor))) {
    index.modulus = 1;
    return;
  }
  for (int64_t &offset : index.offsets)
    offset += form.constant;
  for (auto [term, multiple] : form.terms)
    addTerm(index, term, multiple);
}

ThreadAccesses::Index ThreadAccesses::getIndex(Value added, Value subtracted) {
  Index index;
  index.offsets.resize(values.getThreadCount());
  add(index, added, 1);
  if (subtracted)
    add(index, subtracted, -1);
  return index;
}

void ThreadAccesses::findConditions(Operation *op, Facts &facts) {
  SetVector<llvm::PointerIntPair<Value, 1, bool>> found;
  for (; !isa<LaunchOp>(op); op = op->getParentOp())
    if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp()))
      found.insert({branch.getCondition(),
                    op->getParentRegion() == &branch.getThenRegion()});

  facts.runners.resize(values.getThreadCount(), true);
  for (size_t next = 0; next < found.size(); ++next) {
    auto [condition, holds] = found[next];
    Operation *definition = condition.getDefiningOp();
    if (holds ? isa_and_nonnull<arith::AndIOp>(definition)
              : isa_and_nonnull<arith::OrIOp>(definition)) {
      for (Value part : definition->getOperands())
        found.insert({part, holds});
      continue;
    }
    facts.conditions.emplace_back(condition, holds);
    for (auto [thread, bit] : llvm::enumerate(values.get(condition)))
      if (bit.isOne() != holds)
        facts.runners.reset(thread);
  }
}

ThreadAccesses::Facts &ThreadAccesses::getFacts(const Access &access) {
  std::unique_ptr<Facts> &entry = facts[access.op];
  if (entry)
    return *entry;
  entry = std::make_unique<Facts>();
  findConditions(access.op, *entry);
  uint64_t listed = entry->runners.count();
  for (Value value : access.indices) {
    Index &index = entry->indices.emplace_back(getIndex(value));
    std::ranges::sort(index.ivs, {}, &Index::InductionVar::count);
    llvm::erase_if(index.ivs, [&](Index::InductionVar iv) {
      uint64_t more = llvm::SaturatingMultiply<uint64_t>(listed, iv.count);
      if (more > kMostListedElements)
        index.modulus = std::gcd(index.modulus, iv.step);
      else
        listed = more;
      return more > kMostListedElements;
    });
  }
  return *entry;
}

/// In the order of the hashes. Two elements with one hash only cost a barrier.
const ThreadAccesses::Owners &
ThreadAccesses::getOwners(Facts &facts, const SmallVector<int64_t> &moduli) {
  auto [entry, isNew] = facts.owners.try_emplace(moduli);
  Owners &owners = entry->second;
  if (!isNew)
    return owners;

  Owners reached;
  for (unsigned thread : facts.runners.set_bits())
    reached.emplace_back(0, thread);
  for (auto [index, modulus] : llvm::zip_equal(facts.indices, moduli)) {
    if (modulus == 1)
      continue;
    SmallVector<int64_t> moves = {0};
    for (Index::InductionVar iv : index.ivs)
      for (size_t move : llvm::seq(moves.size()))
        for (int64_t trip = 1; trip < iv.count; ++trip)
          moves.push_back(moves[move] + trip * iv.step);
    for (auto [hash, thread] : std::exchange(reached, {})) {
      for (int64_t move : moves) {
        int64_t at = index.offsets[thread] + move;
        reached.emplace_back(
            llvm::hash_combine(hash, modulus ? llvm::mod(at, modulus) : at),
            thread);
      }
    }
  }
  llvm::sort(reached);
  for (auto [hash, thread] : reached) {
    if (owners.empty() || owners.back().first != hash)
      owners.emplace_back(hash, thread);
    else if (owners.back().second != thread)
      owners.back().second = kSeveralThreads;
  }
  return owners;
}

/// Whether the same single thread runs both, as under `thread == winner`.
bool ThreadAccesses::isOneThread(const Facts &a, const Facts &b) {
  llvm::BitVector runners = a.runners;
  runners |= b.runners;
  auto picksOne = [&](std::pair<Value, bool> condition) {
    auto compare = condition.first.getDefiningOp<arith::CmpIOp>();
    if (!compare || !llvm::is_contained(b.conditions, condition) ||
        compare.getPredicate() !=
            (condition.second ? CmpIPredicate::eq : CmpIPredicate::ne))
      return false;
    Index gap = getIndex(compare.getLhs(), compare.getRhs());
    DenseSet<int64_t> seen;
    return gap.isExact() && llvm::all_of(runners.set_bits(), [&](unsigned t) {
             return seen.insert(gap.offsets[t]).second;
           });
  };
  return runners.count() <= 1 || llvm::any_of(a.conditions, picksOne);
}

/// Whether a condition keeps an index of `low` under a limit from which that of
/// `high` starts, as in `if thread < half: s[thread] += s[thread + half]`.
bool ThreadAccesses::staysBelow(const Access &low, const Access &high) {
  for (auto [condition, holds] : getFacts(low).conditions) {
    auto compare = condition.getDefiningOp<arith::CmpIOp>();
    if (!compare || !holds || compare.getPredicate() != CmpIPredicate::slt ||
        !isFixed(compare.getRhs()))
      continue;
    for (auto [ours, theirs] : llvm::zip_equal(low.indices, high.indices)) {
      Index excess = getIndex(ours, compare.getLhs());
      Index lead = getIndex(theirs, compare.getRhs());
      if (excess.isKnown() && lead.isKnown() &&
          *llvm::max_element(excess.offsets) <=
              *llvm::min_element(lead.offsets))
        return true;
    }
  }
  return false;
}

/// Two elements of a strided view may be one of its buffer.
static bool mayRepeatElements(Value buffer) {
  for (; buffer != getRoot(buffer);
       buffer = buffer.getDefiningOp()->getOperand(0))
    if (auto view = buffer.getDefiningOp<StridedViewOp>())
      return view.getType().getRank() != 1 ||
             view.getStaticStrides().front() < 1;
  return false;
}

bool ThreadAccesses::mayMeet(const Access &a, const Access &b) {
  Value buffer = a.getBuffer();
  if (!mayAlias(buffer, b.getBuffer()))
    return false;
  Facts &first = getFacts(a), &second = getFacts(b);
  if (first.runners.none() || second.runners.none() ||
      isOneThread(first, second))
    return false;
  if (!areEquivalent(buffer, b.getBuffer()) || !isFixed(buffer) ||
      mayRepeatElements(buffer))
    return true;

  SmallVector<int64_t> moduli;
  for (auto [ours, theirs] : llvm::zip_equal(first.indices, second.indices)) {
    LinearForm gap = ours.fixed;
    int64_t modulus = failed(addMultiple(gap, theirs.fixed, -1))
                          ? 1
                          : std::gcd(ours.modulus, theirs.modulus);
    for (auto [term, factor] : gap.terms)
      modulus = std::gcd(modulus, factor);
    moduli.push_back(modulus);
  }
  ArrayRef ours(getOwners(first, moduli)), theirs(getOwners(second, moduli));
  for (auto [hash, owner] : ours) {
    theirs = theirs.drop_while([&](auto other) { return other.first < hash; });
    if (!theirs.empty() && theirs.front().first == hash &&
        (owner == kSeveralThreads || owner != theirs.front().second))
      return !staysBelow(a, b) && !staysBelow(b, a);
  }
  return false;
}

std::optional<ThreadAccesses::Collision>
ThreadAccesses::findCollision(const Access &access) {
  Facts &facts = getFacts(access);
  if (!isFixed(access.getBuffer()) || isOneThread(facts, facts) ||
      !llvm::all_of(facts.indices, std::mem_fn(&Index::isExact)))
    return std::nullopt;

  bool isCertain = llvm::all_of(facts.conditions, [&](auto condition) {
    return !uniformity.varies(condition.first) ||
           !values.get(condition.first).empty();
  });
  for (Operation *op = access.op; !isa<LaunchOp>(op); op = op->getParentOp())
    isCertain &= isa<scf::IfOp>(op) || !uniformity.diverges(op);

  std::map<SmallVector<int64_t>, size_t> reachedBy;
  for (unsigned thread : facts.runners.set_bits()) {
    SmallVector<int64_t> element;
    bool isOutside = false;
    for (auto [index, extent] :
         llvm::zip_equal(facts.indices, getShape(access.getBuffer()))) {
      int64_t at = element.emplace_back(index.offsets[thread]);
      isOutside |= index.isKnown() &&
                   (at < 0 || (!ShapedType::isDynamic(extent) && at >= extent));
    }
    auto [entry, isNew] = reachedBy.try_emplace(element, thread);
    if (!isNew && !isOutside)
      return Collision{entry->second, thread, isCertain};
  }
  return std::nullopt;
}
