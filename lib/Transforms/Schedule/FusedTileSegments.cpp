//===- FusedTileSegments.cpp - What a tile does with offsets --------------===//

#include "Schedule/Device.h"
#include "Schedule/FusedTile.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// What a thread takes of the segments' results at a time.
static constexpr int64_t kResultsPerThread = 4;

TileSegments FusedTile::getSegments(Value offsets, int dim) {
  return segments
      .try_emplace({offsets, dim}, b, offsets, origins[dim], shape[dim],
                   b.index(problem.dims[dim].extent))
      .first->second;
}

void FusedTile::locate(LocateOp op) {
  if (llvm::any_of(op.getResults(),
                   [&](Value result) { return fragments.contains(result); }))
    return;
  Location outer = b.getLoc();
  b.setLoc(CodeBuilder(op).getLoc());
  int dim = problem.getPlace(cast<BlockArgument>(op.getIndex()));
  TileSegments found = getSegments(op.getOffsets(), dim);
  if (!op.getSegment().use_empty())
    found.number(b, provide(op.getSegment(), "segment"), dim);
  auto markEdges = [&](Value flag, int64_t distance, StringRef name) {
    if (flag.use_empty())
      return;
    Value flags = provide(flag, name);
    b.parallel(getAsIndexOpFoldResult(b.getContext(), tile::getShape(flags)),
               [&](ValueRange at) {
                 StoreOp::create(b, found.isOffset(b, b.add(at[dim], distance)),
                                 flags, at);
               });
  };
  markEdges(op.getFirst(), 0, "is_first");
  markEdges(op.getLast(), 1, "is_last");
  b.setLoc(outer);
}

/// The tile's values wait in shared memory, from where the segments that end in
/// it fetch their last. So results are computed once, and stored side by side.
void FusedTile::storeSegments(ArrayRef<StoreOp> stores) {
  ArrayRef<Operation *> ends = problem.structure.compactions;
  int row = llvm::countr_zero(problem.row);
  int slot = llvm::countr_zero(problem.slots);
  auto staged = llvm::map_to_vector(ends, [&](Operation *op) {
    Value source = cast<SegmentEndOp>(op).getSource();
    Value fragment = compute(source, problem.all);
    Value buffer = b.allocateShared(shape, source.getType(), "prefixes");
    CopyOp::create(b, fragment, ValueRange(), buffer, ValueRange(),
                   /*pad=*/nullptr, /*shape=*/nullptr);
    return buffer;
  });
  TileSegments found = getSegments(getOffsets(ends.front())->get(), row);

  auto fetch = [&](ValueRange at, Value segment, ValueRange results) {
    Value end = found.getOffset(b, b.add(segment, 1));
    Value hasElements =
        b.test(CmpIPredicate::slt, found.getOffset(b, segment), end);
    SmallVector<Value> last = at;
    last[slot] = b.index(0);
    last[row] = b.sub(b.add(end, -1), origins[row]);
    for (auto [op, buffer, result] : llvm::zip_equal(ends, staged, results)) {
      Value otherwise = cast<SegmentEndOp>(op).getOtherwise();
      StoreOp::create(b,
                      b.select(hasElements, b.read(buffer, last),
                               scalars.lookup_or(otherwise, otherwise)),
                      result, at);
    }
  };
  int64_t length =
      floorToPower(kResultsPerThread * b.getLaunch().getSpanThreads() *
                   shape[row] / ShapedType::getNumElements(shape));
  auto [first, count] = found.getEnding(b);
  b.loop(count, length, "done", [&](Value done) {
    FusedTile some = *this;
    Value origin = b.add(first, done);
    some.enterSlots(length, origin, b.min(b.sub(count, done), b.index(length)));
    auto results = llvm::map_to_vector(ends, [&](Operation *op) {
      return some.provide(op->getResult(0), "totals");
    });
    b.parallel(
        getAsIndexOpFoldResult(b.getContext(), some.shape),
        [&](ValueRange at) { fetch(at, b.add(origin, at[slot]), results); });
    some.storeTile(stores);
  });
}
