//===- TensorCopies.cpp - The copies that TMA can make --------------------===//

#include "Threads/TensorCopies.h"

#include "Extents.h"
#include "Threads/DistributeCopy.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// A coordinate is clamped to these, which lie outside every array.
static constexpr int64_t kBeforeAll = -TensorMapType::kLongestSide;
static constexpr int64_t kPastAll = (int64_t{1} << 31) + 2 * kBeforeAll;
static constexpr int64_t kLongestStrideBytes = int64_t{1} << 39;
/// What a box that is not swizzled is aligned to in shared memory.
static constexpr int64_t kBoxAlignment = 128;

static Value skipCasts(Value buffer) {
  while (auto cast = buffer.getDefiningOp<memref::CastOp>())
    buffer = cast.getSource();
  return buffer;
}

static bool isKnownToHost(Value value, LaunchOp launch) {
  if (!launch.getRegion().isAncestor(value.getParentRegion()))
    return true;
  Operation *op = value.getDefiningOp();
  return op && value.getType().isIndex() &&
         (isa<arith::ConstantOp, arith::AddIOp, arith::MulIOp, memref::DimOp>(
             op)) &&
         llvm::all_of(op->getOperands(),
                      [&](Value it) { return isKnownToHost(it, launch); });
}

static Value computeOnHost(CodeBuilder &host, OpFoldResult number) {
  auto value = dyn_cast<Value>(number);
  if (!value ||
      !host.getLaunch().getRegion().isAncestor(value.getParentRegion()))
    return value ? value : host.index(number);
  IRMapping mapping;
  for (Value operand : value.getDefiningOp()->getOperands())
    mapping.map(operand, computeOnHost(host, operand));
  return host.clone(*value.getDefiningOp(), mapping)->getResult(0);
}

/// Whether the host knows its address, its extents and its strides.
static bool isFixedView(Value array, LaunchOp launch) {
  auto view = array.getDefiningOp<StridedViewOp>();
  if (!view)
    return isa<BlockArgument>(array);
  return !view->hasAttr(kAlignAttr) &&
         !getRoot(view).getDefiningOp<TableOp>() &&
         llvm::all_of(view->getOperands().drop_front(),
                      [&](Value it) { return isKnownToHost(it, launch); });
}

bool TensorCopy::coversBuffer() const {
  if (!getBuffer())
    return false;
  SmallVector<Value> walked;
  SmallVector<int64_t> lengths;
  for (auto [index, extent] :
       llvm::zip_equal(shared.indices, getShape(getBuffer()))) {
    if (extent > 1 || !isZeroInteger(index)) {
      walked.push_back(index);
      lengths.push_back(extent);
    }
  }
  ParallelOp own = loop;
  return !walked.empty() && getShape(getBuffer()).back() > 1 &&
         llvm::equal(walked, own.getIndices()) &&
         llvm::equal(lengths, own.getExtents(),
                     [](int64_t length, OpFoldResult extent) {
                       return isConstantIntValue(extent, length);
                     });
}

/// Each index of the loop must move along one dimension of the array.
LogicalResult TensorCopy::findSides() {
  IndexAnalysis analysis;
  SmallVector<int64_t> bounds = loop.getBounds();
  SmallVector<Side> walked(bounds.size());
  for (auto [dim, index] : llvm::enumerate(global.indices)) {
    Side side{static_cast<unsigned>(dim), 1}, *place = nullptr;
    for (auto [axis, length] : llvm::enumerate(bounds)) {
      std::optional<int64_t> slope = analysis.get(index).getAxis(axis).slope;
      if (slope == 0)
        continue;
      if (slope != 1 || place || walked[axis].length != 0)
        return failure();
      place = &walked[axis];
      *place = {side.dim, length};
    }
    if (!place && !(getShape(getArray())[dim] == 1 && isZeroInteger(index)))
      sides.push_back(side);
  }
  sides.append(walked);
  return success(llvm::all_of(sides, [](Side it) { return it.length > 0; }));
}

int64_t TensorCopy::getWidth() const {
  IntegerAttr span = getBuffer().getSwizzleAttr();
  return span ? span.getInt() / getStorageBytes(getArray().getType())
              : sides.back().length;
}

int64_t TensorCopy::getAlignment() const {
  return getBuffer().getSwizzle() ? kSwizzlePeriodBytes : kBoxAlignment;
}

StringRef TensorCopy::findObstacle(bool isStore) {
  if (!coversBuffer())
    return "the copy moves only a part of it";
  if (!isFixedView(skipCasts(getArray()), loop->getParentOfType<LaunchOp>()))
    return "its array is a view that only the kernel knows";
  if (failed(findSides()) || failed(getPureSlice(global.indices, loop)))
    return "it is no box of its array";
  if (auto load = dyn_cast<LoadOp>(global.op);
      load && load.getPad() && !matchPattern(load.getPad(), m_Zero()) &&
      !matchPattern(load.getPad(), m_PosZeroFloat()))
    return "it is padded with something other than zeros";

  int64_t bytes = getStorageBytes(getArray().getType());
  AccessPattern::Step along =
      AccessPattern::collect(loop)[isStore].steps.back();
  if (!hasAlignedRows(getArray(), sides.back().dim) ||
      along.width * bytes != kMaxAccessBytes ||
      (isStore && along.unsplitWidth != along.width))
    return "the rows of its array are not aligned to 16 bytes";
  int64_t panel =
      getAllocatedBytes(getBuffer()) / sides.back().length * getWidth();
  if (sides.size() > TensorMapType::kMostDims ||
      getWidth() > TensorMapType::kLongestSide ||
      getWidth() * bytes % kMaxAccessBytes != 0 ||
      panel % (getBuffer().getSwizzle() ? kSwizzleRows * getWidth() * bytes
                                        : kBoxAlignment) !=
          0 ||
      llvm::any_of(llvm::drop_end(sides), [](Side it) {
        return it.length > TensorMapType::kLongestSide;
      }))
    return "TMA has no box of its shape";

  auto type = cast<MemRefType>(getArray().getType());
  for (auto [extent, stride, index] : llvm::zip_equal(
           type.getShape(), type.getStridesAndOffset().first, global.indices))
    if (extent > kPastAll || (ShapedType::isStatic(stride) && stride < 0) ||
        (isStore && IndexAnalysis().get(index).getMin() < 0))
      return "TMA cannot address its array";
  return "";
}

std::optional<TensorCopy>
TensorCopy::match(ParallelOp loop, Scope from,
                  function_ref<void(const Twine &)> refuse) {
  SmallVector<AccessPattern, 2> patterns = AccessPattern::collect(loop);
  bool isStore = from == Scope::Shared;
  if (!isPlainCopy(loop, patterns, from,
                   isStore ? Scope::Global : Scope::Shared))
    return std::nullopt;
  TensorCopy copy(loop, patterns[isStore].access, patterns[!isStore].access);
  StringRef obstacle = copy.findObstacle(isStore);
  if (obstacle.empty())
    return copy;
  refuse("TMA does not move '" + getBufferName(copy.shared.getBuffer()) +
         "': " + obstacle);
  return std::nullopt;
}

SmallVector<Value> TensorCopy::getInputs() const {
  SmallVector<Value> inputs(global.indices);
  SmallVector<Operation *> slice = *getPureSlice(global.indices, loop);
  for (Operation *op : slice)
    llvm::append_range(inputs, op->getOperands());
  llvm::erase_if(inputs, [&](Value input) {
    return input.getParentRegion()->getParentOp() == loop;
  });
  return inputs;
}

std::pair<TensorMapOp, SmallVector<Value>> TensorCopy::emitMap() const {
  CodeBuilder host(loop->getParentOfType<LaunchOp>());
  Value array = skipCasts(getArray());
  std::string name = getBufferName(array);
  int64_t bytes = getStorageBytes(array.getType());
  SmallVector<OpFoldResult> extents = getExtents(host, array);
  SmallVector<OpFoldResult> strides = getStrides(host, array);
  auto require = [&](Value value, int64_t most, StringRef what) {
    if (Value holds = host.compare(CmpIPredicate::ule, value, host.index(most)))
      cf::AssertOp::create(
          host, holds,
          ("a product cannot take '" + name + "', which has " + what).str());
  };

  SmallVector<Value> lengths, padded, steps;
  SmallVector<int64_t> box;
  for (Side side : sides) {
    Value extent = lengths.emplace_back(computeOnHost(host, extents[side.dim]));
    require(extent, kPastAll, "an extent of 2^31");
    padded.push_back(host.max(extent, host.index(1)));
    box.push_back(side.length);
  }
  box.back() = getWidth();
  Value isEmpty = host.integer(host.getI1Type(), 0);
  for (Value length : lengths)
    isEmpty = host.either(isEmpty, host.isZero(length));
  // A stride that is never taken may be anything.
  for (auto [side, length] : llvm::zip(llvm::drop_end(sides), lengths)) {
    Value isIdle = host.either(
        isEmpty, host.test(CmpIPredicate::eq, length, host.index(1)));
    steps.push_back(host.select(isIdle, host.index(kMaxAccessBytes),
                                computeOnHost(host, strides[side.dim])));
    require(steps.back(), kLongestStrideBytes / bytes, "a negative stride");
  }

  auto view = array.getDefiningOp<StridedViewOp>();
  Value storage = StorageOp::create(host, getRoot(array));
  auto map = TensorMapOp::create(
      host,
      TensorMapType::get(
          host.getContext(), box, getElementType(storage),
          static_cast<int64_t>(getBuffer().getSwizzle().value_or(0))),
      storage, view ? computeOnHost(host, view.getOffset()) : host.index(0),
      padded, steps);
  host.name(map, name + "_map");
  return {map, lengths};
}

void TensorCopy::forEachPanel(
    CodeBuilder &b, IRMapping &mapping,
    function_ref<void(Value, SmallVector<Value>)> body) const {
  for (Value index : ParallelOp(loop).getIndices())
    mapping.map(index, b.index(0));
  SmallVector<Operation *> slice = *getPureSlice(global.indices, loop);
  for (Operation *op : slice)
    b.clone(*op, mapping);
  int64_t panels = sides.back().length / getWidth();
  int64_t each = ShapedType::getNumElements(getShape(getBuffer())) / panels;
  b.unroll(panels, "panel", [&](Value panel) {
    auto corner = llvm::map_to_vector(sides, [&](Side side) {
      return mapping.lookupOrDefault(global.indices[side.dim]);
    });
    corner.back() = b.add(corner.back(), b.mul(panel, getWidth()));
    for (Value &coordinate : corner) {
      IndexFacts facts = IndexAnalysis().get(coordinate);
      if (facts.getMax() > kPastAll)
        coordinate = b.min(coordinate, b.index(kPastAll));
      if (facts.getMin() < kBeforeAll)
        coordinate = b.max(coordinate, b.index(kBeforeAll));
    }
    body(b.mul(panel, each), corner);
  });
}

void TensorCopy::emitLoad(CodeBuilder &b, IRMapping mapping, Value storage,
                          Value start, Value barriers, Value barrier) const {
  auto [map, extents] = emitMap();
  forEachPanel(b, mapping, [&](Value offset, SmallVector<Value> corner) {
    // The map of an empty array has one element along such a side.
    for (auto [coordinate, extent] : llvm::zip_equal(corner, extents))
      coordinate = b.select(b.isZero(extent), b.index(kBeforeAll), coordinate);
    TensorLoadOp::create(b, storage, b.add(start, offset), map.getArray(), map,
                         barriers, barrier, corner);
  });
}

void TensorCopy::emitStore(CodeBuilder &b) const {
  auto [map, extents] = emitMap();
  IRMapping mapping;
  forEachPanel(b, mapping, [&](Value offset, SmallVector<Value> corner) {
    for (auto [coordinate, extent] : llvm::zip_equal(corner, extents))
      coordinate = b.select(b.isZero(extent), b.index(kPastAll), coordinate);
    TensorStoreOp::create(b, StorageOp::create(b, getBuffer()), offset,
                          map.getArray(), map, corner);
  });
}
