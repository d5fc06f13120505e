//===- StageReductions.cpp - Brings operands into fragments ---------------===//
//
// An operand in memory, or an offset slice, is copied to a fragment of its own.
// A source that is too long for that streams through one tile: a reduction
// carries its state from tile to tile, and a scan its carry.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "Extents.h"
#include "Layouts/LaunchPass.h"
#include "Layouts/Tiling.h"
#include "PassOrder.h"
#include "Preliminaries.h"
#include "Reducers.h"
#include "tile/Analysis/Placement.h"
#include "tile/Dialect/Annotations.h"

#include <deque>
#include <numeric>

namespace mlir::tile {
#define GEN_PASS_DEF_STAGEREDUCTIONSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// What a thread loads for each tile: enough in flight to hide the latency.
static constexpr int64_t kStreamedBytes = 64;
static constexpr int64_t kMostStreamedElements = 32;

/// The source's dimensions from the nearest in memory to the farthest, but with
/// the reduced ones in their logical order, so that a tile is one contiguous
/// range of it.
static SmallVector<int> getStreamingOrder(const Reduction &reduction,
                                          Value source) {
  auto order = llvm::to_vector(llvm::reverse(llvm::seq(reduction.getRank())));
  SmallVector<int64_t> strides =
      cast<MemRefType>(source.getType()).getStridesAndOffset().first;
  std::ranges::sort(order, {}, [&](int dim) {
    return std::pair(static_cast<uint64_t>(strides[dim]), -dim);
  });
  auto next = reduction.dims.rbegin();
  for (int &dim : order)
    if (reduction.isReduced(dim))
      dim = *next++;
  return order;
}

namespace {

/// Rewrites one op of a reduction.
class Stager {
public:
  Stager(const Reduction &reduction, Operation *op, ValueRange sources)
      : reduction(reduction), b(op), sources(sources),
        tiling(getBoundedExtents()) {
    for (int dim : llvm::seq(reduction.getRank()))
      if (!reduction.isReduced(dim))
        kept.push_back(dim);
    chooseTile();
  }

  void stage(ReduceOp op) {
    tiling.forEachTile(b, kept, [&] {
      if (!isStreamed()) {
        SmallVector<Value> tiles = loadSources();
        return writeResults(op.getDests(), op.getClear(),
                            [&](ValueRange dests) {
                              auto staged = cast<ReduceOp>(b.clone(*op));
                              staged.getSourcesMutable().assign(tiles);
                              staged.getDestsMutable().assign(dests);
                            });
      }
      Value state = ReduceBeginOp::create(
          b, ReductionType::get(b.getContext()), op.getReducer(), ValueRange(),
          op.getDimsAttr(), op.getAccumulatorAttr(), op.getNanPropagateAttr(),
          op.getCorrectionAttr(), op.getFastDivAttr());
      state.getDefiningOp()->setAttr(kNameAttr, op->getAttr(kNameAttr));
      if (const std::optional<PairwiseOrder> &order = reduction.pairwise) {
        setPairwise(state.getDefiningOp(), order->run);
        setMostTiles(state.getDefiningOp(),
                     getUpperBound(tiling.getWholeExtent(order->dim)),
                     getTileShape()[order->dim]);
      }
      emitUpdates(state, op.getPosition());
      writeResults(op.getDests(), op.getClear(), [&](ValueRange dests) {
        ReduceFinishOp::create(b, state, dests, op.getClear(),
                               op.getKeepState());
      });
    });
  }

  ArrayRef<int64_t> getTileShape() const { return tiling.getTileShape(); }

  /// Takes the source a range of its last reduced dimension at a time.
  void useNarrowTile() {
    tiling = Tiling(getBoundedExtents());
    for (int dim : ArrayRef(reduction.dims).drop_back())
      tiling.cutTo(dim, 1);
    tiling.cut(reduction.dims.back(), getBudget());
  }

  int64_t getBudget() const {
    int64_t bytes = 0;
    for (Value source : sources)
      bytes += getStorageBytes(source.getType());
    return b.getLaunch().getSpanThreads() *
           std::clamp<int64_t>(kStreamedBytes / bytes, 1,
                               kMostStreamedElements);
  }

  void emitUpdates(Value state, Value position) {
    tiling.forEachTileApart(b, reduction.dims, [&] {
      SmallVector<Value> tiles = loadSources();
      ReduceUpdateOp::create(b, tiles, state, getPosition(position));
    });
  }

  void stage(ScanOp op) {
    tiling.forEachTile(b, kept, [&] {
      SmallVector<Value> carryIn = op.getCarryIn();
      if (isStreamed() ||
          !llvm::all_of(carryIn, [&](Value v) { return isUsedAsItIs(v); }))
        carryIn = loadCarry(op.getCarryIn());
      if (!isStreamed())
        return writeResults(op.getCarryOut(), true, [&](ValueRange carryOut) {
          scanTile(op, carryIn, carryOut);
        });
      tiling.forEachTile(
          b, reduction.dims, [&] { scanTile(op, carryIn, carryIn); },
          op.getReverse());
      for (auto [state, dest] : llvm::zip(carryIn, op.getCarryOut()))
        copyOut(state, dest, reduction.getKeptDims(dest));
    });
  }

private:
  /// The source whose extents stand for all: a fragment has bounds.
  Value getGuide() const {
    auto fragment = llvm::find_if_not(sources, isInMemory);
    return fragment != sources.end() ? *fragment : sources.front();
  }

  /// An operand that is a fragment bounds the extents that it shares.
  SmallVector<OpFoldResult> getBoundedExtents() {
    SmallVector<OpFoldResult> extents = getExtents(b, getGuide());
    if (reduction.isCarried())
      return extents;
    for (const LayoutConstraint &constraint : getLayoutConstraints(reduction)) {
      if (isInMemory(constraint.use->get()))
        continue;
      for (auto [dim, bound] :
           llvm::zip_equal(constraint.dims, constraint.getIndexedShape()))
        if (dim != kNoDim && ShapedType::isDynamic(getUpperBound(extents[dim])))
          extents[dim] = b.min(b.index(extents[dim]), b.index(bound));
    }
    return extents;
  }

  void chooseTile() {
    int64_t budget = getBudget();
    if (reduction.pairwise && isInMemory(getGuide()) && !reduction.isCarried())
      return choosePairwiseTile(*reduction.pairwise, budget);
    // Shared memory has no latency that a larger tile would hide.
    bool isNear = getScope(getGuide()) == Scope::Shared;
    // Only whole tiles need no masks.
    bool isRagged =
        !reduction.isScan() && llvm::any_of(reduction.dims, [&](int dim) {
          return !getConstantIntValue(tiling.getWholeExtent(dim));
        });
    if (!isInMemory(getGuide()) ||
        tiling.getTileSize() <= (isNear || isRagged ? 1 : 2) * budget)
      return;
    SmallVector<int> order = getStreamingOrder(reduction, getGuide());
    // The user's own state has room for every result.
    if (reduction.isCarried())
      llvm::erase_if(order, [&](int dim) { return !reduction.isReduced(dim); });
    tiling.cut(order, budget);
  }

  void choosePairwiseTile(const PairwiseOrder &order, int64_t budget) {
    int64_t length =
        std::max<int64_t>(llvm::bit_floor<uint64_t>(budget), kPairwiseChunk);
    // Only whole tiles need no masks, but a short second one would wait for
    // memory all the same.
    OpFoldResult extent = tiling.getWholeExtent(order.dim);
    int64_t bound = getUpperBound(extent);
    if (order.isScan)
      length = kPairwiseScanTile;
    else if (!ShapedType::isDynamic(bound) &&
             2 * bound <= (getConstantIntValue(extent) ? 4 : 3) * length)
      length *= 2;
    tiling.cutTo(order.dim, length);
    if (tiling.getTileSize() > 2 * budget)
      tiling.cut(llvm::to_vector(llvm::reverse(kept)), budget);
  }

  bool isCut(ArrayRef<int> dims) const {
    return llvm::any_of(dims, [&](int dim) { return tiling.isCut(dim); });
  }
  bool isStreamed() const { return isCut(reduction.dims); }

  /// No tile is empty, so a source of an empty type would fit none of ours.
  bool readsInPlace() const {
    return llvm::all_of(sources, [](Value source) {
      return isInRegisters(source) && !llvm::is_contained(getShape(source), 0);
    });
  }

  /// Of a destination or a carry. Beside tiles of ours, it needs one too.
  bool isUsedAsItIs(Value buffer) const {
    return isWholeFragment(buffer) && readsInPlace();
  }

  SmallVector<int> getAllDims() const {
    return llvm::to_vector(llvm::seq(reduction.getRank()));
  }

  /// Of one tile of a buffer whose dimensions follow `dims`.
  Type getTileType(ArrayRef<int> dims, Type element) const {
    SmallVector<int64_t> shape;
    for (int dim : dims)
      shape.push_back(dim == kNoDim ? 1 : tiling.getTileShape()[dim]);
    if (shape.empty())
      shape.push_back(1);
    return FragmentType::get(shape, element);
  }

  Value allocateTile(ArrayRef<int> dims, Type element, const Twine &name) {
    return AllocOp::create(b, getTileType(dims, element), name);
  }

  SmallVector<Value> getOrigin(ArrayRef<int> dims) {
    return llvm::map_to_vector(dims, [&](int dim) {
      return dim == kNoDim ? b.index(0) : tiling.getOffset(b, dim);
    });
  }

  void copyIn(Value buffer, Value tile, ArrayRef<int> dims) {
    CopyOp::create(b, buffer, getOrigin(dims), tile, ValueRange(), nullptr,
                   nullptr);
  }

  void copyOut(Value tile, Value buffer, ArrayRef<int> dims) {
    // One carry may keep the scanned dimension where the other drops it.
    if (Type type = getTileType(dims, getElementType(tile));
        type != tile.getType())
      tile = ReshapeOp::create(b, type, tile);
    CopyOp::create(b, tile, ValueRange(), buffer, getOrigin(dims), nullptr,
                   nullptr);
  }

  /// The part of a tile that lies in the source, along the reduced dimensions.
  Value trim(Value tile) {
    // Going forwards, padding comes after all that counts.
    auto scan = dyn_cast<ScanOp>(reduction.op);
    if (scan && !scan.getReverse() && scan.getCarryOut().empty() &&
        reduction.getTraits().isSpeculatable)
      return tile;
    SmallVector<OpFoldResult> whole = getExtents(b, tile);
    SmallVector<OpFoldResult> extents = whole;
    for (int dim : reduction.dims) {
      extents[dim] = tiling.getTileExtent(b, dim);
      // As a value, 0 stays out of the type, which must fit the other tiles.
      if (getConstantIntValue(extents[dim]).value_or(1) < 1)
        extents[dim] = b.index(0);
    }
    if (isEqualConstantIntOrValueArray(extents, whole))
      return tile;
    SmallVector<OpFoldResult> origin(extents.size(), b.getIndexAttr(0));
    return ViewOp::create(b, tile, origin, extents);
  }

  SmallVector<Value> loadSources() {
    if (readsInPlace() && !isStreamed())
      return sources;
    return llvm::map_to_vector(sources, [&](Value source) {
      Value tile = allocateTile(getAllDims(), getElementType(source),
                                getBufferName(source) + "_tile");
      copyIn(source, tile, getAllDims());
      return trim(tile);
    });
  }

  /// Of the tile's first element, if the reducer asks.
  Value getPosition(Value first) {
    if (!reduction.getTraits().usesPosition || !isStreamed())
      return first;
    Value position = b.index(0);
    for (int dim : reduction.dims)
      position = b.add(b.mul(position, b.index(tiling.getWholeExtent(dim))),
                       tiling.getOffset(b, dim));
    return first ? b.add(first, position) : position;
  }

  /// Calls `write` with whole fragments that stand for `dests`.
  void writeTiles(ValueRange dests, bool clear,
                  function_ref<SmallVector<int>(Value)> getDims,
                  function_ref<void(ValueRange)> write) {
    auto tiles = llvm::map_to_vector(dests, [&](Value dest) {
      SmallVector<int> dims = getDims(dest);
      if (isUsedAsItIs(dest))
        return dest;
      Value tile = allocateTile(dims, getElementType(dest),
                                getBufferName(dest) + "_tile");
      if (!clear)
        copyIn(dest, tile, dims);
      return tile;
    });
    write(tiles);
    for (auto [tile, dest] : llvm::zip_equal(tiles, dests))
      if (tile != dest)
        copyOut(tile, dest, getDims(dest));
  }

  void writeResults(ValueRange dests, bool clear,
                    function_ref<void(ValueRange)> write) {
    writeTiles(
        dests, clear, [&](Value dest) { return reduction.getKeptDims(dest); },
        write);
  }

  SmallVector<Value> loadCarry(ValueRange given) {
    SmallVector<Value> carry;
    State identity = reduction.reducer->identity(b);
    for (auto [part, type] :
         llvm::enumerate(reduction.getTraits().stateTypes)) {
      SmallVector<int> dims =
          given.empty() ? kept : reduction.getKeptDims(given[part]);
      carry.push_back(allocateTile(dims, type, "carry"));
      if (given.empty())
        FillOp::create(b, carry.back(), identity[part]);
      else
        copyIn(given[part], carry.back(), dims);
    }
    return carry;
  }

  void scanTile(ScanOp op, ValueRange carryIn, ValueRange carryOut) {
    SmallVector<Value> tiles = loadSources();
    Value position = getPosition(op.getPosition());
    writeTiles(
        reduction.outputs.front().dests, true,
        [&](Value) { return getAllDims(); },
        [&](ValueRange dests) {
          auto staged = cast<ScanOp>(b.clone(*op));
          staged.getSourcesMutable().assign(tiles);
          staged.getDestsMutable().assign(dests);
          staged.getCarryInMutable().assign(carryIn);
          staged.getCarryOutMutable().assign(carryOut);
          if (position)
            staged.getPositionMutable().assign(position);
        });
  }

  const Reduction &reduction;
  CodeBuilder b;
  ValueRange sources;
  Tiling tiling;
  SmallVector<int> kept;
};

} // namespace

static void stageFinish(ReduceFinishOp op, const Reduction &reduction) {
  for (OpOperand &dest : op.getDestsMutable()) {
    if (isWholeFragment(dest.get()))
      continue;
    SmallVector<int64_t> shape;
    for (int dim : reduction.getKeptDims(dest.get()))
      shape.push_back(dim == kNoDim
                          ? 1
                          : std::max<int64_t>(
                                getShape(reduction.getFirstSource())[dim], 1));
    CodeBuilder b(op);
    SmallVector<Value> origin(shape.size(), b.index(0));
    if (shape.empty())
      shape.push_back(1);
    Value tile =
        AllocOp::create(b, FragmentType::get(shape, getElementType(dest.get())),
                        getBufferName(dest.get()) + "_tile");
    if (!op.getClear())
      CopyOp::create(b, dest.get(), origin, tile, ValueRange(), nullptr,
                     nullptr);
    b.setInsertionPointAfter(op);
    CopyOp::create(b, tile, ValueRange(), dest.get(), origin, nullptr, nullptr);
    dest.set(tile);
  }
}

static void stageCarried(const Reduction &reduction) {
  for (const Reduction::Output &output : reduction.outputs)
    stageFinish(cast<ReduceFinishOp>(output.op), reduction);
  std::deque<Stager> stagers;
  SmallVector<double> hull(reduction.getRank(), 1);
  auto getSize = [](const auto &shape) {
    return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  };
  double largest = 0;
  for (const Reduction::Input &input : reduction.inputs) {
    Stager &stager = stagers.emplace_back(reduction, input.op, input.sources);
    for (auto [most, extent] : llvm::zip_equal(hull, stager.getTileShape()))
      most = std::max<double>(most, extent);
    largest = std::max(
        {largest, getSize(stager.getTileShape()), 1.0 * stager.getBudget()});
  }
  // One layout must cover every tile, so a tall one and a wide one do not mix.
  for (auto [stager, input] : llvm::zip_equal(stagers, reduction.inputs)) {
    if (getSize(hull) > 2 * largest)
      stager.useNarrowTile();
    stager.emitUpdates(reduction.op->getResult(0), input.position);
  }
  for (const Reduction::Input &input : reduction.inputs)
    input.op->erase();
}

namespace {
struct StageReductions
    : LaunchPass<tile::impl::StageReductionsPassBase<StageReductions>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkMerged(launch)))
      return failure();
    for (Operation *op : collectOps<CumsumOp>(launch))
      expandCumsum(cast<CumsumOp>(op));

    SmallVector<Reduction, 0> reductions = Reduction::collect(launch);
    for (const Reduction &reduction : reductions) {
      // Its result may come to be a tile of ours.
      reduction.op->setAttr(
          kNameAttr, StringAttr::get(launch.getContext(), reduction.getName()));
      if (reduction.isCarried()) {
        stageCarried(reduction);
        continue;
      }
      Stager stager(reduction, reduction.op, reduction.inputs.front().sources);
      if (auto scan = dyn_cast<ScanOp>(reduction.op)) {
        stager.stage(scan);
      } else {
        // The host can tell only of an op that always runs, on its own buffer.
        if (reduction.getTraits().needsElement &&
            reduction.op->getParentOp() == launch &&
            reduction.getFirstSource().getParentRegion()->isProperAncestor(
                &launch.getRegion())) {
          CodeBuilder host(launch);
          host.setLoc(reduction.op->getLoc());
          guardAgainstNothing(host, reduction, launch.getGrid());
        }
        stager.stage(cast<ReduceOp>(reduction.op));
      }
      reduction.op->erase();
    }
    return !reductions.empty();
  }
};
} // namespace
