//===- FusedFolds.cpp - A tile's folds and scans --------------------------===//

#include "Schedule/FusedTile.h"

#include "Schedule/LookBack.h"
#include "Schedule/Padding.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

SmallVector<SmallVector<Value>>
FusedTile::computeSources(ArrayRef<FoldLike> folds) {
  SmallVector<Request, 2> requests;
  for (FoldLike fold : folds) {
    for (auto [source, type] :
         llvm::zip_equal(fold.op->getOperands(), fold.getSourceTypes())) {
      // A reducer widens by itself, and may fold two narrow floats at a time.
      Value narrow = skipWidening(fold, source);
      requests.push_back({narrow, problem.getDomain(fold.op),
                          narrow == source ? type : narrow.getType(),
                          getName(fold) + "_terms"});
    }
  }
  SmallVector<Value> computed = compute(requests);
  ArrayRef<Value> rest = computed;
  return llvm::map_to_vector(folds, [&](FoldLike fold) {
    SmallVector<Value> own(rest.take_front(fold.op->getNumOperands()));
    rest = rest.drop_front(own.size());
    return own;
  });
}

SmallVector<Value> FusedTile::trim(FoldLike fold, ValueRange tiles) {
  Operation *source = getSourceOp(fold);
  if (isWholeLoad(source) &&
      getIdlePad(problem, fold) == choosePad(problem, source))
    return tiles;
  DimSet dims = problem.getDims(fold);
  return llvm::map_to_vector(tiles, [&](Value tile) -> Value {
    SmallVector<OpFoldResult> whole =
        getAsIndexOpFoldResult(b.getContext(), tile::getShape(tile));
    SmallVector<OpFoldResult> kept = whole;
    // As a value, an extent stays out of the type, which must fit the other
    // tiles and a scan's results.
    for (int dim : listDims(dims))
      kept[dim] = !isa<FoldOp>(fold.op) || isZeroInteger(extents[dim])
                      ? b.index(extents[dim])
                      : extents[dim];
    if (isEqualConstantIntOrValueArray(kept, whole))
      return tile;
    return ViewOp::create(
        b, tile, SmallVector<OpFoldResult>(kept.size(), b.getIndexAttr(0)),
        kept);
  });
}

/// Of the tile's first element, if the reducer asks.
Value FusedTile::getPosition(FoldLike fold) {
  if (!fold.getReducer()->getTraits().usesPosition)
    return nullptr;
  Value position = b.index(0);
  for (int dim : listDims(problem.getDims(fold)))
    position =
        b.add(b.mul(position, b.index(problem.dims[dim].extent)), origins[dim]);
  return position;
}

DenseI64ArrayAttr FusedTile::getDimsAttr(FoldLike fold) {
  return b.getDenseI64ArrayAttr(
      llvm::to_vector_of<int64_t>(listDims(problem.getDims(fold))));
}

SmallVector<Value> FusedTile::allocateResults(FoldLike fold) {
  SmallVector<Value> results;
  for (auto [result, type] :
       llvm::zip_equal(fold.op->getResults(), fold.getResultTypes())) {
    results.push_back(allocate(problem.getDims(result), type, getName(fold)));
    fragments[result] = results.back();
  }
  return results;
}

void FusedTile::inherit(FoldLike fold, Operation *op, bool keepsState) const {
  copyOptions(fold.op, op, keepsState);
  if (problem.isPairwise(fold))
    setPairwise(op);
}

void FusedTile::reduce(ArrayRef<FoldLike> folds) {
  SmallVector<SmallVector<Value>> sources = computeSources(folds), results;
  for (auto [fold, own] : llvm::zip_equal(folds, sources)) {
    own = trim(fold, own);
    results.push_back(allocateResults(fold));
  }
  for (auto [fold, from, to] : llvm::zip_equal(folds, sources, results)) {
    auto op =
        ReduceOp::create(b, fold.op->getLoc(), fold.op->getAttr("reducer"),
                         from, to, getDimsAttr(fold));
    op.setKeepState(fold.keepsState());
    inherit(fold, op, /*keepsState=*/false);
  }
}

Value FusedTile::begin(FoldLike fold, bool keepsState) {
  auto op = ReduceBeginOp::create(
      b, fold.op->getLoc(), fold.op->getAttr("reducer"), getDimsAttr(fold));
  inherit(fold, op, keepsState);
  if (problem.isPairwise(fold))
    setMostTiles(op, problem.getRowDim().bound, shape.back());
  op->setAttr(kNameAttr, b.getStringAttr(getName(fold)));
  return op;
}

void FusedTile::update(ArrayRef<FoldLike> folds, ValueRange states) {
  auto addTo = [&](FusedTile &tile) {
    for (auto [fold, sources, state] :
         llvm::zip_equal(folds, tile.computeSources(folds), states)) {
      SmallVector<Value> trimmed = tile.trim(fold, sources);
      ReduceUpdateOp::create(b, trimmed, state, getPosition(fold));
    }
  };
  if (problem.dots.empty())
    return addTo(*this);
  // The tensor cores wait for an epilogue, so whole tiles skip the masks.
  for (FoldLike fold : folds)
    load(fold.op->getOperands());
  FusedTile whole = *this, edge = *this;
  Value isWhole;
  for (int dim : listDims(problem.row)) {
    whole.extents[dim] = b.getIndexAttr(shape[dim]);
    if (!isConstantIntValue(extents[dim], shape[dim]))
      isWhole =
          b.both(isWhole, b.test(arith::CmpIPredicate::eq,
                                 b.index(extents[dim]), b.index(shape[dim])));
  }
  if (!isWhole)
    return addTo(*this);
  b.when(isWhole, [&] { addTo(whole); }, [&] { addTo(edge); });
}

void FusedTile::carryPrefixes(ValueRange values) {
  for (Operation *op : getPending(values)) {
    if (!isa<PrefixOp>(op))
      continue;
    std::unique_ptr<Reducer> reducer = FoldLike{op}.getReducer();
    SmallVector<Value> &carry = carries[op];
    for (auto [type, identity] : llvm::zip_equal(
             reducer->getTraits().stateTypes, reducer->identity(b))) {
      carry.push_back(
          allocate(problem.getDomain(op) & ~problem.row, type, "carry"));
      FillOp::create(b, carry.back(), identity);
    }
  }
}

void FusedTile::locate(LocateOp op) {
  if (llvm::any_of(op.getResults(),
                   [&](Value result) { return fragments.contains(result); }))
    return;
  Location outer = b.getLoc();
  b.setLoc(CodeBuilder(op).getLoc());
  int dim = problem.getPlace(cast<BlockArgument>(op.getIndex()));
  if (!segments.contains({op.getOffsets(), dim})) {
    auto range =
        OffsetRange::find(b, op.getOffsets(), b.index(problem.dims[dim].extent),
                          origins[dim], b.add(origins[dim], shape[dim]));
    setSegments(dim, {b, range, origins[dim], shape[dim]});
  }
  const TileSegments &found = segments.at({op.getOffsets(), dim});
  if (!op.getSegment().use_empty())
    found.number(b, provide(op.getSegment(), "segment"), dim);
  auto markEdges = [&](Value flag, int64_t distance, StringRef name) {
    if (flag.use_empty())
      return;
    Value flags = provide(flag, name);
    b.parallel(tile::getShape(flags), [&](ValueRange at) {
      StoreOp::create(b, found.isOffset(b, b.add(at[dim], distance)), flags,
                      at);
    });
  };
  markEdges(op.getFirst(), 0, "is_first");
  markEdges(op.getLast(), 1, "is_last");
  b.setLoc(outer);
}

/// Going forwards, padding comes after all that counts.
static bool scansPadding(FoldLike prefix) {
  return !prefix.isReverse() && prefix.getReducer()->getTraits().isSpeculatable;
}

void FusedTile::scan(FoldLike prefix) {
  SmallVector<Value> sources = computeSources(prefix).front();
  SmallVector<Value> results = allocateResults(prefix);
  if (!scansPadding(prefix))
    sources = trim(prefix, sources);
  SmallVector<Value> carry = carries.lookup(prefix.op);
  if (!lookBack)
    emitScan(prefix, sources, results, carry, carry);
  else if (prefix.getReducer()->getTraits().isMonotonic)
    scanBeforeCarry(prefix, sources, results);
  else
    emitScan(prefix, sources, results, awaitCarry(prefix, sources), {});
}

size_t FusedTile::getNumber(FoldLike prefix) const {
  ArrayRef<FoldLike> all = problem.structure.prefixes;
  return std::ranges::find(all, prefix.op, &FoldLike::op) - all.begin();
}

void FusedTile::scanBeforeCarry(FoldLike prefix, ValueRange sources,
                                ValueRange results) {
  size_t number = getNumber(prefix);
  SmallVector<Value> total = lookBack->allocateStates(number, "total");
  auto prefixes = llvm::map_to_vector(total, [&](Value part) {
    return b.allocateFragment(tile::getShape(results.front()),
                              getElementType(part), "prefixes");
  });
  dropFinish(emitScan(prefix, sources, prefixes, {}, total));
  lookBack->finish(number, lookBack->exchange(number, total), prefixes,
                   b.index(0), results);
}

SmallVector<Value> FusedTile::awaitCarry(FoldLike prefix, ValueRange sources) {
  size_t number = getNumber(prefix);
  SmallVector<Value> total = lookBack->allocateStates(number, "total");
  if (!reducesToTotal(prefix.getReducer()->getTraits(), prefix.isReverse(),
                      problem.isPairwise(prefix))) {
    auto unused = llvm::map_to_vector(prefix.getResultTypes(), [&](Type type) {
      return allocate(problem.all, type, "unused");
    });
    emitScan(prefix, sources, unused, {}, total);
    return lookBack->exchange(number, total).front();
  }
  auto op =
      ReduceOp::create(b, prefix.op->getLoc(), prefix.op->getAttr("reducer"),
                       sources, total, getDimsAttr(prefix));
  op.setKeepState(true);
  if (Value position = getPosition(prefix))
    op.getPositionMutable().assign(position);
  inherit(prefix, op, /*keepsState=*/true);
  return lookBack->exchange(number, total).front();
}

ScanOp FusedTile::emitScan(FoldLike prefix, ValueRange sources,
                           ValueRange results, ValueRange carryIn,
                           ValueRange carryOut) {
  if (!scansPadding(prefix))
    for (Value result : results)
      FillOp::create(b, result, createScalar(b, getElementType(result), 0));
  auto original = cast<PrefixOp>(prefix.op);
  bool isWhole = carryIn.empty() && carryOut.empty();
  Value position = isWhole ? nullptr : getPosition(prefix);
  auto op = ScanOp::create(b, original.getLoc(), original.getReducer(), sources,
                           results, carryIn, carryOut, position, ValueRange(),
                           getDimsAttr(prefix), original.getExclusiveAttr(),
                           original.getReverseAttr(), TypeAttr(), UnitAttr(),
                           IntegerAttr(), UnitAttr());
  inherit(prefix, op, /*keepsState=*/false);
  return op;
}
