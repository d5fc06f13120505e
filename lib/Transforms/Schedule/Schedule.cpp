//===- Schedule.cpp - How blocks share a fusion ---------------------------===//

#include "Schedule/Schedule.h"

#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"

using namespace mlir;
using namespace mlir::tile;

Schedule Schedule::read(ScheduleAttr attribute) {
  DenseI64ArrayAttr windows = attribute.getWindows();
  return {attribute.getStrategy(),
          llvm::to_vector(attribute.getTile().asArrayRef()),
          attribute.getThreads(),
          attribute.getCluster(),
          static_cast<int>(attribute.getSplit()),
          attribute.getSteps(),
          attribute.getLeastBlocks(),
          attribute.getMostBlocks(),
          attribute.getBundle(),
          attribute.getPiece(),
          llvm::to_vector(windows ? windows : ArrayRef<int64_t>()),
          attribute.getLookahead(),
          attribute.getResidentBlocks(),
          attribute.getDepth(),
          attribute.getStages(),
          attribute.getBlocks(),
          attribute.getBand()};
}

ScheduleAttr Schedule::getAttribute(MLIRContext *context) const {
  return ScheduleAttr::get(
      context, strategy, DenseI64ArrayAttr::get(context, tile), threads,
      cluster, splitDim, steps, leastBlocks, mostBlocks, bundle, piece,
      windows.empty() ? nullptr : DenseI64ArrayAttr::get(context, windows),
      lookahead, residentBlocks, depth, stages, blocks, band);
}

Value Schedule::enterLaunch(CodeBuilder &b, Operation *op, Value grid) const {
  Value block = b.enterLaunch(grid, threads);
  LaunchOp launch = b.getLaunch();
  if (cluster > 1)
    launch.setCluster(cluster);
  launch->setAttr(kStartsEarlyAttr, b.getUnitAttr());
  if (residentBlocks > 0)
    launch->setAttr(kResidentBlocksAttr, b.getI64IntegerAttr(residentBlocks));
  for (StringRef name : {kScheduleAttr, kReasonAttr})
    if (Attribute value = op->getAttr(name))
      launch->setAttr(name, value);
  return block;
}

Value Schedule::countParts(CodeBuilder &b, Value groups, Value tiles) const {
  auto atLeast = [&](Value count, Value least) {
    return b.createOrFold<arith::MaxSIOp>(count, least);
  };
  Value one = b.index(1);
  auto share = [&](int64_t count) {
    return atLeast(b.divide(b.index(count), atLeast(groups, one)), one);
  };
  Value wanted = b.divideCeil(tiles, b.index(steps));
  return atLeast(b.min(wanted, share(mostBlocks)), share(leastBlocks));
}

int64_t Schedule::countMostParts(int64_t bound, int dim) const {
  if (ShapedType::isDynamic(bound))
    return mostBlocks;
  return std::min(mostBlocks, llvm::divideCeilSigned(
                                  std::max<int64_t>(bound, 1), tile[dim]));
}

Value Schedule::countSteps(CodeBuilder &b, Value groups, Value tiles,
                           bool isPairwise) const {
  Value each = b.divideCeil(tiles, countParts(b, groups, tiles));
  if (!isPairwise)
    return each;
  Value ones = b.add(each, -1);
  for (int64_t shift = 1; shift < 64; shift *= 2)
    ones = b.createOrFold<arith::OrIOp>(
        ones, b.createOrFold<arith::ShRUIOp>(ones, b.index(shift)));
  return b.add(ones, 1);
}
