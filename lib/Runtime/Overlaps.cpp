//===- Overlaps.cpp - Arguments that overlap in part ----------------------===//

#include "Overlaps.h"

#include "StreamedPairs.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
/// Where a program reads and writes one argument. A position counts ops, and
/// all that is in a serial loop lies at both of the loop's ends.
struct Uses {
  size_t lastRead = 0, firstWrite = SIZE_MAX;
  SmallPtrSet<Operation *, 2> launches, writingLaunches;
};
} // namespace

static void findUses(Operation *op, Operation *launch, size_t &position,
                     MutableArrayRef<Uses> uses) {
  if (isa<LaunchOp, ParallelOp, scf::IfOp>(op)) {
    for (Region &region : op->getRegions())
      for (Operation &inner : region.getOps())
        findUses(&inner, launch, position, uses);
    return;
  }
  size_t start = ++position;
  // A fusion's loads all see what memory held before it.
  size_t end =
      op->getNumRegions() == 0 || isa<FusionOp>(op) ? start : ++position;
  op->walk([&](Operation *user) {
    for (Value operand : user->getOperands()) {
      auto array = isa<MemRefType>(operand.getType())
                       ? dyn_cast<BlockArgument>(getRoot(operand))
                       : nullptr;
      if (!array || isMemoryEffectFree(user))
        continue;
      Uses &own = uses[array.getArgNumber()];
      own.launches.insert(launch);
      own.lastRead = end;
      if (hasEffect<MemoryEffects::Write>(user, operand)) {
        own.firstWrite = std::min(own.firstWrite, start);
        own.writingLaunches.insert(launch);
      }
    }
  });
}

Overlaps::Overlaps(func::FuncOp source, ArrayRef<PlanArgument> parameters)
    : parameters(parameters) {
  SmallVector<Uses, 0> uses(parameters.size());
  size_t position = 0;
  for (Operation &op : source.getOps())
    findUses(&op, &op, position, uses);
  // In a loop of the host, any read may come after any write.
  if (!source.getOps<LoopBeginOp>().empty())
    for (Uses &own : uses)
      own.lastRead = ++position;
  for (unsigned written = 0; written < uses.size(); ++written)
    for (unsigned other = 0; other < uses.size(); ++other)
      if (other != written && !uses[written].writingLaunches.empty() &&
          !uses[other].launches.empty())
        pairs.push_back({other, written,
                         llvm::any_of(uses[written].writingLaunches,
                                      [&](Operation *launch) {
                                        return uses[other].launches.contains(
                                            launch);
                                      }),
                         parameters[other].readOnly &&
                             uses[other].lastRead <= uses[written].firstWrite});
}

void Overlaps::resolve(Call &call) const {
  SmallVector<unsigned, 2> ordered;
  for (auto [other, written, shareLaunch, allowsSnapshot] : pairs) {
    if (!mayOverlap(call.arguments[other], call.arguments[written]))
      continue;
    if (!allowsSnapshot)
      ordered.push_back(other);
    if (!shareLaunch || isInPlace(call, parameters, other, written) ||
        !shareBytes(call, parameters, other, written))
      continue;
    call.conflicts.emplace_back(other, written);
    if (!llvm::is_contained(call.snapshots, other))
      call.snapshots.push_back(other);
  }
  llvm::erase_if(call.snapshots, [&](unsigned array) {
    return llvm::is_contained(ordered, array);
  });
  llvm::erase_if(call.conflicts, [&](std::pair<unsigned, unsigned> pair) {
    return llvm::is_contained(call.snapshots, pair.first);
  });
}
