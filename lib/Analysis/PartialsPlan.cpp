//===- PartialsPlan.cpp - A reduction's plan and its buffers --------------===//

#include "tile/Analysis/PartialsPlan.h"

#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Dialect/Architecture.h"

using namespace mlir;
using namespace mlir::tile;

template <typename Sites>
static bool runsMoreThanOnce(const Sites &sites) {
  return sites.size() > 1 ||
         sites.front().op->template getParentOfType<LoopLikeOpInterface>();
}

PartialsPlan PartialsPlan::get(const Reduction &reduction,
                               const Placement &placement) {
  PartialsPlan result{reduction, ReductionPlan::get(reduction, placement.layout,
                                                    placement.scatters)};
  bool exchangesAtInputs =
      reduction.mergesEachTile() && !reduction.isAccumulation();
  result.repeats = result.plan.sharedStates > 0 &&
                   (result.plan.hasStack ||
                    (exchangesAtInputs ? runsMoreThanOnce(reduction.inputs)
                                       : runsMoreThanOnce(reduction.outputs)));
  result.alternates = result.repeats;
  result.sharedStates = result.plan.sharedStates * (result.alternates ? 2 : 1);
  if (result.alternates &&
      result.getSharedBytes() > Architecture::of(reduction.op).maxSharedBytes)
    result.stopAlternating();
  return result;
}

int64_t PartialsPlan::stopAlternating() {
  if (!alternates || plan.crossesBlocks())
    return 0;
  alternates = false;
  sharedStates = plan.sharedStates;
  return getSharedBytes();
}

PartialsPlan PartialsPlan::get(const Accumulation &accumulation,
                               const Layout &iterations) {
  PartialsPlan result =
      get(accumulation.reduction, {accumulation.getTileLayout(iterations)});
  result.accumulation = accumulation;
  // Each iteration then writes its own total.
  if (!accumulation.reduces() && result.plan.stages.size() == 1)
    result.plan.privateStates = 0;
  return result;
}

int64_t PartialsPlan::getStateBytes() const {
  int64_t bytes = 0;
  for (Type type : reduction.getTraits().stateTypes)
    bytes += getStorageBytes(type);
  return bytes;
}

Type PartialsPlan::getSharedType(Type part) const {
  Type word = IntegerType::get(part.getContext(), 32);
  return plan.crossesBlocks() && getStorageBytes(part) < getStorageBytes(word)
             ? word
             : getStorageType(part);
}

int64_t PartialsPlan::getSharedStateBytes() const {
  int64_t bytes = 0;
  for (Type type : reduction.getTraits().stateTypes)
    bytes += getStorageBytes(getSharedType(type));
  return bytes;
}

SmallVector<MemRefType> PartialsPlan::getPartialTypes(Scope scope) const {
  int64_t states = scope == Scope::Private ? plan.privateStates : sharedStates;
  SmallVector<MemRefType> types;
  if (states > 0)
    for (Type type : reduction.getTraits().stateTypes)
      types.push_back(MemRefType::get(
          states,
          scope == Scope::Private ? getStorageType(type) : getSharedType(type),
          AffineMap(), getMemorySpace(type.getContext(), scope)));
  return types;
}

OperandRange PartialsPlan::getPartials(Scope scope) const {
  OperandRange all = reduction.getPartials();
  size_t privates = llvm::find_if(all, isInMemory) - all.begin();
  return scope == Scope::Private ? all.take_front(privates)
                                 : all.drop_front(privates);
}

bool PartialsPlan::isMaterialized() const {
  auto isOwn = [&](Value partial) {
    auto alloc = partial.getDefiningOp<AllocOp>();
    if (!alloc || alloc.getScratch() != (isInMemory(partial) && isScratch()))
      return false;
    if (!owner || !isInMemory(partial))
      return partial.hasOneUse();
    return llvm::is_contained(partial.getUsers(), owner) &&
           llvm::all_of(partial.getUsers(), llvm::IsaPred<AccumulateOp>);
  };
  return llvm::all_of(std::array{Scope::Private, Scope::Shared},
                      [&](Scope scope) {
                        return llvm::equal(getPartials(scope).getTypes(),
                                           getPartialTypes(scope)) &&
                               llvm::all_of(getPartials(scope), isOwn);
                      });
}
