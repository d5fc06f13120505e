//===- FusedMerge.cpp - Merges the folds that blocks share ----------------===//

#include "Schedule/FusedMerge.h"

#include "Reducers.h"
#include "Schedule/Device.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

/// One block merges while the GPU waits, so it keeps this many loads in flight
/// in each thread. More would take registers from the whole kernel.
static constexpr int64_t kFetchedElements = 32;

FusedMerge::FusedMerge(CodeBuilder &b, const FusedProblem &problem,
                       const Schedule &schedule, DimSet shared, Value groups,
                       Value parts)
    : b(b), problem(problem), schedule(schedule), groups(groups),
      partDim(llvm::countr_zero(shared)) {
  DimSet spanned = 0;
  for (FoldLike fold : problem.getFolds(shared)) {
    folds.push_back({fold, fold.getReducer(),
                     problem.getDomain(fold.op) & ~shared,
                     problem.isPairwise(fold)});
    spanned |= folds.back().dims;
  }
  for (int dim : listDims(spanned))
    if (schedule.tile[dim] > 1)
      pieceDim = dim;
  if (schedule.piece > 0 && pieceDim != kNoDim) {
    crew.emplace(b, groups, parts);
    levels.push_back(allocate(parts, /*counters=*/nullptr));
    return;
  }
  if (schedule.bundle == 1) {
    levels.push_back(allocate(parts, b.index(1)));
    return;
  }
  // The clamp changes nothing, but gives the count a bound.
  Value bundles = b.min(
      b.divideCeil(parts, b.index(schedule.bundle)),
      b.index(llvm::divideCeilSigned(schedule.mostBlocks, schedule.bundle)));
  levels.push_back(allocate(parts, bundles));
  levels.push_back(allocate(bundles, b.index(1)));
}

SmallVector<int64_t> FusedMerge::getShape(const Fold &fold) const {
  SmallVector<int64_t> shape;
  for (auto [dim, extent] : llvm::enumerate(schedule.tile))
    shape.push_back(contains(fold.dims, dim) ? extent : 1);
  return shape;
}

FusedMerge::Level FusedMerge::allocate(Value count, Value counters) {
  Level level{count, {}, nullptr};
  if (counters)
    level.counters =
        b.allocateWorkspace(b.mul(groups, counters), b.getI32Type(),
                            /*zeroed=*/true, "arrivals");
  for (const Fold &fold : folds) {
    Value size = b.mul(b.mul(groups, count), computeProduct(getShape(fold)));
    level.workspaces.push_back(llvm::map_to_vector(
        fold.reducer->getTraits().stateTypes, [&](Type type) {
          return b.allocateWorkspace(size, type, /*zeroed=*/false, "states");
        }));
  }
  return level;
}

SmallVector<Value> FusedMerge::view(const Level &level, size_t fold,
                                    Value first, Value count,
                                    const Piece &piece) {
  SmallVector<int64_t> shape = getShape(folds[fold]);
  SmallVector<int64_t> strides = computeSuffixProduct(shape);
  strides[partDim] = computeProduct(shape);
  Value offset = b.mul(first, strides[partDim]);
  if (piece.start && shape[pieceDim] > 1)
    offset = b.add(offset, b.mul(piece.start, strides[pieceDim]));

  // States of the padding may be undefined, so they are left out.
  SmallVector<OpFoldResult> extents = getAsIndexOpFoldResult(
      b.getContext(), piece.tile.getShape(folds[fold].dims));
  for (int dim : listDims(folds[fold].dims))
    if (piece.tile.getExtent(dim) != extents[dim])
      extents[dim] = b.index(piece.tile.getExtent(dim));
  extents[partDim] = getAsOpFoldResult(count);
  return llvm::map_to_vector(
      level.workspaces[fold], [&](Value states) -> Value {
        return StridedViewOp::create(
            b, states, getAsOpFoldResult(offset), extents,
            getAsIndexOpFoldResult(b.getContext(), strides));
      });
}

/// Loads states all at once, unless there are so many that they must stream.
SmallVector<Value> FusedMerge::fetch(const Level &level, size_t fold,
                                     Value first, Value count,
                                     const Piece &piece) {
  SmallVector<Value> views = view(level, fold, first, count, piece);
  SmallVector<int64_t> shape = piece.tile.getShape(folds[fold].dims);
  shape[partDim] = getUpperBound(count);
  if (pieceDim == kNoDim || computeProduct(shape) * std::ssize(views) >
                                schedule.threads * kFetchedElements)
    return views;
  SmallVector<OpFoldResult> extents =
      getAsIndexOpFoldResult(b.getContext(), shape);
  extents[partDim] = getAsOpFoldResult(count);
  return llvm::map_to_vector(views, [&](Value view) -> Value {
    Value tile = AllocOp::create(
        b, FragmentType::get(shape, getElementType(view)), "states_tile");
    CopyOp::create(b, view, SmallVector<Value>(shape.size(), b.index(0)), tile,
                   ValueRange(), /*pad=*/nullptr, /*shape=*/nullptr);
    return ViewOp::create(
        b, tile, SmallVector<OpFoldResult>(shape.size(), b.getIndexAttr(0)),
        extents);
  });
}

void FusedMerge::forEachPiece(
    const FusedTile &tile, Value count,
    function_ref<void(FusedTile &, const Piece &)> body) {
  int64_t elements = 0;
  for (const Fold &fold : folds)
    elements += computeProduct(getShape(fold)) *
                std::ssize(fold.reducer->getTraits().stateTypes);
  int64_t whole = pieceDim == kNoDim ? 1 : schedule.tile[pieceDim];
  int64_t room = schedule.threads * kFetchedElements * whole /
                 (elements * getUpperBound(count));
  int64_t length = std::max<int64_t>(floorToPower(room), kWarpSize);
  if (room >= whole || length >= whole) {
    FusedTile current = tile;
    return body(current, {current, nullptr});
  }
  // Even an empty row has results that do not lie along it.
  Value extent = b.createOrFold<arith::MaxSIOp>(
      b.index(tile.getExtent(pieceDim)), b.index(1));
  b.loop(extent, length, "start", [&](Value start) {
    FusedTile current = tile;
    current.narrow(pieceDim, start, length);
    body(current, {current, start});
  });
}

void FusedMerge::merge(size_t fold, bool finishes, ValueRange sources,
                       ValueRange dests) {
  Operation *original = folds[fold].op.op;
  auto op = ReduceOp::create(
      b, defineMerger(original, *folds[fold].reducer, finishes), sources, dests,
      b.getDenseI64ArrayAttr(partDim));
  if (folds[fold].isPairwise)
    setPairwise(op, /*run=*/1);
}

void FusedMerge::begin(Value group) {
  if (crew)
    crew->signOn(group);
}

void FusedMerge::emit(const FusedTile &tile, ValueRange states, Value group,
                      Value part, ArrayRef<StoreOp> stores) {
  const Level &first = levels.front(), &last = levels.back();
  Value one = b.index(1), base = b.mul(group, first.count);
  if (crew)
    crew->callRoll(group);
  for (auto [fold, state] : llvm::enumerate(states))
    ReduceFinishOp::create(
        b, state, view(first, fold, b.add(base, part), one, {tile, nullptr}),
        /*clear=*/true, /*keepsState=*/true);
  if (crew)
    return finishTogether(tile, group, stores);
  if (levels.size() == 1)
    return finish(tile, last, group, stores);

  Value size = b.index(schedule.bundle);
  Value bundle = b.divide(part, size), start = b.mul(bundle, size);
  Value members = b.min(b.sub(first.count, start), size);
  Value number = b.add(b.mul(group, last.count), bundle);
  inLastBlock(b, first.counters, number, members, [&] {
    forEachPiece(tile, members, [&](FusedTile &current, const Piece &piece) {
      for (auto [index, fold] : llvm::enumerate(folds)) {
        SmallVector<Value> sources =
            fetch(first, index, b.add(base, start), members, piece);
        SmallVector<Value> merged;
        for (Type type : fold.reducer->getTraits().stateTypes)
          merged.push_back(current.allocate(fold.dims, type, "bundle"));
        merge(index, /*finishes=*/false, sources, merged);
        for (auto [from, to] :
             llvm::zip_equal(merged, view(last, index, number, one, piece)))
          CopyOp::create(b, from, ValueRange(), to,
                         SmallVector<Value>(schedule.tile.size(), b.index(0)),
                         /*pad=*/nullptr, /*shape=*/nullptr);
      }
    });
    finish(tile, last, group, stores);
  });
}

void FusedMerge::finishPiece(FusedTile &tile, const Level &level, Value group,
                             const Piece &piece, ArrayRef<StoreOp> stores) {
  SmallVector<SmallVector<Value>> sources;
  for (size_t fold : llvm::seq(folds.size()))
    sources.push_back(
        fetch(level, fold, b.mul(group, level.count), level.count, piece));
  for (auto [index, fold] : llvm::enumerate(folds))
    merge(index, /*finishes=*/true, sources[index],
          tile.allocateResults(fold.op));
  SmallVector<StoreOp> each, once;
  for (StoreOp store : stores)
    (!piece.start || contains(problem.getDomain(store), pieceDim) ? each : once)
        .push_back(store);
  tile.store(each);
  if (!once.empty())
    b.when(b.isZero(piece.start), [&] { FusedTile(tile).store(once); });
}

void FusedMerge::finishTogether(const FusedTile &tile, Value group,
                                ArrayRef<StoreOp> stores) {
  // Even an empty row has results that do not lie along it.
  Value pieces =
      b.divideCeil(b.max(b.index(tile.getExtent(pieceDim)), b.index(1)),
                   b.index(schedule.piece));
  crew->gather(group, [&](Value place, Value members) {
    Value left = b.max(b.sub(pieces, place), b.index(0));
    b.loop(b.divideCeil(left, members), 1, "turn", [&](Value turn) {
      Value start = b.mul(b.add(b.mul(turn, members), place), schedule.piece);
      FusedTile current = tile;
      current.narrow(pieceDim, start, schedule.piece);
      finishPiece(current, levels.front(), group, {current, start}, stores);
    });
  });
}

void FusedMerge::finish(const FusedTile &tile, const Level &level, Value group,
                        ArrayRef<StoreOp> stores) {
  inLastBlock(b, level.counters, group, level.count, [&] {
    forEachPiece(tile, level.count,
                 [&](FusedTile &current, const Piece &piece) {
                   finishPiece(current, level, group, piece, stores);
                 });
  });
}
