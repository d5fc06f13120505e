//===- Scan.cpp - The launch for a whole-tensor scan ----------------------===//

#include "ContiguousRange.h"
#include "Schedule/Blocks.h"
#include "Schedule/Device.h"
#include "Schedule/LookBack.h"
#include "Schedule/Prefetch.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"

using namespace mlir;
using namespace mlir::tile;

/// What a thread takes of a tile's prefixes at a time.
static constexpr int64_t kFinishedPerThread = 16;

namespace {

/// Each block scans one tile, which rests in shared memory while it looks back.
class SharedScan {
public:
  explicit SharedScan(Blocks &blocks)
      : blocks(blocks), b(blocks.b), problem(blocks.problem),
        reducer(*problem.reduction.reducer), dim(blocks.schedule.splitDim),
        length(blocks.schedule.tile[dim]) {}

  void emit() {
    Value turns = b.divideCeil(b.index(blocks.getExtent(dim)), b.index(length));
    LookBack lookBack(
        b, blocks.schedule,
        {blocks.groups, turns, blocks.countGroupsAfter(dim),
         blocks.getTileShape(1), isReverse()},
        {{problem.reduction.op, reducer,
          std::string(problem.reduction.getName()), problem.isPairwise()}});
    lookBack.takeTile(
        blocks.launch(turns),
        [&](Value group, Value number) { prefetch(group, number); },
        [&](Value group, Value number) { select(group, number); });

    SmallVector<Value> total = lookBack.allocateStates(0, "total");
    if (reducer.getTraits().isMonotonic)
      scanBeforeCarry(lookBack, total);
    else
      scanFromCarry(lookBack, total);
    lookBack.clearSpan();
  }

private:
  void scanFromCarry(LookBack &lookBack, ValueRange total) {
    SmallVector<Value> tiles = loadTiles();
    computeTotal(tiles, total);
    SmallVector<Value> carry = lookBack.exchange(0, total).front();
    writeResults(
        tiles, [&](ValueRange dests) { blocks.scan(tiles, dests, carry, {}); });
  }

  /// The tile's own prefixes wait in place of its sources.
  void scanBeforeCarry(LookBack &lookBack, ValueRange total) {
    ArrayRef<Type> types = reducer.getTraits().stateTypes;
    SmallVector<Value> sources, prefixes;
    bool isSpeculatable = reducer.getTraits().isSpeculatable;
    if (isSpeculatable && problem.sources.size() == 1 && types.size() == 1 &&
        getElementType(problem.sources.front().root) == types.front()) {
      sources = prefixes = loadTiles();
    } else {
      sources = blocks.view(problem.sources);
      for (Type type : types)
        prefixes.push_back(allocateShared(length, type, "prefixes"));
    }
    // Padding is finished too.
    if (!isSpeculatable)
      for (auto [part, buffer] : llvm::zip_equal(reducer.identity(b), prefixes))
        FillOp::create(b, buffer, part);
    dropFinish(blocks.scan(sources, prefixes, {}, total));
    LookBack::Carries carries = lookBack.exchange(0, total);

    int64_t piece = std::min(
        length,
        floorToPower(blocks.schedule.threads * kFinishedPerThread /
                     ShapedType::getNumElements(blocks.getTileShape(1))));
    writeResults(prefixes, [&](ValueRange dests) {
      b.loop(b.index(length), piece, "done", [&](Value done) {
        auto results = llvm::map_to_vector(dests, [&](Value dest) {
          return b.allocateFragment(blocks.getTileShape(piece),
                                    getElementType(dest), "results");
        });
        lookBack.finish(0, carries, prefixes, done, results);
        SmallVector<Value> origin(problem.getRank(), b.index(0));
        origin[dim] = done;
        for (auto [result, dest] : llvm::zip_equal(results, dests))
          CopyOp::create(b, result, ValueRange(), dest, origin, nullptr,
                         nullptr);
      });
    });
  }

  void select(Value group, Value number) {
    blocks.selectGroup(group);
    blocks.select(dim, b.mul(number, length), b.getIndexAttr(length));
  }

  std::optional<ContiguousRange> findRange(Value source) {
    SmallVector<Value> origin(problem.getRank(), b.index(0));
    return ContiguousRange::find(b, source, origin,
                                 blocks.getTileShape(length));
  }

  void prefetch(Value group, Value number) {
    select(group, number);
    for (Value source : blocks.view(problem.sources)) {
      SmallVector<int64_t> bounds = blocks.getTileShape(length);
      if (std::optional<ContiguousRange> range = findRange(source)) {
        source = range->viewFlat(b);
        bounds = {ShapedType::getNumElements(bounds)};
      }
      prefetchLines(b, source.getDefiningOp<StridedViewOp>(), bounds.back());
    }
  }

  bool isReverse() const {
    return cast<ScanOp>(problem.reduction.op).getReverse();
  }

  Value allocateShared(int64_t extent, Type element, const Twine &name) {
    return b.allocateShared(blocks.getTileShape(extent), element, name);
  }

  Value loadTile(Value source) {
    std::optional<ContiguousRange> range = findRange(source);
    bool isWritten = llvm::any_of(problem.dests, [&](const auto &dest) {
      return mayAlias(source, dest.root);
    });
    isStaged = range && (range->startsAligned() || !isWritten);
    if (isStaged)
      return range->load(b, /*pad=*/nullptr);
    Value tile = allocateShared(length, getElementType(source),
                                getBufferName(source) + "_tile");
    CopyOp::create(b, source, SmallVector<Value>(problem.getRank(), b.index(0)),
                   tile, ValueRange(), nullptr, nullptr);
    return tile;
  }

  SmallVector<Value> loadTiles() {
    return llvm::map_to_vector(
        blocks.view(problem.sources), [&](Value source) -> Value {
          Value tile = loadTile(source);
          // Going forwards, padding comes after all that counts.
          if (!isReverse())
            return tile;
          auto indices = [&](ArrayRef<int64_t> numbers) {
            return getAsIndexOpFoldResult(b.getContext(), numbers);
          };
          SmallVector<OpFoldResult> extents = indices(getShape(tile));
          extents[dim] = blocks.getExtent(dim);
          auto staging = tile.getDefiningOp<StridedViewOp>();
          return StridedViewOp::create(
              b, getRoot(tile),
              staging ? staging.getOffset() : b.getIndexAttr(0), extents,
              indices(cast<MemRefType>(tile.getType())
                          .getStridesAndOffset()
                          .first));
        });
  }

  void computeTotal(ValueRange tiles, ValueRange total) {
    if (reducesToTotal(reducer.getTraits(), isReverse(),
                       problem.isPairwise())) {
      blocks.reduce(tiles, total, /*keepsState=*/true);
      return;
    }
    auto unused =
        llvm::map_to_vector(problem.dests, [&](const Problem::Operand &dest) {
          Type element = getElementType(dest.root);
          return problem.isPairwise() && length <= kPairwiseScanTile
                     ? b.allocateFragment(blocks.getTileShape(length), element,
                                          "unused")
                     : allocateShared(length, element, "unused");
        });
    blocks.scan(tiles, unused, {}, total);
  }

  /// Misaligned results take their sources' place in the staging buffer, if
  /// they fit it.
  void writeResults(ValueRange tiles, function_ref<void(ValueRange)> write) {
    SmallVector<Value> dests = blocks.view(problem.dests);
    const Problem::Operand &source = problem.sources.front();
    const Problem::Operand &dest = problem.dests.front();
    std::optional<ContiguousRange> range = findRange(dests.front());
    if (!isStaged || tiles.size() != 1 || dests.size() != 1 || !range ||
        range->getRowAlignment() == kMaxAccessBytes ||
        getElementType(source.root) != getElementType(dest.root) ||
        !isEqualConstantIntOrValue(source.offset, dest.offset) ||
        !isEqualConstantIntOrValueArray(source.strides, dest.strides)) {
      write(dests);
      return;
    }
    write(tiles);
    range->store(b, tiles.front());
  }

  Blocks &blocks;
  CodeBuilder &b;
  const Problem &problem;
  const Reducer &reducer;
  int dim;
  int64_t length;
  bool isStaged = false;
};

} // namespace

void tile::emitScheduledScan(Blocks &blocks) {
  const Problem &problem = blocks.problem;
  if (blocks.schedule.splitDim != kNoDim)
    return SharedScan(blocks).emit();

  blocks.selectGroup(blocks.launch(blocks.b.index(1)));
  SmallVector<Value> carryIn = blocks.view(problem.carryIn, /*isResult=*/true);
  SmallVector<Value> carryOut =
      blocks.view(problem.carryOut, /*isResult=*/true);
  SmallVector<Value> sources = blocks.view(problem.sources);
  blocks.scan(sources, blocks.view(problem.dests), carryIn, carryOut);
}
