//===- Reduction.cpp - One view of every reducing op ----------------------===//

#include "tile/Dialect/Reduction.h"

#include "Kinds.h"
#include "tile/Dialect/Annotations.h"
#include "llvm/ADT/TypeSwitch.h"
#include "llvm/Support/FormatVariadic.h"

#include <set>

using namespace mlir;
using namespace mlir::tile;

bool Reduction::isRoot(Operation *op) { return op->hasTrait<ReductionRoot>(); }

SmallVector<Reduction, 0> Reduction::collect(LaunchOp launch) {
  SmallVector<Reduction, 0> reductions;
  launch.walk([&](Operation *op) {
    if (isRoot(op))
      reductions.push_back(get(op));
  });
  return reductions;
}

SmallVector<int> Reduction::getKeptDims(Value result) const {
  bool keepsRank = std::ssize(getShape(result)) == getRank();
  SmallVector<int> kept;
  for (int dim = 0; dim < getRank(); ++dim) {
    if (!isReduced(dim))
      kept.push_back(dim);
    else if (keepsRank)
      kept.push_back(kNoDim);
  }
  kept.resize(getShape(result).size(), kNoDim);
  return kept;
}

MutableOperandRange Reduction::getPartials() const {
  return TypeSwitch<Operation *, MutableOperandRange>(op)
      .Case<ReduceOp, ReduceBeginOp, ScanOp, CumsumOp, AccumulateOp>(
          [](auto op) { return op.getPartialsMutable(); });
}

std::string Reduction::getName() const {
  if (auto accumulate = dyn_cast<AccumulateOp>(op))
    return getBufferName(accumulate.getAccumulators().front());
  auto name = op->getAttrOfType<StringAttr>(kNameAttr);
  return name ? name.str() : getBufferName(getFirstDest());
}

static LogicalResult readOperands(ReduceOp op, Reduction &reduction) {
  reduction.inputs.push_back({op, op.getSources(), op.getPosition()});
  reduction.outputs.push_back({op, op.getDests(), op.getClear()});
  return success();
}

template <typename Scan>
static LogicalResult readOperands(Scan op, Reduction &reduction) {
  reduction.inputs.push_back({op, op.getSources(), op.getPosition()});
  reduction.outputs.push_back(
      {op, op.getDests().empty() ? op.getSources() : op.getDests(), true});
  return success();
}

static LogicalResult readOperands(ReduceBeginOp op, Reduction &reduction) {
  size_t uses = llvm::range_size(op->getUses());
  // In the order of the program, which that of the uses is not.
  for (Operation *next = op->getNextNode(); next && uses > 0;
       next = next->getNextNode()) {
    next->walk([&](Operation *user) {
      if (!llvm::is_contained(user->getOperands(), op.getState()))
        return;
      if (auto update = dyn_cast<ReduceUpdateOp>(user))
        reduction.inputs.push_back(
            {user, update.getSources(), update.getPosition()});
      else if (auto finish = dyn_cast<ReduceFinishOp>(user))
        reduction.outputs.push_back(
            {user, finish.getDests(), finish.getClear()});
      else
        return;
      --uses;
    });
  }
  if (uses > 0 || reduction.inputs.empty() || reduction.outputs.empty())
    return op.emitOpError(
        "must be used by one or more 'tile.reduce_update' and "
        "'tile.reduce_finish' ops, and by nothing else");
  return success();
}

static LogicalResult verifyOperands(Operation *op, ValueRange buffers) {
  if (buffers.empty())
    return op->emitOpError("needs a source and a destination");
  for (Value buffer : buffers) {
    if (failed(verifyBuffer(op, buffer)))
      return failure();
    if (getScope(buffer) == Scope::Private)
      return op->emitOpError() << "cannot take the private buffer '"
                               << getBufferName(buffer) << "'";
  }
  return success();
}

static LogicalResult readDims(std::optional<ArrayRef<int64_t>> given,
                              Reduction &reduction) {
  int64_t rank = reduction.getRank();
  int64_t byDefault = reduction.isScan() ? 0 : -1;
  for (int64_t dim : given.value_or(ArrayRef(byDefault))) {
    if (dim < -rank || dim >= rank)
      return reduction.op->emitError()
             << "dim " << dim << " is out of range for shape "
             << formatShape(getShape(reduction.getFirstSource()));
    if (reduction.isReduced((dim + rank) % rank))
      return reduction.op->emitError() << "dim " << dim << " is named twice";
    reduction.dims.push_back((dim + rank) % rank);
  }
  if (reduction.dims.empty() ||
      (reduction.isScan() && reduction.dims.size() > 1))
    return reduction.op->emitOpError()
           << "cannot run along " << reduction.dims.size() << " dimensions";
  llvm::sort(reduction.dims);
  return success();
}

/// Checks that `buffer` has one of the `shapes`, which `reason` leads up to.
static LogicalResult expectShape(Operation *op, Value buffer,
                                 ArrayRef<SmallVector<int64_t>> shapes,
                                 const Twine &reason) {
  for (ArrayRef<int64_t> shape : shapes)
    if (llvm::equal(shape, getShape(buffer), mayBeEqual))
      return success();
  SetVector<std::string, SmallVector<std::string>, std::set<std::string>> names;
  for (ArrayRef<int64_t> shape : shapes)
    names.insert(formatShape(shape));
  InFlightDiagnostic diagnostic =
      op->emitError() << reason << " shape " << llvm::join(names, " or ")
                      << ", but '" << getBufferName(buffer) << "' is "
                      << formatShape(getShape(buffer));
  noteOrigin(diagnostic, buffer);
  return diagnostic;
}

static LogicalResult verifyReducedShape(const Reduction &reduction,
                                        Operation *op, Value buffer) {
  ArrayRef<int64_t> source = getShape(reduction.getFirstSource());
  SmallVector<int64_t> dropped, kept;
  for (auto [dim, extent] : llvm::enumerate(source)) {
    kept.push_back(reduction.isReduced(dim) ? 1 : extent);
    if (!reduction.isReduced(dim))
      dropped.push_back(extent);
  }
  if (dropped.empty() && !getShape(buffer).empty())
    dropped.push_back(1);
  return expectShape(op, buffer, {dropped, kept},
                     llvm::formatv("reducing {0} along dim {1:$[, ]} gives",
                                   formatShape(source),
                                   llvm::make_range(reduction.dims.begin(),
                                                    reduction.dims.end())));
}

static LogicalResult verifyShapes(const Reduction &reduction) {
  SmallVector<int64_t> shape(getShape(reduction.getFirstSource()));
  SmallVector<int64_t> anyLength = shape;
  for (int dim : reduction.dims)
    anyLength[dim] = ShapedType::kDynamic;

  for (const Reduction::Input &input : reduction.inputs) {
    Value first = input.sources.front();
    if (failed(expectShape(input.op, first, {anyLength},
                           "the reduction takes tiles of")))
      return failure();
    for (auto [dim, extent] : llvm::enumerate(getShape(first)))
      if (reduction.isCarried() && !reduction.isReduced(dim) &&
          ShapedType::isDynamic(extent))
        return input.op->emitOpError() << "needs a static extent for dim "
                                       << dim << ", which is not reduced";
    for (Value source : input.sources)
      if (failed(expectShape(input.op, source,
                             {llvm::to_vector(getShape(first))},
                             "the first source has")))
        return failure();
  }

  for (const Reduction::Output &output : reduction.outputs)
    for (Value dest : output.dests)
      if (failed(reduction.isScan()
                     ? expectShape(output.op, dest, {shape}, "the scan gives")
                     : verifyReducedShape(reduction, output.op, dest)))
        return failure();
  return success();
}

static SmallVector<Type, 2> getElementTypes(ValueRange buffers) {
  return llvm::map_to_vector<2>(buffers, getElementType);
}

static LogicalResult expectElementTypes(Operation *op, ValueRange buffers,
                                        ArrayRef<Type> expected) {
  if (llvm::equal(getElementTypes(buffers), expected))
    return success();
  return op->emitError() << "expected elements of (" << expected
                         << "), as elsewhere in this reduction, but found ("
                         << getElementTypes(buffers) << ")";
}

static bool keepsState(const Reduction::Output &output) {
  return output.op->hasAttr("keep_state");
}

template <typename Op>
static ReducerRequest getOptions(Op op) {
  ReducerRequest request;
  request.accumulator = op.getAccumulator().value_or(Type());
  request.nanPropagate = op.getNanPropagate();
  if (IntegerAttr correction = op.getCorrectionAttr())
    request.correction = correction.getInt();
  request.fastDiv = op.getFastDiv();
  return request;
}

template <typename Op>
static ReducerRequest getRequest(Op op, const Reduction &reduction) {
  ReducerRequest request = getOptions(op);
  request.sourceTypes = getElementTypes(reduction.inputs.front().sources);
  request.destTypes = getElementTypes(reduction.outputs.front().dests);
  request.keepsState = keepsState(reduction.outputs.front());
  request.isShort = !reduction.isCarried() && !request.keepsState &&
                    !op->hasAttr("across") &&
                    !reduction.inputs.front().position &&
                    getScope(reduction.getFirstSource()) == Scope::Fragment;
  if constexpr (llvm::is_one_of<Op, ScanOp, CumsumOp>::value)
    request.isShort &= op.getCarryIn().empty() && op.getCarryOut().empty();
  return request;
}

static std::unique_ptr<Reducer> findReducer(Operation *op, Attribute name,
                                            const ReducerRequest &request) {
  auto emitError = [&] { return op->emitError(); };
  if (auto kind = dyn_cast<StringAttr>(name))
    return Reducer::get(kind.strref(), request, emitError);
  if (auto reducer = SymbolTable::lookupNearestSymbolFrom<ReducerOp>(
          op, cast<FlatSymbolRefAttr>(name)))
    return Reducer::get(reducer, request, emitError);
  emitError() << name << " does not name a 'tile.reducer'";
  return nullptr;
}

/// An extremum compares in 64 bits where its destination would wrap, and then
/// that type may wrap what the destination held.
static LogicalResult verifyContinuable(Operation *op,
                                       const Reduction &reduction,
                                       const ReducerRequest &request) {
  Type state = reduction.getTraits().stateTypes.front();
  Type dest = request.destTypes.front();
  if (request.accumulator || !state.isInteger(64) || !dest.isInteger() ||
      !isa<StringAttr>(reduction.op->getAttr("reducer")) ||
      holdsIntegers(state, dest))
    return success();
  return op->emitError() << "no type holds both the source's "
                         << request.sourceTypes.front()
                         << " and the destination's " << dest
                         << "; name the 'accumulator' to compare them in";
}

static LogicalResult verifyAgainstReducer(const Reduction &reduction,
                                          const ReducerRequest &request) {
  const Reducer::Traits &traits = reduction.getTraits();
  for (const Reduction::Input &input : reduction.inputs) {
    if (failed(
            expectElementTypes(input.op, input.sources, request.sourceTypes)))
      return failure();
    if (input.position && !traits.usesPosition)
      return input.op->emitError("this reducer has no use for 'at'");
    if (!input.position && traits.usesPosition && reduction.isCarried())
      return input.op->emitError(
          "this reducer uses positions; give that of the "
          "tile's first element with 'at'");
  }
  for (const Reduction::Output &output : reduction.outputs) {
    if (failed(expectElementTypes(output.op, output.dests, request.destTypes)))
      return failure();
    if (keepsState(output) != request.keepsState)
      return output.op->emitError(
          "either every finish of a reduction has 'keep_state' or none");
    if (request.keepsState && traits.stateTypes.size() != output.dests.size())
      return output.op->emitError()
             << "expected a destination for each part of the state ("
             << traits.stateTypes << "), but found " << output.dests.size();
    if (!output.clear && traits.hasFinish)
      return output.op->emitError(
          "'clear = false' cannot continue from a finished result; carry the "
          "state across tiles with 'tile.reduce_begin' instead");
    if (!output.clear && !request.keepsState &&
        failed(verifyContinuable(output.op, reduction, request)))
      return failure();
  }
  if (traits.needsElement && isa<ReduceOp>(reduction.op))
    for (int dim : reduction.dims)
      if (getShape(reduction.getFirstSource())[dim] == 0)
        return reduction.op->emitError()
               << "this reducer needs an element, but dim " << dim
               << " is empty";
  return success();
}

static LogicalResult verifyCarry(const Reduction &scan, ValueRange carry) {
  if (carry.empty())
    return success();
  size_t parts = scan.getTraits().stateTypes.size();
  if (carry.size() != parts)
    return scan.op->emitError()
           << "expected a carry for each part of the state ("
           << scan.getTraits().stateTypes << "), but found " << carry.size();
  if (failed(verifyOperands(scan.op, carry)))
    return failure();
  return success(llvm::all_of(carry, [&](Value buffer) {
    return succeeded(verifyReducedShape(scan, scan.op, buffer));
  }));
}

static LogicalResult readOrder(Reduction &reduction) {
  auto run = reduction.op->getAttrOfType<IntegerAttr>(kPairwiseAttr);
  if (!run || !reduction.getTraits().rounds)
    return success();
  if (reduction.dims.size() != 1)
    return reduction.op->emitError()
           << "'" << kPairwiseAttr << "' is for one dimension";
  bool hasChunks = reduction.getTraits().passesTwice && !reduction.isScan();
  reduction.pairwise = {reduction.dims.front(), run.getInt(),
                        hasChunks ? kPairwiseChunk : 0, reduction.isScan(),
                        reduction.isCarried()};
  return success();
}

template <typename Op>
static FailureOr<Reduction> readReduction(Op op) {
  Reduction reduction;
  reduction.op = op;
  if (failed(readOperands(op, reduction)))
    return failure();
  for (const Reduction::Input &input : reduction.inputs)
    if (failed(verifyOperands(input.op, input.sources)))
      return failure();
  for (const Reduction::Output &output : reduction.outputs)
    if (failed(verifyOperands(output.op, output.dests)))
      return failure();
  if (failed(readDims(op.getDims(), reduction)) ||
      failed(verifyShapes(reduction)))
    return failure();

  ReducerRequest request = getRequest(op, reduction);
  reduction.reducer = findReducer(op, op.getReducer(), request);
  if (reduction.reducer && request.keepsState)
    reduction.reducer =
        Reducer::withoutFinish(reduction.reducer, request.destTypes);
  if (!reduction.reducer || failed(verifyAgainstReducer(reduction, request)) ||
      failed(readOrder(reduction)))
    return failure();
  if constexpr (llvm::is_one_of<Op, ScanOp, CumsumOp>::value)
    if (failed(verifyCarry(reduction, op.getCarryIn())) ||
        failed(verifyCarry(reduction, op.getCarryOut())))
      return failure();
  return reduction;
}

FailureOr<Reduction> Reduction::read(Operation *op) {
  return TypeSwitch<Operation *, FailureOr<Reduction>>(op)
      .Case<ReduceOp, ReduceBeginOp, ScanOp, CumsumOp>(
          [](auto op) { return readReduction(op); });
}

static LogicalResult verifyValues(Operation *op, TypeRange values,
                                  ArrayRef<Type> elements) {
  if (!llvm::equal(values, elements, [](Type value, Type element) {
        return isElementType(element) && value == getValueType(element);
      }))
    return op->emitOpError() << "expected values of element types, but found ("
                             << elements << ")";
  return success();
}

static LogicalResult verifyAccumulators(AccumulateOp op) {
  if (failed(verifyOperands(op, op.getAccumulators())))
    return failure();
  for (Value buffer : op.getAccumulators())
    if (failed(verifyIndexed(op, buffer, op.getIndices())))
      return failure();
  if (!op.getTotals().empty() &&
      (op.getTotals().size() != op.getAccumulators().size() ||
       !llvm::all_of(op.getTotals(),
                     [](Value v) { return v.getDefiningOp<AllocOp>(); })))
    return op.emitOpError(
        "expected a 'tile.alloc' of totals for each accumulator");
  return success();
}

std::unique_ptr<Reducer> tile::getReducer(AccumulateOp op) {
  ReducerRequest request = getOptions(op);
  llvm::append_range(request.sourceTypes,
                     op.getElementTypes().getAsValueRange<TypeAttr>());
  request.destTypes = getElementTypes(op.getAccumulators());
  request.keepsState = true;
  if (failed(
          verifyValues(op, op.getValues().getTypes(), request.sourceTypes)) ||
      failed(verifyAccumulators(op)))
    return nullptr;
  if (op.getCorrection()) {
    op.emitError("'correction' belongs to a finish, and none is applied here");
    return nullptr;
  }
  std::unique_ptr<Reducer> reducer = findReducer(op, op.getReducer(), request);
  if (!reducer)
    return nullptr;
  const Reducer::Traits &traits = reducer->getTraits();
  if (traits.stateTypes.size() != request.destTypes.size())
    op.emitError() << "expected an accumulator for each part of the state ("
                   << traits.stateTypes << "), but found "
                   << request.destTypes.size();
  else if (traits.usesPosition != static_cast<bool>(op.getPosition()))
    op.emitError(traits.usesPosition
                     ? "this reducer uses positions; give one with 'at'"
                     : "this reducer has no use for 'at'");
  else
    return reducer;
  return nullptr;
}

std::unique_ptr<Reducer> tile::getReducer(WarpReduceOp op) {
  ReducerRequest request = getOptions(op);
  Type element = op.getElementType();
  request.sourceTypes = request.destTypes = {element};
  request.isShort = true;
  if (failed(verifyValues(op, {op.getValue().getType(), op.getType()},
                          {element, element})))
    return nullptr;
  return findReducer(op, op.getReducer(), request);
}

std::unique_ptr<Reducer> tile::getReducer(Operation *op,
                                          ArrayRef<Type> sourceTypes,
                                          ArrayRef<Type> resultTypes) {
  ReducerRequest request = isa<FoldOp>(op) ? getOptions(cast<FoldOp>(op))
                           : isa<PrefixOp>(op)
                               ? getOptions(cast<PrefixOp>(op))
                               : getOptions(cast<SegmentOp>(op));
  request.sourceTypes.assign(sourceTypes.begin(), sourceTypes.end());
  request.destTypes.assign(resultTypes.begin(), resultTypes.end());
  request.keepsState = op->hasAttr("keep_state");
  std::unique_ptr<Reducer> reducer =
      findReducer(op, op->getAttr("reducer"), request);
  if (!reducer || !request.keepsState)
    return reducer;
  ArrayRef<Type> parts = reducer->getTraits().stateTypes;
  if (parts.size() == resultTypes.size())
    return Reducer::withoutFinish(std::move(reducer), resultTypes);
  op->emitError() << "expected a result for each part of the state (" << parts
                  << "), but found " << resultTypes.size();
  return nullptr;
}
