//===- HoistBroadcasts.cpp - Computes what iterations share once ----------===//
//
// In `y[i, j] = x[i, j] * rsqrt(squares[i])`, a thread would take the same root
// for each of its columns. No later compiler merges those, since each has its
// own branch or mask. So a loop over `i` alone computes them first, into a
// fragment with the layout of a broadcast operand.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/Placement.h"
#include "tile/Dialect/Scalars.h"
#include "tile/Dialect/ThreadArithmetic.h"

namespace mlir::tile {
#define GEN_PASS_DEF_HOISTBROADCASTSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// The registers that one hoisted value may take.
static constexpr int64_t kMostHoistedRegisters = 16;

/// Whether it takes more than an instruction or two.
static bool isCostly(Operation *op) {
  if (isa<math::MathDialect>(op->getDialect()))
    return !isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
                math::CountLeadingZerosOp, math::CtPopOp, math::FloorOp,
                math::FmaOp, math::IsFiniteOp, math::IsInfOp, math::IsNaNOp,
                math::RoundEvenOp, math::TruncOp>(op);
  return isa<arith::DivFOp, arith::RemFOp>(op);
}

namespace {

class Hoister {
public:
  explicit Hoister(ParallelOp loop)
      : loop(loop), layout(loop.getLayoutAttr().getValue()),
        accesses(Access::collect(loop)) {}

  /// Gives whether the loop may have changed.
  bool run() {
    for (BlockArgument index : loop.getIndices())
      shared[index] = {1U << index.getArgNumber(), false};
    SmallVector<Operation *> movable;
    for (Operation &op : *loop.getBody())
      if (tryShare(&op))
        movable.push_back(&op);
    bool changes = llvm::any_of(movable, [&](Operation *op) {
      return shared.at(op->getResult(0)).isCostly;
    });

    for (Operation *op : movable)
      if (shared.at(op->getResult(0)).isCostly &&
          isElementType(op->getResult(0).getType()) &&
          llvm::any_of(op->getUses(),
                       [&](OpOperand &use) { return stays(use); }))
        hoist(op->getResult(0));
    for (Operation *op : llvm::reverse(movable))
      if (shared.at(op->getResult(0)).isCostly && op->use_empty())
        op->erase();
    return changes;
  }

private:
  /// Of a value that several iterations of a thread have in common.
  struct Facts {
    /// A bit for each of the loop's indices that it depends on.
    unsigned indices = 0;
    bool isCostly = false;
  };

  SmallVector<int> getDims(unsigned indices) const {
    SmallVector<int> dims;
    for (int dim = 0; indices >> dim != 0; ++dim)
      if (indices >> dim & 1)
        dims.push_back(dim);
    return dims;
  }

  bool canMove(Operation *op) const {
    auto load = dyn_cast<LoadOp>(op);
    if (!load)
      return isSourceArithmetic(op) && op->getNumResults() == 1;
    return getScope(load.getBuffer()) == Scope::Fragment &&
           llvm::none_of(accesses, [&](const Access &other) {
             return other.writes() &&
                    mayAlias(other.getBuffer(), load.getBuffer());
           });
  }

  bool tryShare(Operation *op) {
    if (!canMove(op))
      return false;
    Facts facts{0, isCostly(op)};
    for (Value operand : op->getOperands()) {
      if (operand.getParentBlock() != loop.getBody())
        continue;
      auto known = shared.find(operand);
      if (known == shared.end())
        return false;
      facts.indices |= known->second.indices;
      facts.isCostly |= known->second.isCostly;
    }
    int64_t count =
        layout.project(getDims(facts.indices)).getCount(Level::Register);
    if (count == layout.getCount(Level::Register) ||
        count > kMostHoistedRegisters)
      return false;
    shared[op->getResult(0)] = facts;
    return true;
  }

  /// Whether a use is still needed once all that is shared has been hoisted.
  bool stays(OpOperand &use) const {
    Operation *user = use.getOwner();
    return loop->isAncestor(user) &&
           (user->getNumResults() != 1 ||
            !shared.contains(user->getResult(0)) ||
            !isElementType(user->getResult(0).getType()));
  }

  Value cloneInto(CodeBuilder &b, Value value, IRMapping &mapping) {
    if (value.getParentBlock() == loop.getBody() && !mapping.contains(value)) {
      for (Value operand : value.getDefiningOp()->getOperands())
        cloneInto(b, operand, mapping);
      b.clone(*value.getDefiningOp(), mapping);
    }
    return mapping.lookupOrDefault(value);
  }

  void hoist(Value value) {
    CodeBuilder b(loop);
    b.setLoc(value.getLoc());
    SmallVector<int> dims = getDims(shared.at(value).indices);
    SmallVector<OpFoldResult> extents;
    SmallVector<int64_t> shape;
    SmallVector<Value> indices;
    for (int dim : dims) {
      extents.push_back(loop.getExtents()[dim]);
      shape.push_back(std::max<int64_t>(loop.getBounds()[dim], 1));
      indices.push_back(loop.getIndices()[dim]);
    }
    if (dims.empty()) {
      extents = {b.getIndexAttr(1)};
      shape = {1};
      indices = {b.index(0)};
    }

    auto projected = LayoutAttr::get(b.getContext(), layout.project(dims));
    Value fragment = AllocOp::create(
        b, FragmentType::get(shape, value.getType(), projected), "hoisted");
    auto before = ParallelOp::create(b, extents);
    before.setLayoutAttr(projected);
    b.setInsertionPointToStart(before.getBody());
    IRMapping mapping;
    if (!dims.empty())
      mapping.map(indices, before.getIndices());
    StoreOp::create(b, cloneInto(b, value, mapping), fragment,
                    before.getIndices());

    b.setInsertionPointAfterValue(value);
    Value load = LoadOp::create(b, value.getType(), fragment, indices, nullptr);
    value.replaceUsesWithIf(load, [&](OpOperand &use) { return stays(use); });
  }

  ParallelOp loop;
  Layout layout;
  SmallVector<Access, 4> accesses;
  DenseMap<Value, Facts> shared;
};

} // namespace

namespace {
struct HoistBroadcasts
    : LaunchPass<tile::impl::HoistBroadcastsPassBase<HoistBroadcasts>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkLaidOut(launch)))
      return failure();
    bool changed = false;
    for (Operation *op : collectOps<ParallelOp>(launch))
      changed |= Hoister(cast<ParallelOp>(op)).run();
    return changed;
  }
};
} // namespace
