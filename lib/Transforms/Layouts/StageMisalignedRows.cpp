//===- StageMisalignedRows.cpp - tile-stage-misaligned-rows ---------------===//
//
// A fragment whose rows do not start on 16-byte boundaries would move an
// element at a time, with too few bytes in flight and in a layout made for
// memory. Through shared memory, the accesses are wide and any layout will do.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "ContiguousRange.h"
#include "Layouts/LaunchPass.h"
#include "tile/Dialect/Annotations.h"

namespace mlir::tile {
#define GEN_PASS_DEF_STAGEMISALIGNEDROWSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// Gives whether it has added ops, as it may have if it gives up late.
static bool stage(CopyOp op, LaunchOp launch, int64_t room) {
  bool loads = getScope(op.getSource()) == Scope::Global;
  OpOperand &global = loads ? op.getSourceMutable() : op.getDestMutable();
  MutableOperandRange indices =
      loads ? op.getSourceIndicesMutable() : op.getDestIndicesMutable();
  if (getScope(global.get()) != Scope::Global ||
      getScope(loads ? op.getDest() : op.getSource()) != Scope::Fragment)
    return false;
  SmallVector<int64_t> shape(getShape(global.get()).size(), 1);
  SmallVector<CopyOp::Axis> axes = *op.getAxes();
  for (CopyOp::Axis axis : axes)
    if (axis.extent != 1)
      shape[loads ? axis.sourceDim : axis.destDim] = axis.extent;
  if (ShapedType::isDynamicShape(shape))
    return false;
  int64_t bytes = ShapedType::getNumElements(shape) *
                  getStorageBytes(global.get().getType());
  if (bytes > room || !repaysStaging(bytes, launch))
    return false;

  CodeBuilder b(op);
  SmallVector<Value> origin(OperandRange{indices});
  origin.resize(shape.size(), b.index(0));
  std::optional<ContiguousRange> range =
      ContiguousRange::find(b, global.get(), origin, shape);
  if (!range || range->getRowAlignment() == kMaxAccessBytes ||
      (loads && !range->startsAligned() && mayWrite(launch, global.get())))
    return true;

  Value staging = loads ? range->load(b, op.getPad()) : range->allocate(b);
  global.set(staging);
  indices.assign(SmallVector<Value>(indices.size(), b.index(0)));
  if (loads)
    return true;
  b.setInsertionPointAfter(op);
  range->store(b, staging);
  return true;
}

namespace {
struct StageMisalignedRows
    : LaunchPass<tile::impl::StageMisalignedRowsPassBase<StageMisalignedRows>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    // What goes through shared memory cannot span a cluster.
    if (launch.getCluster() > 1)
      return false;
    int64_t room = getStagingRoom(launch);
    bool changed = false;
    for (Operation *op : collectOps<CopyOp>(launch))
      changed |= stage(cast<CopyOp>(op), launch, room);
    return changed;
  }
};
} // namespace
