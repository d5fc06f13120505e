//===- Temporaries.cpp - Joins fusions that share temporaries -------------===//
//
// The second of two neighbours takes what the first stores straight from its
// body, if both go over those elements alike. A store to a workspace that
// nothing reads any more is then dropped.
//
//===----------------------------------------------------------------------===//

#include "Linalg/Temporaries.h"

#include "Fusion/Checks.h"
#include "Fusion/Editing.h"
#include "Schedule/Views.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Host.h"

using namespace mlir;
using namespace mlir::tile;

/// A kernel past one of these would overflow its registers.
static constexpr size_t kMostAccesses = 24;
static constexpr size_t kMostOps = 512;

static bool isTemporary(Value buffer) {
  return getRoot(buffer).getDefiningOp<WorkspaceOp>();
}

static bool isUsedAfter(Value buffer, Operation *place) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    if (isa<ViewLikeOpInterface>(user))
      return isUsedAfter(user->getResult(0), place);
    return !isMemoryEffectFree(user) &&
           place->isBeforeInBlock(
               place->getBlock()->findAncestorOpInBlock(*user));
  });
}

/// Whether anything after `place` may read it, in a later iteration too.
static bool isLive(Value workspace, Operation *place) {
  for (LoopBeginOp loop : getLoopsAround(place))
    if (workspace.getDefiningOp()->isBeforeInBlock(loop))
      return true;
  return isUsedAfter(workspace, place);
}

namespace {

/// Finds which dimensions of two fusions are the same, and which accesses.
class Alignment {
public:
  Alignment(FusionOp first, FusionOp second)
      : first(first), second(second), b(second) {}

  bool find() {
    ScratchScope scratch(second);
    SmallVector<Access, 4> earlier = Access::collect(first);
    SmallVector<Access, 4> later = Access::collect(second);
    for (const Access &ours : earlier) {
      for (const Access &theirs : later) {
        // Any two arguments may overlap in a call.
        bool mayMeet = mayAlias(ours.getBuffer(), theirs.getBuffer()) ||
                       (!isTemporary(ours.getBuffer()) &&
                        !isTemporary(theirs.getBuffer()));
        if (!ours.writes() || !mayMeet)
          continue;
        if (!match(ours, theirs, /*mayPair=*/true))
          return false;
        if (theirs.writes())
          overwritten.insert(ours.op);
        else
          known[theirs.op] = cast<StoreOp>(ours.op).getValue();
      }
    }
    if (!pairTheRest())
      return false;
    for (const Access &ours : earlier)
      for (const Access &theirs : later)
        if (!ours.writes() && !theirs.writes() &&
            match(ours, theirs, /*mayPair=*/false))
          known.try_emplace(theirs.op, ours.op->getResult(0));
    return true;
  }

  /// The one whose iteration space holds the other's.
  FusionOp getWider() {
    return first.getIndices().size() < second.getIndices().size() ? second
                                                                  : first;
  }

  /// For an index of either fusion, that of the other.
  DenseMap<Value, Value> partners;
  /// The first's value for a load of the second.
  DenseMap<Operation *, Value> known;
  DenseSet<Operation *> overwritten;

private:
  struct Step {
    Value index;
    Product extent, stride;
  };

  Product getExtent(BlockArgument index) {
    auto fusion = cast<FusionOp>(index.getOwner()->getParentOp());
    return reader.parse(fusion.getExtents()[index.getArgNumber()]);
  }

  /// Nothing for a gather.
  std::optional<SmallVector<Step, 2>> getSteps(const Access &access) {
    View view = reader.read(access.getBuffer());
    SmallVector<Step, 2> steps;
    for (auto [index, extent, stride] :
         llvm::zip_equal(access.indices, view.extents, view.strides)) {
      auto own = dyn_cast<BlockArgument>(index);
      if (!own || own.getOwner() != access.op->getBlock() ||
          getExtent(own) != extent)
        return std::nullopt;
      if (extent != 1)
        steps.push_back({index, extent, stride});
    }
    return steps;
  }

  bool pair(Value ours, Value theirs) {
    if (partners.contains(ours) || partners.contains(theirs))
      return false;
    partners[ours] = theirs;
    partners[theirs] = ours;
    return true;
  }

  /// Whether both take the same element at each point.
  bool match(const Access &ours, const Access &theirs, bool mayPair) {
    auto from = ours.getBuffer().getDefiningOp<StridedViewOp>();
    auto to = theirs.getBuffer().getDefiningOp<StridedViewOp>();
    if (!from || !to || from.getSource() != to.getSource() ||
        reader.parse(from.getOffset()) != reader.parse(to.getOffset()))
      return false;
    auto steps = getSteps(ours), others = getSteps(theirs);
    if (!steps || !others || steps->size() != others->size())
      return false;
    return llvm::all_of(*steps, [&](const Step &step) {
      return llvm::any_of(*others, [&](const Step &other) {
        return step.extent == other.extent && step.stride == other.stride &&
               (partners.lookup(step.index) == other.index ||
                (mayPair && pair(step.index, other.index)));
      });
    });
  }

  /// No value passes along these, so any two of one extent will do.
  bool pairTheRest() {
    FusionOp wider = getWider(), narrower = wider == first ? second : first;
    return llvm::all_of(narrower.getIndices(), [&](BlockArgument index) {
      return partners.contains(index) ||
             llvm::any_of(wider.getIndices(), [&](BlockArgument other) {
               return getExtent(index) == getExtent(other) &&
                      pair(index, other);
             });
    });
  }

  FusionOp first, second;
  CodeBuilder b;
  ViewReader reader{b};
};

} // namespace

/// Builds one fusion that does the work of both, before the second.
static FusionOp concatenate(FusionOp first, FusionOp second,
                            Alignment &alignment) {
  CodeBuilder b(second);
  FusionOp wider = alignment.getWider();
  auto joined = FusionOp::create(b, wider.getExtents());
  b.setInsertionPoint(joined.getBody()->getTerminator());
  IRMapping mapping;
  for (auto [index, own] :
       llvm::zip_equal(wider.getIndices(), joined.getIndices())) {
    mapping.map(index, own);
    if (Value partner = alignment.partners.lookup(index))
      mapping.map(partner, own);
  }
  for (FusionOp part : {first, second}) {
    for (Operation &op : part.getBody()->without_terminator()) {
      if (Value value = alignment.known.lookup(&op)) {
        mapping.map(op.getResult(0), mapping.lookupOrDefault(value));
        continue;
      }
      auto store = dyn_cast<StoreOp>(op);
      if (store && (alignment.overwritten.contains(store) ||
                    (isTemporary(store.getBuffer()) &&
                     !isLive(getRoot(store.getBuffer()), second))))
        continue;
      auto fold = dyn_cast<FoldOp>(b.clone(op, mapping));
      if (!fold)
        continue;
      auto dims = llvm::map_to_vector(*fold.getDims(), [&](int64_t dim) {
        Value index = mapping.lookup(Value(part.getIndices()[dim]));
        return int64_t{cast<BlockArgument>(index).getArgNumber()};
      });
      llvm::sort(dims);
      fold.setDims(dims);
    }
  }
  return joined;
}

/// Whether a check has lost the store that needed it.
static bool hasDeadChecks(FusionOp fusion) {
  auto checks = llvm::to_vector_of<Value>(fusion.getOps<CheckedOp>());
  auto stored =
      llvm::map_to_vector(fusion.getOps<StoreOp>(),
                          [](StoreOp it) -> Value { return it.getValue(); });
  return losesChecks(fusion, checks, stored);
}

/// Replaces both, or gives null.
static FusionOp join(FusionOp first, FusionOp second) {
  Alignment alignment(first, second);
  // A fold would be repeated along the dimensions that its fusion lacks.
  if (llvm::none_of(first.getOps<StoreOp>(),
                    [](StoreOp it) { return isTemporary(it.getBuffer()); }) ||
      (alignment.getWider() != first && !first.getOps<FoldOp>().empty()) ||
      !alignment.find())
    return nullptr;
  FusionOp joined = concatenate(first, second, alignment);
  bool dropsChecks = hasDeadChecks(joined);
  simplify(joined);
  FusionStructure structure(joined);
  if (dropsChecks || structure.obstacle || structure.column ||
      Access::collect(joined).size() > kMostAccesses ||
      joined.getBody()->getOperations().size() > kMostOps ||
      !findOverwritingStores(joined).empty()) {
    joined.erase();
    return nullptr;
  }
  first.erase();
  second.erase();
  return joined;
}

void tile::fuseThroughTemporaries(func::FuncOp function) {
  FusionOp last;
  for (Operation &op : llvm::make_early_inc_range(function.front())) {
    if (auto fusion = dyn_cast<FusionOp>(op)) {
      FusionOp joined = last ? join(last, fusion) : nullptr;
      last = joined ? joined : fusion;
    } else if (!isMemoryEffectFree(&op) &&
               !isa<WorkspaceOp, cf::AssertOp>(op)) {
      last = nullptr;
    }
  }
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (op.getNumResults() > 0 && isOpTriviallyDead(&op))
      op.erase();
}
