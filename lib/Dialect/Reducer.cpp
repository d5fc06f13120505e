//===- Reducer.cpp - What reducers have in common -------------------------===//

#include "tile/Dialect/Reducer.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Buffers.h"

using namespace mlir;
using namespace mlir::tile;

State tile::selectState(ImplicitLocOpBuilder &b, Value condition,
                        const State &ifTrue, const State &ifFalse) {
  if (!condition)
    return ifTrue;
  State selected;
  for (auto [yes, no] : llvm::zip_equal(ifTrue, ifFalse))
    selected.push_back(b.createOrFold<arith::SelectOp>(condition, yes, no));
  return selected;
}

State Reducer::identity(ImplicitLocOpBuilder &b) const {
  State state;
  for (auto [op, type] : llvm::zip_equal(traits.operators, traits.stateTypes))
    state.push_back(createIdentity(b, op, getValueType(type)));
  return state;
}

State Reducer::combine(ImplicitLocOpBuilder &b, const State &earlier,
                       const State &later) const {
  State state;
  for (auto [op, lhs, rhs] : llvm::zip_equal(traits.operators, earlier, later))
    state.push_back(applyOperator(b, op, lhs, rhs));
  return state;
}

State Reducer::mapOrIdentity(ImplicitLocOpBuilder &b,
                             const Element &element) const {
  if (!element.isReal)
    return map(b, element);
  if (traits.isSpeculatable) {
    State mapped = map(b, element);
    return selectState(b, element.isReal, mapped, identity(b));
  }
  auto branch = scf::IfOp::create(
      b, element.isReal,
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, map(b, element)); },
      [&](OpBuilder &, Location) { scf::YieldOp::create(b, identity(b)); });
  return branch.getResults();
}

State Reducer::foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const {
  auto merge = [&](const State &earlier, const State &later) {
    return combine(b, earlier, later);
  };
  return chunk.fold(
      identity(b),
      [&](const State &state, const Element &next) {
        return merge(state, mapOrIdentity(b, next));
      },
      merge);
}

namespace {
class Unfinished : public Reducer {
public:
  Unfinished(std::shared_ptr<const Reducer> reducer, ArrayRef<Type> destTypes)
      : inner(std::move(reducer)), destTypes(destTypes) {
    traits = inner->getTraits();
    traits.hasFinish = traits.needsElement = false;
  }

  State identity(ImplicitLocOpBuilder &b) const override {
    return inner->identity(b);
  }
  State combine(ImplicitLocOpBuilder &b, const State &earlier,
                const State &later) const override {
    return inner->combine(b, earlier, later);
  }
  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    return inner->map(b, element);
  }
  State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const override {
    return inner->foldChunk(b, chunk);
  }
  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    SmallVector<Value> results;
    for (auto [value, from, to] :
         llvm::zip_equal(state, traits.stateTypes, destTypes))
      results.push_back(convertScalar(b, value, from, to));
    return results;
  }

private:
  std::shared_ptr<const Reducer> inner;
  SmallVector<Type> destTypes;
};
} // namespace

std::unique_ptr<Reducer>
Reducer::withoutFinish(std::shared_ptr<const Reducer> reducer,
                       ArrayRef<Type> destTypes) {
  return std::make_unique<Unfinished>(std::move(reducer), destTypes);
}
