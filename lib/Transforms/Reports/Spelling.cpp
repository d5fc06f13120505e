//===- Spelling.cpp - Index arithmetic as text for people -----------------===//

#include "Reports/Spelling.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

/// Past this many levels, the rest is left out.
static constexpr int kDeepest = 6;

static std::string spellArgument(BlockArgument argument) {
  Operation *owner = argument.getOwner()->getParentOp();
  if (isa<func::FuncOp>(owner))
    return getBufferName(argument);
  if (auto named = dyn_cast<NameLoc>(argument.getLoc()))
    return named.getName().str();
  unsigned number = argument.getArgNumber();
  if (isa<LaunchOp, ParallelOp>(owner))
    return (isa<LaunchOp>(owner) ? "block" : "i") + std::to_string(number);
  while ((owner = owner->getParentOfType<LoopLikeOpInterface>()))
    ++number;
  return "k" + std::to_string(number);
}

static std::string spellAt(Value value, int depth, bool isFactor) {
  if (std::optional<int64_t> constant = getConstantIntValue(value))
    return std::to_string(*constant);
  Operation *op = value.getDefiningOp();
  if (!op)
    return spellArgument(cast<BlockArgument>(value));
  if (isa<ThreadIdOp>(op))
    return "thread";
  if (depth == kDeepest)
    return "...";

  auto of = [&](unsigned operand, bool isTight) {
    return spellAt(op->getOperand(operand), depth + 1, isTight);
  };
  auto list = [&](ValueRange values) {
    return llvm::join(
        llvm::map_to_vector(
            values, [&](Value v) { return spellAt(v, depth + 1, false); }),
        ", ");
  };
  if (isa<CastOpInterface>(op))
    return of(0, isFactor);
  if (isa<arith::MulIOp>(op))
    return of(0, true) + " * " + of(1, true);
  if (isa<arith::AddIOp, arith::SubIOp>(op)) {
    bool subtracts = isa<arith::SubIOp>(op);
    std::string sum =
        of(0, false) + (subtracts ? " - " : " + ") + of(1, subtracts);
    return isFactor ? "(" + sum + ")" : sum;
  }
  if (auto load = dyn_cast<LoadOp>(op))
    return getBufferName(load.getBuffer()) + "[" + list(load.getIndices()) +
           "]";
  return op->getName().stripDialect().str() + "(" + list(op->getOperands()) +
         ")";
}

std::string tile::spell(Value value) { return spellAt(value, 0, false); }

std::string tile::spell(const LinearForm &form) {
  SmallVector<std::string> terms;
  for (auto [value, factor] : form.terms)
    terms.push_back(spellAt(value, 0, true) +
                    (factor == 1 ? "" : " * " + std::to_string(factor)));
  if (form.constant != 0 || terms.empty())
    terms.push_back(std::to_string(form.constant));
  return llvm::join(terms, " + ");
}
