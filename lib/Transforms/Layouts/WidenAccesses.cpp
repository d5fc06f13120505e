//===- WidenAccesses.cpp - tile-widen-accesses ----------------------------===//
//
// A loop's rows may start anywhere: their pitch may be odd, or the array itself
// misaligned. Each row then has a head, a body of aligned vectors and a tail,
// and goes through a staging buffer in which its body is aligned too. Nothing
// outside the row is touched.
//
// This comes after the layouts are known, so that each block of a cluster can
// stage just its own range.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "ContiguousRange.h"
#include "Extents.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/AccessPattern.h"
#include "tile/Analysis/LayoutAnalysis.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/Limits.h"

namespace mlir::tile {
#define GEN_PASS_DEF_WIDENACCESSESPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// A shorter row would be mostly head and tail.
static constexpr int64_t kLeastRowBytes = 256;
/// The body of a row this long starts on a cache line, so that no two warps
/// share a sector.
static constexpr int64_t kLongRowBytes = 4 << 10;

/// What each block takes of the last dimension, unless the blocks of a cluster
/// share the loop in another way.
static std::optional<int64_t> getBlockRange(ParallelOp loop) {
  Layout layout = loop.getLayoutAttr().getValue();
  ArrayRef<Digit> blocks = layout.getDigits(Level::Block);
  int last = static_cast<int>(loop.getIndices().size()) - 1;
  if (blocks.empty())
    return loop.getBounds().back();
  if (blocks.size() == 1 && blocks[0].dim == last &&
      blocks[0].radix * blocks[0].stride == layout.getCoverage(last))
    return blocks[0].stride;
  return std::nullopt;
}

static bool canStage(const AccessPattern &pattern, ParallelOp loop) {
  Value buffer = pattern.access.getBuffer();
  auto view = buffer.getDefiningOp<StridedViewOp>();
  auto load = dyn_cast<LoadOp>(pattern.access.op);
  auto isOutside = [&](Value value) {
    return !value || !loop.getRegion().isAncestor(value.getParentRegion());
  };
  const AccessPattern::Step &step = pattern.steps.back();
  return step.isConsecutive && getScope(buffer) == Scope::Global &&
         isa<BlockArgument>(view ? view.getSource() : buffer) &&
         !getElementType(buffer).isInteger(1) && isOutside(buffer) &&
         isOutside(load ? load.getPad() : nullptr) &&
         std::ssize(pattern.steps) < kMaxRank &&
         IndexAnalysis().get(pattern.access.indices[step.bufferDim]).getMin() >=
             0;
}

namespace {

/// The loops that this adds have the block's rank as a first dimension, and the
/// staging buffer has none.
class RowStager {
public:
  RowStager(const AccessPattern &pattern, ParallelOp loop, int64_t length)
      : access(pattern.access), along(pattern.steps.back().bufferDim),
        loop(loop), b(loop), buffer(access.getBuffer()), root(getRoot(buffer)),
        blocks(b.getLaunch().getCluster()), length(length),
        bytes(getStorageBytes(buffer.getType())),
        unit((length * bytes < kLongRowBytes ? kMaxAccessBytes : kLineBytes) /
             bytes),
        body(llvm::alignTo(length, unit)) {
    b.setLoc(access.op->getLoc());
  }

  SmallVector<int64_t> getStagingShape() {
    SmallVector<int64_t> shape = loop.getBounds();
    shape.back() = body + 2 * unit;
    return shape;
  }

  void emit() {
    readGeometry();
    staging = b.allocateShared(getStagingShape(), getElementType(buffer),
                               getBufferName(buffer) + "_staging");
    if (auto load = dyn_cast<LoadOp>(access.op)) {
      fill(load.getPad());
      b.setInsertionPoint(load);
      load.replaceAllUsesWith(
          b.nameAfter(b.read(staging, locateInLoop()), load));
    } else {
      b.setInsertionPointAfter(loop);
      drain();
      b.setInsertionPoint(access.op);
      StoreOp::create(b, access.op->getOperand(0), staging, locateInLoop());
    }
    access.op->erase();
  }

private:
  /// What a block takes of one row. The body starts `head` elements in.
  struct Row {
    Value offset, count, head, whole;
  };
  using Visit = function_ref<void(const Row &, ValueRange at)>;

  void readGeometry() {
    extents = getExtents(b, buffer);
    start = b.index(0);
    if (auto view = buffer.getDefiningOp<StridedViewOp>()) {
      start = b.index(view.getOffset());
      strides = view.getStrides();
    } else {
      CodeBuilder host(b.getLaunch());
      strides = getStrides(host, buffer);
    }
    phase = b.index(0);
    if (ArgumentInfo::get(cast<BlockArgument>(root)).alignment <
        kMaxAccessBytes)
      phase = b.divide(memref::ExtractAlignedPointerAsIndexOp::create(
                           b, StorageOp::create(b, root)),
                       b.index(bytes));
  }

  /// `at` has the loop's indices, of which the last is left out.
  Row getRow(ValueRange at, Value block) {
    Value first = b.mul(block, length);
    IRMapping mapping;
    mapping.map(loop.getIndices().drop_back(), at.drop_back());
    mapping.map(loop.getIndices().back(), first);
    SmallVector<Operation *> slice = *getPureSlice(access.indices, loop);
    for (Operation *op : slice)
      b.clone(*op, mapping);

    Row row{start, b.sub(b.index(loop.getExtents().back()), first), {}, {}};
    for (auto [dim, original] : llvm::enumerate(access.indices)) {
      Value index = mapping.lookupOrDefault(original);
      Value extent = b.index(extents[dim]);
      row.offset = b.add(row.offset, b.mul(index, b.index(strides[dim])));
      if (dim == along)
        row.count = b.min(row.count, b.sub(extent, index));
      else
        row.count = b.select(b.compare(CmpIPredicate::ult, index, extent),
                             row.count, b.index(0));
    }
    row.count = b.max(b.min(row.count, b.index(length)), b.index(0));
    row.head = b.createOrFold<arith::AndIOp>(
        b.sub(b.index(0), b.add(row.offset, phase)), b.index(unit - 1));
    row.whole =
        b.roundDown(b.max(b.sub(row.count, row.head), b.index(0)), unit);
    return row;
  }

  Value viewRun(Value offset, Value count) {
    return StridedViewOp::create(b, root, getAsOpFoldResult(offset),
                                 getAsOpFoldResult(count),
                                 OpFoldResult(b.getIndexAttr(1)));
  }

  Value viewBody(const Row &row) {
    Value view = viewRun(b.add(row.offset, row.head), row.whole);
    view.getDefiningOp()->setAttr(kAlignAttr,
                                  b.getI64IntegerAttr(kMaxAccessBytes));
    return view;
  }

  /// Indices into the staging buffer, in the row of `at`.
  static SmallVector<Value> locate(ValueRange at, Value place) {
    SmallVector<Value> indices = at;
    indices.back() = place;
    return indices;
  }

  SmallVector<Value> locateInLoop() {
    ValueRange at = loop.getIndices();
    Value block = b.index(0), column = at.back();
    if (blocks > 1) {
      block = b.getRank();
      column = b.wrap(column, b.index(length));
    }
    return locate(at,
                  b.add(b.sub(b.index(unit), getRow(at, block).head), column));
  }

  /// The place of an element of the head or the tail, and its index in the row.
  std::pair<Value, Value> locateEdge(const Row &row, Value number) {
    Value place = b.select(b.test(CmpIPredicate::slt, number, b.index(unit)),
                           number, b.add(number, row.whole));
    return {place, b.add(b.add(place, row.head), -unit)};
  }

  ParallelOp forEach(int64_t columns, Visit visit) {
    SmallVector<OpFoldResult> shape = loop.getExtents();
    shape.back() = b.getIndexAttr(columns);
    shape.insert(shape.begin(), b.getIndexAttr(blocks));
    ParallelOp added = b.parallel(shape, [&](ValueRange at) {
      Value block = blocks > 1 ? at.front() : b.index(0);
      visit(getRow(at.drop_front(), block), at.drop_front());
    });
    SmallVector<int64_t> bounds = added.getBounds();
    bounds.front() = 1;
    added.setLayoutAttr(LayoutAttr::get(
        b.getContext(),
        chooseMemoryLayout(added, bounds).withBlocks({{blocks, 0, 1}})));
    return added;
  }

  /// The edges wait in registers, so that their loads overlap the body's.
  void fill(Value pad) {
    SmallVector<int64_t> shape = loop.getBounds();
    shape.back() = 2 * unit;
    shape.insert(shape.begin(), blocks);
    Value edges = b.allocateFragment(shape, getElementType(buffer),
                                     getBufferName(buffer) + "_edges");
    auto getIndices = [&] { return b.getInsertionBlock()->getArguments(); };
    auto load = [&](Value view, Value index) -> Value {
      return LoadOp::create(b, access.op->getResult(0).getType(), view, index,
                            pad);
    };
    ParallelOp first = forEach(2 * unit, [&](const Row &row, ValueRange at) {
      Value index = locateEdge(row, at.back()).second;
      StoreOp::create(b, load(viewRun(row.offset, row.count), index), edges,
                      getIndices());
    });
    forEach(body, [&](const Row &row, ValueRange at) {
      Value value = load(viewBody(row), at.back());
      StoreOp::create(b, value, staging, locate(at, b.add(at.back(), unit)));
    });
    ParallelOp last = forEach(2 * unit, [&](const Row &row, ValueRange at) {
      StoreOp::create(b, b.read(edges, getIndices()), staging,
                      locate(at, locateEdge(row, at.back()).first));
    });
    last.setLayoutAttr(first.getLayoutAttr());
    setLayout(edges.getDefiningOp<AllocOp>(), first.getLayoutAttr().getValue());
  }

  void drain() {
    forEach(body, [&](const Row &row, ValueRange at) {
      Value value = b.read(staging, locate(at, b.add(at.back(), unit)));
      StoreOp::create(b, value, viewBody(row), at.back());
    });
    forEach(2 * unit, [&](const Row &row, ValueRange at) {
      auto [place, index] = locateEdge(row, at.back());
      Value value = b.read(staging, locate(at, place));
      StoreOp::create(b, value, viewRun(row.offset, row.count), index);
    });
  }

  Access access;
  /// The buffer's dimension that rows run along.
  size_t along;
  ParallelOp loop;
  CodeBuilder b;
  Value buffer, root;
  /// In elements: a block's range, what a body is a multiple of, and the
  /// longest body.
  int64_t blocks, length, bytes, unit, body;
  SmallVector<OpFoldResult> extents, strides;
  /// The offset of the buffer in its root, and the root's address in elements.
  Value start, phase;
  Value staging;
};

} // namespace

/// Narrow accesses do little harm while neighbouring lanes take neighbouring
/// elements, unless there are very many.
static bool isWorthStaging(const AccessPattern &pattern, ParallelOp loop,
                           int64_t length) {
  int last = static_cast<int>(pattern.steps.size()) - 1;
  int64_t bytes = getStorageBytes(pattern.access.getBuffer().getType());
  int64_t width = pattern.steps.back().width, rows = 1;
  SmallVector<int64_t> bounds = loop.getBounds();
  for (int dim : llvm::seq(last)) {
    if (bounds[dim] > 1 && pattern.steps[dim].stride == 0)
      return false;
    rows *= bounds[dim];
  }
  bool isScattered = loop.getLayoutAttr().getValue().getRunLength(last) > width;
  return width * bytes < kMaxAccessBytes / 2 &&
         length * bytes >= (isScattered ? kLeastRowBytes : kLongRowBytes) &&
         repaysStaging(rows * length * bytes,
                       loop->getParentOfType<LaunchOp>());
}

static int64_t countSharedBytes(ParallelOp loop) {
  int64_t bytes = 0;
  for (const Access &access : Access::collect(loop))
    if (getScope(access.getBuffer()) == Scope::Shared)
      bytes += getAllocatedBytes(getRoot(access.getBuffer()));
  return bytes;
}

/// A loop that fills or empties shared memory may be a staging buffer's, or a
/// pipeline's.
static bool isCandidate(ParallelOp loop) {
  return !loop.getIndices().empty() && countSharedBytes(loop) == 0;
}

/// Gives whether it found an access to widen.
static bool widenOne(ParallelOp loop, int64_t room) {
  std::optional<int64_t> length = getBlockRange(loop);
  if (!length)
    return false;
  for (const AccessPattern &pattern : AccessPattern::collect(loop)) {
    if (!canStage(pattern, loop) || !isWorthStaging(pattern, loop, *length))
      continue;
    RowStager stager(pattern, loop, *length);
    int64_t bytes = ShapedType::getNumElements(stager.getStagingShape()) *
                    getStorageBytes(pattern.access.getBuffer().getType());
    if (bytes + countSharedBytes(loop) > room)
      continue;
    stager.emit();
    return true;
  }
  return false;
}

namespace {
struct WidenAccesses
    : LaunchPass<tile::impl::WidenAccessesPassBase<WidenAccesses>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkLaidOut(launch)))
      return failure();
    int64_t room = getStagingRoom(launch);
    bool changed = false;
    for (Operation *op : collectOps<ParallelOp>(launch))
      if (auto loop = cast<ParallelOp>(op); isCandidate(loop))
        while (widenOne(loop, room))
          changed = true;
    return changed;
  }
};
} // namespace
