//===- Demands.cpp - What a fusion takes of a GPU -------------------------===//

#include "Schedule/Demands.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kMostHeldElements = 32;

int64_t tile::getTileSize(ArrayRef<int64_t> tile, DimSet dims) {
  int64_t size = 1;
  for (int dim : listDims(dims))
    size *= tile[dim];
  return size;
}

int64_t tile::getStateBytes(FoldLike fold) {
  std::unique_ptr<Reducer> reducer = fold.getReducer();
  int64_t bytes = 0;
  for (Type type : reducer->getTraits().stateTypes)
    bytes += std::max(getStorageBytes(type), kWordBytes);
  return bytes;
}

/// Roughly what a thread runs for it.
static int64_t countInstructions(Operation *op) {
  if (op->getNumResults() == 0 || op->hasTrait<OpTrait::ConstantLike>())
    return 0;
  int64_t words = op->getResult(0).getType().isF64() ? 2 : 1;
  if (isa<math::AbsFOp, math::FmaOp, math::IsNaNOp>(op) ||
      !(isa<math::MathDialect>(op->getDialect()) || isa<arith::DivFOp>(op)))
    return words;
  auto flagged = dyn_cast<arith::ArithFastMathInterface>(op);
  bool isFast =
      flagged && bitEnumContainsAll(flagged.getFastMathFlagsAttr().getValue(),
                                    arith::FastMathFlags::afn);
  return words * words * (isFast ? 3 : 9);
}

static int64_t countCombine(FoldLike fold) {
  Block aside;
  ImplicitLocOpBuilder b(fold.op->getLoc(), fold.op->getContext());
  b.setInsertionPointToEnd(&aside);
  std::unique_ptr<Reducer> reducer = fold.getReducer();
  auto addState = [&] {
    return llvm::map_to_vector<4>(
        reducer->getTraits().stateTypes, [&](Type type) -> Value {
          return aside.addArgument(getValueType(type), b.getLoc());
        });
  };
  reducer->combine(b, addState(), addState());
  int64_t count = 0;
  aside.walk([&](Operation *op) { count += countInstructions(op); });
  return count;
}

Demands::Demands(const FusedProblem &problem)
    : problem(problem), device(Device::of(problem.op)),
      hasWideColumns(problem.hasWideColumns()), alignment(kMaxAccessBytes) {
  for (int dim = problem.getRank() - 1;
       problem.row && !contains(problem.row, dim); --dim)
    beside |= getDimSet(dim);
  measureAccesses();
  measureFolds();
  if (!problem.row)
    return;
  levels = problem.countLevels();
  passes = std::max(levels + problem.storesAfterFolds(), 1);
}

void Demands::measureAccesses() {
  int64_t alongRow = 0, working = kWordBytes;
  for (Operation &op : FusionOp(problem.op).getBody()->getOperations()) {
    if (auto store = dyn_cast<StoreOp>(op);
        store && problem.getDomain(store) == problem.all)
      writtenBytes += getStorageBytes(store.getValue().getType());
    if (isa<LoadOp>(op) && (problem.getDims(op.getResult(0)) & problem.row))
      alongRow += getStorageBytes(op.getResult(0).getType());
    if (op.getNumResults() == 0 ||
        problem.getDims(op.getResult(0)) != problem.all)
      continue;
    Type type = op.getResult(0).getType();
    if (isa<LoadOp>(op)) {
      readBytes += getStorageBytes(type);
      itemBytes = itemBytes ? itemBytes : getStorageBytes(type);
    } else {
      op.walk([&](Operation *it) { instructions += countInstructions(it); });
    }
    if (type.isF64())
      working = 2 * kWordBytes;
  }
  itemBytes = itemBytes ? itemBytes : kWordBytes;
  for (const auto &[op, operand] : problem.operands)
    if (operand.dims == problem.all)
      alignment = std::min(alignment, operand.getRowAlignment());
  // Rows of a static length are staged as one range unless they are whole
  // vectors.
  isAligned = alignment >= (getConstantIntValue(problem.dims.back().extent)
                                ? kMaxAccessBytes
                                : kMaxAccessBytes / 2);

  // A scan goes over its sources twice, so all of them stay.
  for (FoldLike prefix : problem.structure.prefixes) {
    int64_t bytes = 0;
    for (Type type : prefix.getSourceTypes())
      bytes += getStorageBytes(type);
    working = std::max(working, bytes / kWordBytes * kWordBytes);
    if (prefix.getReducer()->getTraits().stateTypes.front().isF64())
      working = std::max(working, 2 * kWordBytes);
    // Or its prefixes do, each part in a register.
    if (prefix.getReducer()->getTraits().isMonotonic)
      working = std::max(working, getStateBytes(prefix));
  }
  int64_t staged = 0;
  for (Operation *op : problem.structure.compactions)
    if (isa<SegmentOp>(op))
      staged += getStateBytes({op});
  heldBytes = std::max({readBytes, working, staged});
  weightBytes = std::max<int64_t>(alongRow - heldBytes, 0);
  for (FoldLike fold : problem.getFolds(problem.column))
    if (problem.getDomain(fold.op) & problem.row)
      heldBytes += getStateBytes(fold);
}

void Demands::measureFolds() {
  const FusionStructure &structure = problem.structure;
  for (FoldLike fold :
       llvm::concat<const FoldLike>(structure.folds, structure.prefixes)) {
    Folds &group = fold.isPrefix()                        ? scans
                   : problem.getDims(fold) == problem.row ? rows
                                                          : columns;
    int64_t combine = countCombine(fold);
    group.stateBytes += getStateBytes(fold);
    group.instructions += combine;
    bool passesTwice =
        !fold.isPrefix() && fold.getReducer()->getTraits().passesTwice;
    // Those that pass twice do so to spare most of their combines.
    if (problem.getDomain(fold.op) == problem.all)
      instructions += fold.isPrefix() ? 3 * combine
                      : passesTwice   ? 1 + combine / 5
                                      : combine;
    if (!problem.isPairwise(fold))
      continue;
    isPairwise = true;
    scansPairwise |= fold.isPrefix();
    hasChunks |= passesTwice;
  }
}

int64_t Demands::getBound(int dim) const {
  int64_t bound = problem.dims[dim].bound;
  return ShapedType::isDynamic(bound) ? kLongExtent
                                      : std::max<int64_t>(bound, 1);
}

int64_t Demands::countPoints(DimSet dims) const {
  int64_t product = 1;
  for (int dim : listDims(dims))
    product = static_cast<int64_t>(std::min<uint64_t>(
        llvm::SaturatingMultiply<uint64_t>(product, getBound(dim)), kMaxSlots));
  return product;
}

void Demands::widen(MutableArrayRef<int64_t> tile, DimSet dims,
                    int64_t room) const {
  SmallVector<int> order = listDims(dims);
  for (int dim : llvm::reverse(order)) {
    int64_t bound = getBound(dim);
    tile[dim] = bound > room ? floorToPower(room) : bound;
    if (bound > room)
      return;
    room = std::max<int64_t>(room / ceilToPower(bound), 1);
  }
}

int64_t Demands::countMostElements(int64_t bytes) const {
  int64_t most = std::clamp<int64_t>(kBlockTileBytes / kMaxThreads / bytes, 1,
                                     kMostHeldElements);
  return hasWideColumns ? most : floorToPower(most);
}

bool Demands::reusesRows() const {
  return passes > 1 || hasWideColumns || problem.runsBothWays();
}

/// Misaligned runs, a merge of columns and the marks of segments need one
/// block's shared memory.
bool Demands::allowsClusters() const {
  return !problem.column && (isAligned || !beside) &&
         problem.structure.locates.empty() && !problem.keepsOrder(problem.row);
}
