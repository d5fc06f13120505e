//===- UserReducer.cpp - A reducer made of a user's regions ---------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Reducer.h"

using namespace mlir;
using namespace mlir::tile;

static State inlineRegion(OpBuilder &b, Region &region, ValueRange arguments) {
  IRMapping mapping;
  mapping.map(region.getArguments(), arguments);
  for (Operation &op : region.front().without_terminator())
    b.clone(op, mapping);
  return llvm::map_to_vector<4>(region.front().back().getOperands(),
                                [&](Value v) { return mapping.lookup(v); });
}

/// A user's integers are signless, so one of a buffer's own width has its bits.
static Type withSignednessOf(Type value, Type element) {
  return value == getValueType(element) ? element : value;
}

namespace {

class UserReducer : public Reducer {
public:
  UserReducer(ReducerOp op, const ReducerRequest &request)
      : op(op), request(request) {
    llvm::append_range(traits.stateTypes,
                       op.getIdentity().front().back().getOperandTypes());
    if (ArrayAttr parts = op.getPartsAttr())
      llvm::append_range(traits.partNames, parts.getAsValueRange<StringAttr>());
    traits.commutes = op.getCommutative();
    traits.isMonotonic = op.getMonotonic();
    traits.isSymmetric = false;
    traits.rounds = llvm::any_of(traits.stateTypes, llvm::IsaPred<FloatType>);
    traits.hasFinish = !op.getFinish().empty();
    traits.usesPosition = !op.getMap().empty() &&
                          op.getMap().getNumArguments() > 0 &&
                          op.getMap().getArguments().back().getType().isIndex();
    for (Region &region : op->getRegions())
      region.walk([&](Operation *nested) {
        traits.isSpeculatable &= isPure(nested) && !nested->getNumRegions();
      });
    if (!traits.hasFinish || request.keepsState)
      for (auto [state, dest] : llvm::zip(traits.stateTypes, request.destTypes))
        state = withSignednessOf(state, dest);
  }

  /// What the elements of the sources are converted to.
  SmallVector<Type> getInputTypes() const {
    if (op.getMap().empty())
      return llvm::map_to_vector(traits.stateTypes, getValueType);
    SmallVector<Type> types(op.getMap().getArgumentTypes());
    if (traits.usesPosition)
      types.pop_back();
    return types;
  }

  size_t getResultCount() const {
    return traits.hasFinish ? op.getFinish().front().back().getNumOperands()
                            : traits.stateTypes.size();
  }

  State identity(ImplicitLocOpBuilder &b) const override {
    return inlineRegion(b, op.getIdentity(), {});
  }

  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    State inputs;
    for (auto [value, from, to] :
         llvm::zip_equal(element.values, request.sourceTypes, getInputTypes()))
      inputs.push_back(convertScalar(b, value, from, to));
    if (traits.usesPosition)
      inputs.push_back(element.position);
    return op.getMap().empty() ? inputs : inlineRegion(b, op.getMap(), inputs);
  }

  State combine(ImplicitLocOpBuilder &b, const State &earlier,
                const State &later) const override {
    State both = earlier;
    both.append(later);
    return inlineRegion(b, op.getCombine(), both);
  }

  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    State values =
        traits.hasFinish ? inlineRegion(b, op.getFinish(), state) : state;
    SmallVector<Value> results;
    for (auto [value, type] : llvm::zip_equal(values, request.destTypes))
      results.push_back(convertScalar(b, value, value.getType(), type));
    return results;
  }

private:
  mutable ReducerOp op;
  ReducerRequest request;
};

} // namespace

std::unique_ptr<Reducer> Reducer::get(ReducerOp op,
                                      const ReducerRequest &request,
                                      ErrorEmitter emitError) {
  auto refuse = [&](const Twine &reason) {
    InFlightDiagnostic diagnostic = emitError();
    diagnostic << "@" << op.getSymName() << " " << reason;
    diagnostic.attachNote(op.getLoc()) << "it is defined here";
    return nullptr;
  };
  if (request.accumulator || request.nanPropagate || request.correction ||
      request.fastDiv)
    return refuse("takes no options");

  auto reducer = std::make_unique<UserReducer>(op, request);
  SmallVector<Type> inputs = reducer->getInputTypes();
  if (inputs.size() != request.sourceTypes.size())
    return refuse("takes " + Twine(inputs.size()) + " sources, but found " +
                  Twine(request.sourceTypes.size()));
  for (Type type : inputs)
    if (!isElementType(type) || type != getValueType(type))
      return refuse("must map signless integers or floats");
  if (!request.keepsState &&
      reducer->getResultCount() != request.destTypes.size())
    return refuse("gives " + Twine(reducer->getResultCount()) +
                  " results, but found " + Twine(request.destTypes.size()) +
                  " destinations");
  return reducer;
}
