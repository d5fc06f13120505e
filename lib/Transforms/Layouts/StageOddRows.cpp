//===- StageOddRows.cpp - Misaligned tiles go through a slab --------------===//
//
// A fragment whose rows do not start on 16-byte boundaries would move an
// element at a time, with too few bytes in flight and in a layout made for
// memory. Through shared memory, the accesses are wide and any layout will do.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "Layouts/Steps.h"
#include "Stretch.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"

using namespace mlir;
using namespace mlir::tile;

/// A smaller tile does not repay the barriers.
static constexpr int64_t kLeastSlabBytes = 2 << 10;
static constexpr int64_t kLeastSlabBytesPerThread = 16;

/// What a slab may take, and still leave most to the partials and conversions.
static int64_t getRoom(LaunchOp launch) {
  int64_t room = Architecture::of(launch).maxSharedBytes / 3;
  launch.walk([&](AllocOp alloc) {
    if (getScope(alloc) == Scope::Shared)
      room -= getAllocatedBytes(alloc);
  });
  return room;
}

static void stage(CopyOp op, LaunchOp launch, int64_t room) {
  bool loads = getScope(op.getSource()) == Scope::Global;
  OpOperand &global = loads ? op.getSourceMutable() : op.getDestMutable();
  MutableOperandRange indices =
      loads ? op.getSourceIndicesMutable() : op.getDestIndicesMutable();
  if (getScope(global.get()) != Scope::Global ||
      getScope(loads ? op.getDest() : op.getSource()) != Scope::Fragment)
    return;
  SmallVector<int64_t> shape(getShape(global.get()).size(), 1);
  SmallVector<CopyOp::Axis> axes = *op.getAxes();
  for (CopyOp::Axis axis : axes)
    if (axis.extent != 1)
      shape[loads ? axis.sourceDim : axis.destDim] = axis.extent;
  if (ShapedType::isDynamicShape(shape))
    return;
  int64_t bytes = ShapedType::getNumElements(shape) *
                  getStorageBytes(global.get().getType());
  if (bytes < kLeastSlabBytes || bytes > room ||
      bytes <
          kLeastSlabBytesPerThread * static_cast<int64_t>(launch.getThreads()))
    return;

  CodeBuilder b(op);
  SmallVector<Value> corner(OperandRange{indices});
  corner.resize(shape.size(), b.index(0));
  std::optional<Stretch> stretch =
      Stretch::find(b, global.get(), corner, shape);
  if (!stretch || stretch->getRowAlignment() == kMaxAccessBytes ||
      (loads && !stretch->startsAligned() && mayWrite(launch, global.get())))
    return;

  Value slab = loads ? stretch->load(b, op.getPad()) : stretch->allocate(b);
  global.set(slab);
  indices.assign(SmallVector<Value>(indices.size(), b.index(0)));
  if (loads)
    return;
  b.setInsertionPointAfter(op);
  stretch->store(b, slab);
}

void tile::stageOddRows(LaunchOp launch) {
  // What goes through shared memory cannot span a cluster.
  if (launch.getCluster() > 1)
    return;
  int64_t room = getRoom(launch);
  for (Operation *op : collectOps<CopyOp>(launch))
    stage(cast<CopyOp>(op), launch, room);
}
