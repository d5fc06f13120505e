//===- Reducers.cpp - Reducers that the compiler writes -------------------===//

#include "Reducers.h"

using namespace mlir;
using namespace mlir::tile;

static State addState(Block *block, ArrayRef<Type> types) {
  Location loc = block->getParentOp()->getLoc();
  return llvm::map_to_vector<4>(types, [&](Type type) -> Value {
    return block->addArgument(getValueType(type), loc);
  });
}

ReducerOp tile::defineReducer(
    Operation *user, StringRef name, bool commutes, ArrayRef<Type> stateTypes,
    function_ref<State(ImplicitLocOpBuilder &)> identity,
    function_ref<State(ImplicitLocOpBuilder &, const State &, const State &)>
        combine) {
  ImplicitLocOpBuilder b(user->getLoc(), user->getContext());
  auto op = ReducerOp::create(b, name, commutes);
  auto function = user->getParentOfType<func::FuncOp>();
  SymbolTable(function->getParentOp()).insert(op, function->getIterator());

  b.createBlock(&op.getIdentity());
  YieldOp::create(b, identity(b));
  Block *block = b.createBlock(&op.getCombine());
  State earlier = addState(block, stateTypes);
  YieldOp::create(b, combine(b, earlier, addState(block, stateTypes)));
  return op;
}

Attribute tile::defineMerger(Operation *user, const Reducer &reducer,
                             bool finishes) {
  ArrayRef<Type> types = reducer.getTraits().stateTypes;
  ReducerOp op = defineReducer(
      user, "merge", reducer.getTraits().commutes, types,
      [&](ImplicitLocOpBuilder &b) { return reducer.identity(b); },
      [&](ImplicitLocOpBuilder &b, const State &earlier, const State &later) {
        return reducer.combine(b, earlier, later);
      });
  if (finishes) {
    ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
    State state = addState(b.createBlock(&op.getFinish()), types);
    YieldOp::create(b, reducer.finish(b, state));
  }
  return FlatSymbolRefAttr::get(op);
}

void tile::copyOptions(Operation *from, Operation *to, bool keepsState) {
  for (StringRef name :
       {"accumulator", "nan_propagate", "correction", "fast_div"})
    if (Attribute option = from->getAttr(name);
        option && !(keepsState && name == "correction"))
      to->setAttr(name, option);
}
