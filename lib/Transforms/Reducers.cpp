//===- Reducers.cpp - Reducers that the compiler writes -------------------===//

#include "Reducers.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

static State addState(Block *block, ArrayRef<Type> types) {
  Location loc = block->getParentOp()->getLoc();
  return llvm::map_to_vector<4>(types, [&](Type type) -> Value {
    return block->addArgument(getValueType(type), loc);
  });
}

/// The argument that takes its result, if its fusion has no other fold.
static Value findDest(FoldLike fold) {
  if (!isa<FusionOp>(fold.op->getParentOp()) ||
      llvm::count_if(llvm::make_pointer_range(*fold.op->getBlock()),
                     runsAlongDims) > 1)
    return nullptr;
  Operation *op = fold.op;
  do {
    if (!op->getResult(0).hasOneUse())
      return nullptr;
    op = *op->getResult(0).user_begin();
  } while (isa<arith::TruncFOp>(op));
  auto store = dyn_cast<StoreOp>(op);
  return store && isa<BlockArgument>(getRoot(store.getBuffer()))
             ? store.getBuffer()
             : nullptr;
}

static std::string getKindOrSymbol(FoldLike fold) {
  Attribute reducer = fold.op->getAttr("reducer");
  auto symbol = dyn_cast<FlatSymbolRefAttr>(reducer);
  return (symbol ? symbol.getAttr() : cast<StringAttr>(reducer)).str();
}

std::string tile::getName(FoldLike fold) {
  Value dest = findDest(fold);
  return dest ? getBufferName(dest) : getKindOrSymbol(fold);
}

ReducerOp tile::defineReducer(
    Operation *user, StringRef name, bool commutes, ArrayRef<Type> stateTypes,
    function_ref<State(ImplicitLocOpBuilder &)> identity,
    function_ref<State(ImplicitLocOpBuilder &, const State &, const State &)>
        combine) {
  ImplicitLocOpBuilder b(user->getLoc(), user->getContext());
  auto op = ReducerOp::create(b, name, commutes, /*monotonic=*/false,
                              /*label=*/nullptr, /*parts=*/nullptr);
  auto function = user->getParentOfType<func::FuncOp>();
  SymbolTable(function->getParentOp()).insert(op, function->getIterator());

  b.createBlock(&op.getIdentity());
  YieldOp::create(b, identity(b));
  Block *block = b.createBlock(&op.getCombine());
  State earlier = addState(block, stateTypes);
  YieldOp::create(b, combine(b, earlier, addState(block, stateTypes)));
  return op;
}

void tile::describeReducer(ReducerOp op, const Twine &label,
                           ArrayRef<StringRef> parts) {
  op.setLabel(label.str());
  if (!parts.empty())
    op.setPartsAttr(Builder(op).getStrArrayAttr(parts));
}

std::string tile::getReducerName(Operation *op) {
  Attribute reducer = op->getAttr("reducer");
  auto symbol = dyn_cast_if_present<FlatSymbolRefAttr>(reducer);
  if (!symbol)
    return reducer ? cast<StringAttr>(reducer).str() : "sum";
  std::optional<StringRef> label =
      SymbolTable::lookupNearestSymbolFrom<ReducerOp>(op, symbol).getLabel();
  return label ? label->str() : "@" + symbol.getValue().str();
}

Attribute tile::defineMerger(Operation *user, const Reducer &reducer,
                             bool finishes) {
  ArrayRef<Type> types = reducer.getTraits().stateTypes;
  ReducerOp op = defineReducer(
      user, kMergerName, reducer.getTraits().commutes, types,
      [&](ImplicitLocOpBuilder &b) { return reducer.identity(b); },
      [&](ImplicitLocOpBuilder &b, const State &earlier, const State &later) {
        return reducer.combine(b, earlier, later);
      });
  describeReducer(op, getReducerName(user), reducer.getTraits().partNames);
  if (finishes) {
    ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
    State state = addState(b.createBlock(&op.getFinish()), types);
    YieldOp::create(b, reducer.finish(b, state));
  }
  return FlatSymbolRefAttr::get(op);
}

static State dropFlag(ValueRange state) { return state.drop_back(); }

Attribute tile::defineSegmented(FoldLike fold, const Reducer &reducer,
                                bool finishes) {
  Type flag = IntegerType::get(fold.op->getContext(), 1);
  SmallVector<Type, 4> types = reducer.getTraits().stateTypes;
  types.push_back(flag);
  ReducerOp op = defineReducer(
      fold.op, "segmented_" + getKindOrSymbol(fold), /*commutes=*/false, types,
      [&](ImplicitLocOpBuilder &b) {
        State state = reducer.identity(b);
        state.push_back(createScalar(b, flag, 0));
        return state;
      },
      [&](ImplicitLocOpBuilder &b, const State &earlier, const State &later) {
        State state =
            selectState(b, later.back(), dropFlag(later),
                        reducer.combine(b, dropFlag(earlier), dropFlag(later)));
        state.push_back(arith::OrIOp::create(b, earlier.back(), later.back()));
        return state;
      });
  SmallVector<StringRef, 4> parts = reducer.getTraits().partNames;
  parts.resize(types.size() - 1, "value");
  parts.push_back("starts");
  describeReducer(op, "segmented " + getReducerName(fold.op), parts);
  // A segmented reduction keeps only the last prefix of each segment.
  op.setMonotonic(reducer.getTraits().isMonotonic && isa<PrefixOp>(fold.op));

  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  Block *map = b.createBlock(&op.getMap());
  Element element;
  for (Type type : fold.getSources().getTypes())
    element.values.push_back(map->addArgument(type, b.getLoc()));
  Value starts = map->addArgument(flag, b.getLoc());
  if (reducer.getTraits().usesPosition)
    element.position = map->addArgument(b.getIndexType(), b.getLoc());
  State mapped = reducer.map(b, element);
  mapped.push_back(starts);
  YieldOp::create(b, mapped);

  Block *finish = b.createBlock(&op.getFinish());
  for (Type type : types)
    finish->addArgument(getValueType(type), b.getLoc());
  State state = dropFlag(finish->getArguments());
  YieldOp::create(b, finishes ? ValueRange(reducer.finish(b, state))
                              : ValueRange(state));
  return FlatSymbolRefAttr::get(op);
}

void tile::dropFinish(ScanOp scan) {
  auto symbol = dyn_cast<FlatSymbolRefAttr>(scan.getReducer());
  if (!symbol)
    return;
  auto original = SymbolTable::lookupNearestSymbolFrom<ReducerOp>(scan, symbol);
  ReducerOp copy = original.clone();
  copy.getFinish().getBlocks().clear();
  SymbolTable(original->getParentOp()).insert(copy, original->getIterator());
  scan.setReducerAttr(FlatSymbolRefAttr::get(copy));
}

void tile::setPairwise(Operation *op, int64_t run) {
  op->setAttr(kPairwiseAttr, Builder(op).getI64IntegerAttr(run));
}

void tile::setMostTiles(Operation *begin, int64_t bound, int64_t tile) {
  if (!ShapedType::isDynamic(bound))
    begin->setAttr(kMostTilesAttr,
                   Builder(begin).getI64IntegerAttr(llvm::divideCeilSigned(
                       std::max<int64_t>(bound, 1), tile)));
}

bool tile::reducesToTotal(const Reducer::Traits &traits, bool isReverse,
                          bool isPairwise) {
  if (isPairwise)
    return !isReverse && !traits.passesTwice;
  return !isReverse || traits.commutes;
}

void tile::copyOptions(Operation *from, Operation *to, bool keepsState) {
  for (StringRef name :
       {"accumulator", "nan_propagate", "correction", "fast_div"})
    if (Attribute option = from->getAttr(name);
        option && !(keepsState && name == "correction"))
      to->setAttr(name, option);
}
