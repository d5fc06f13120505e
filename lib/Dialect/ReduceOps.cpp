//===- ReduceOps.cpp - Reductions and scans -------------------------------===//

#include "tile/Dialect/Merge.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

static LogicalResult verifyReduction(Operation *op) {
  FailureOr<Reduction> reduction = Reduction::read(op);
  return failed(reduction) ? failure() : verifyMergeOptions(*reduction);
}

LogicalResult ReduceOp::verifySymbolUses(SymbolTableCollection &) {
  return verifyReduction(*this);
}

LogicalResult ReduceBeginOp::verifySymbolUses(SymbolTableCollection &) {
  return verifyReduction(*this);
}

LogicalResult ScanOp::verifySymbolUses(SymbolTableCollection &) {
  return Reduction::read(*this);
}

LogicalResult CumsumOp::verifySymbolUses(SymbolTableCollection &) {
  return Reduction::read(*this);
}

LogicalResult AccumulateOp::verifySymbolUses(SymbolTableCollection &) {
  return success(tile::getReducer(*this) != nullptr);
}

LogicalResult WarpReduceOp::verifySymbolUses(SymbolTableCollection &) {
  return success(tile::getReducer(*this) != nullptr);
}

static LogicalResult verifyState(Operation *op, Value state) {
  if (!state.getDefiningOp<ReduceBeginOp>())
    return op->emitOpError(
        "takes the result of a 'tile.reduce_begin' directly");
  return success();
}

LogicalResult ReduceUpdateOp::verify() {
  return verifyState(*this, getState());
}

LogicalResult ReduceFinishOp::verify() {
  return verifyState(*this, getState());
}

static LogicalResult verifyPureScalarCode(ReducerOp op, Region &region) {
  if (!isa<YieldOp>(region.front().back()))
    return op.emitOpError("expected each region to end in 'tile.yield'");
  WalkResult result = region.walk([](Operation *nested) {
    if (isa<YieldOp>(nested) || isSourceArithmetic(nested) ||
        isScalarControlFlow(nested))
      return WalkResult::advance();
    nested->emitOpError(
        isMemoryEffectFree(nested)
            ? "is not arithmetic on scalars, so it cannot be part of a reducer"
            : "has an effect, so it cannot be part of a reducer");
    return WalkResult::interrupt();
  });
  return failure(result.wasInterrupted());
}

static TypeRange getYieldedTypes(Region &region) {
  return region.front().back().getOperandTypes();
}

static LogicalResult expectTypes(ReducerOp op, StringRef what,
                                 TypeRange expected, TypeRange found) {
  if (expected == found)
    return success();
  return op.emitError() << "expected " << what << " (" << expected
                        << "), but found (" << found << ")";
}

LogicalResult ReducerOp::verifyRegions() {
  if (failed(verifyOptionNames(*this)))
    return failure();
  for (Region &region : (*this)->getRegions())
    if (!region.empty() && failed(verifyPureScalarCode(*this, region)))
      return failure();

  TypeRange state = getYieldedTypes(getIdentity());
  auto isScalar = [](Type type) {
    return isElementType(type) && type == getValueType(type);
  };
  if (state.empty() || !llvm::all_of(state, isScalar))
    return emitError() << "expected the state to be one or more signless "
                       << "integers or floats, but found (" << state << ")";
  if (getParts() && getPartsAttr().size() != state.size())
    return emitError() << "expected a name in 'parts' for each of (" << state
                       << "), but found " << getPartsAttr().size();
  if (!getFinish().empty() &&
      !llvm::all_of(getYieldedTypes(getFinish()), isScalar))
    return emitError("expected 'finish' to yield signless integers or floats");

  SmallVector<Type> twoStates(state);
  llvm::append_range(twoStates, state);
  return success(
      succeeded(expectTypes(*this, "'identity' to take", {},
                            getIdentity().getArgumentTypes())) &&
      succeeded(expectTypes(*this, "'combine' to take", twoStates,
                            getCombine().getArgumentTypes())) &&
      succeeded(expectTypes(*this, "'combine' to yield", state,
                            getYieldedTypes(getCombine()))) &&
      (getMap().empty() || succeeded(expectTypes(*this, "'map' to yield", state,
                                                 getYieldedTypes(getMap())))) &&
      (getFinish().empty() ||
       succeeded(expectTypes(*this, "'finish' to take", state,
                             getFinish().getArgumentTypes()))));
}
