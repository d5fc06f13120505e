//===- MergeBlocks.cpp - tile-merge-blocks --------------------------------===//
//
// Under an ordered merge a block leaves its state in a workspace, and whichever
// of its group ends last merges the states in the order of their blocks. No
// block waits for another. Nothing else in the launch may touch the
// destination, so the merge can wait for the launch's end, where the tile's
// registers are free and one ticket serves every reduction of the group.
//
//===----------------------------------------------------------------------===//

#include "Extents.h"
#include "Launches.h"
#include "Reducers.h"
#include "Schedule/Arrange.h"
#include "Schedule/Handoff.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Merge.h"

namespace mlir::tile {
#define GEN_PASS_DEF_MERGEBLOCKSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static MutableOperandRange getDestsMutable(Operation *op) {
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return reduce.getDestsMutable();
  return cast<ReduceFinishOp>(op).getDestsMutable();
}

/// The source's extents along `dims`, and 1 for kNoDim.
static SmallVector<OpFoldResult> getResultExtents(CodeBuilder &b,
                                                  const Reduction &reduction,
                                                  ArrayRef<int> dims) {
  return llvm::map_to_vector(dims, [&](int dim) -> OpFoldResult {
    if (dim == kNoDim)
      return b.getIndexAttr(1);
    Value source = reduction.getFirstSource();
    // A carried reduction's tiles are out of scope, and static along `dim`.
    return reduction.isCarried() ? b.getIndexAttr(getShape(source)[dim])
                                 : getExtent(b, source, dim);
  });
}

namespace {

/// The ordered merges along the same dimensions of the grid. A group is the
/// blocks that differ only along those, and each of them is one of its parts.
class OrderedMerges {
public:
  OrderedMerges(LaunchOp launch, ArrayRef<int64_t> across);

  /// Makes the output write its state to a workspace.
  LogicalResult add(const Reduction &reduction,
                    const Reduction::Output &output);
  void emitMerges();

private:
  /// What the last block has to do for one output.
  struct Pending {
    Operation *op;
    Attribute merger;
    SmallVector<Value> states, dests;
    SmallVector<int64_t> dims;
    bool clear;
    std::optional<int64_t> writeWidth;
    std::string name;
  };

  LaunchOp launch;
  CodeBuilder host;
  Value groups, parts, group, part;
  std::vector<Pending> pending;
};

} // namespace

OrderedMerges::OrderedMerges(LaunchOp launch, ArrayRef<int64_t> across)
    : launch(launch), host(launch) {
  CodeBuilder b(&launch.getBody()->front());
  groups = parts = host.index(1);
  group = part = b.index(0);
  for (auto [dim, extent] : llvm::enumerate(launch.getGrid())) {
    bool isAcross = llvm::is_contained(across, dim);
    Value &count = isAcross ? parts : groups;
    Value &number = isAcross ? part : group;
    number = b.add(number, b.mul(launch.getBody()->getArgument(dim), count));
    count = host.mul(count, extent);
  }
}

LogicalResult OrderedMerges::add(const Reduction &reduction,
                                 const Reduction::Output &output) {
  CodeBuilder b(output.op);
  auto dims = llvm::map_to_vector(llvm::seq(reduction.getRank()), [&](int dim) {
    return reduction.isReduced(dim) ? kNoDim : dim;
  });
  SmallVector<OpFoldResult> extents = getResultExtents(b, reduction, dims);
  FailureOr<SmallVector<int64_t>> shape =
      getBounds(output.op, reduction.getFirstSource(), extents);
  if (failed(shape))
    return failure();

  // A group's states lie part after part, each shaped like its tile.
  int64_t results = ShapedType::getNumElements(*shape);
  SmallVector<int64_t> strides = computeStrides(*shape);
  for (int dim : reduction.dims)
    strides[dim] = results;
  auto view = [&](Value workspace, Value first, Value count) -> Value {
    extents[reduction.dims.front()] = getAsOpFoldResult(count);
    return StridedViewOp::create(
        b, workspace, getAsOpFoldResult(b.mul(first, results)), extents,
        getAsIndexOpFoldResult(b.getContext(), strides));
  };

  Pending &merge = pending.emplace_back();
  merge.op = output.op;
  merge.merger =
      defineMerger(reduction.op, *reduction.reducer, /*finishes=*/output.clear);
  merge.dests.assign(output.dests.begin(), output.dests.end());
  merge.dims = llvm::to_vector_of<int64_t>(reduction.dims);
  merge.clear = output.clear;
  merge.writeWidth = Merge::get(output.op).writeWidth;
  merge.name = reduction.getName();

  SmallVector<Value> own;
  Value first = b.mul(group, parts);
  for (Type type : reduction.getTraits().stateTypes) {
    Value workspace =
        host.allocateWorkspace(host.mul(host.mul(groups, parts), results), type,
                               /*zeroed=*/false, merge.name + "_states");
    own.push_back(view(workspace, b.add(first, part), b.index(1)));
    merge.states.push_back(view(workspace, first, parts));
  }
  getDestsMutable(output.op).assign(own);
  output.op->setAttr("keep_state", b.getUnitAttr());
  for (StringRef option : {"across", "clear", "write_width"})
    output.op->removeAttr(option);
  return success();
}

void OrderedMerges::emitMerges() {
  Value counters = host.allocateWorkspace(groups, host.getI32Type(),
                                          /*zeroed=*/true, "arrivals");
  CodeBuilder b(launch.getBody()->getTerminator());
  b.setLoc(pending.front().op->getLoc());
  inLastBlock(b, counters, group, parts, [&] {
    for (const Pending &merge : pending) {
      auto op =
          ReduceOp::create(b, merge.op->getLoc(), merge.merger, merge.states,
                           merge.dests, b.getDenseI64ArrayAttr(merge.dims));
      op->setAttr(kNameAttr, b.getStringAttr(merge.name));
      op.setWriteWidth(merge.writeWidth);
      if (!merge.clear)
        op.setClear(false);
    }
  });
}

static bool isAlone(LaunchOp launch, ArrayRef<int64_t> across) {
  return llvm::all_of(
      across, [&](int64_t dim) { return isOneInteger(launch.getGrid()[dim]); });
}

static LogicalResult expandOrderedMerges(LaunchOp launch) {
  llvm::MapVector<Attribute, std::unique_ptr<OrderedMerges>> merges;
  for (const Reduction &reduction : Reduction::collect(launch)) {
    auto getAcross = [](const Reduction::Output &output) {
      return Merge::get(output.op).across;
    };
    if (!getAcross(reduction.outputs.front()))
      continue;
    if (llvm::all_of(reduction.outputs, [&](const Reduction::Output &output) {
          return isAlone(launch, getAcross(output));
        })) {
      for (const Reduction::Output &output : reduction.outputs)
        output.op->removeAttr("across");
      continue;
    }
    reduction.op->setAttr(
        kNameAttr, StringAttr::get(launch.getContext(), reduction.getName()));
    for (const Reduction::Output &output : reduction.outputs) {
      std::unique_ptr<OrderedMerges> &along = merges[getAcross(output)];
      if (!along)
        along = std::make_unique<OrderedMerges>(launch, getAcross(output));
      if (failed(along->add(reduction, output)))
        return failure();
    }
    // It belongs to the finish, which the merger has taken over.
    reduction.op->removeAttr("correction");
  }
  for (auto &[across, along] : merges)
    along->emitMerges();
  return success();
}

/// Sends the results through a fragment, from which a loop of ours writes them.
static LogicalResult expandWrites(const Reduction &reduction,
                                  const Reduction::Output &output) {
  Merge merge = Merge::get(output.op);
  SmallVector<StringRef> kinds;
  if (merge.isAtomic)
    kinds = *getAtomicKinds(*reduction.reducer, output);

  for (auto [number, use] : llvm::enumerate(getDestsMutable(output.op))) {
    CodeBuilder b(output.op);
    Value dest = use.get();
    size_t rank = getShape(dest).size();
    SmallVector<int> dims = reduction.getKeptDims(dest);
    dims.resize(std::max<size_t>(rank, 1), kNoDim);
    SmallVector<OpFoldResult> extents = getResultExtents(b, reduction, dims);
    FailureOr<SmallVector<int64_t>> shape = getBounds(output.op, dest, extents);
    if (failed(shape))
      return failure();
    Value tile =
        AllocOp::create(b, FragmentType::get(*shape, getElementType(dest)),
                        getBufferName(dest) + "_tile");
    if (!merge.isAtomic && !output.clear)
      CopyOp::create(b, dest, SmallVector<Value>(rank, b.index(0)), tile,
                     ValueRange(), nullptr, nullptr);

    b.setInsertionPointAfter(output.op);
    auto loop = ParallelOp::create(b, extents);
    if (merge.writeWidth)
      loop.setLayoutAttr(LayoutAttr::get(
          b.getContext(),
          arrangeResults(reduction, dest, *shape, *merge.writeWidth)));
    b.setInsertionPointToStart(loop.getBody());
    Type type = getValueType(dest.getType());
    Value result = LoadOp::create(b, type, tile, loop.getIndices(), nullptr);
    ValueRange place = loop.getIndices().take_front(rank);
    if (merge.isAtomic)
      AtomicOp::create(b, type, kinds[number], result, dest, place);
    else
      StoreOp::create(b, result, dest, place);
    use.set(tile);
  }
  if (merge.isAtomic)
    output.op->removeAttr("clear");
  output.op->removeAttr("atomic");
  output.op->removeAttr("write_width");
  return success();
}

/// These have nothing to merge, and no tile has their shape.
static void eraseReductionsWithoutResults(LaunchOp launch) {
  for (const Reduction &reduction : Reduction::collect(launch)) {
    auto isKeptAndEmpty = [&](int dim) {
      return !reduction.isReduced(dim) &&
             getShape(reduction.getFirstSource())[dim] == 0;
    };
    if (llvm::none_of(llvm::seq(reduction.getRank()), isKeptAndEmpty))
      continue;
    for (Operation *user : llvm::to_vector(reduction.op->getUsers()))
      user->erase();
    reduction.op->erase();
  }
}

static LogicalResult expandMerges(LaunchOp launch) {
  if (llvm::none_of(collectOps<ReduceOp, ReduceFinishOp>(launch),
                    hasMergeOptions))
    return success();
  eraseReductionsWithoutResults(launch);
  if (failed(arrangeSources(launch)) || failed(expandOrderedMerges(launch)))
    return failure();
  for (const Reduction &reduction : Reduction::collect(launch)) {
    for (const Reduction::Output &output : reduction.outputs) {
      if (!hasMergeOptions(output.op))
        continue;
      reduction.op->setAttr(
          kNameAttr, StringAttr::get(launch.getContext(), reduction.getName()));
      if (failed(expandWrites(reduction, output)))
        return failure();
    }
  }
  return success();
}

namespace {
struct MergeBlocks : tile::impl::MergeBlocksPassBase<MergeBlocks> {
  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), expandMerges)))
      signalPassFailure();
  }
};
} // namespace
