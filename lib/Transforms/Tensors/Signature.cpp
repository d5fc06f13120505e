//===- Signature.cpp - Memrefs in place of tensors and results ------------===//

#include "Linalg/Host.h"
#include "Tensors/Import.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "llvm/ADT/EquivalenceClasses.h"

using namespace mlir;
using namespace mlir::tile;

/// Replaces each `tensor.dim`.
static LogicalResult resolveExtents(func::FuncOp function) {
  WalkResult walk = function.walk([](tensor::DimOp op) -> WalkResult {
    auto dim = static_cast<size_t>(op.getConstantIndex().value_or(-1));
    if (dim >= getShape(op.getSource()).size())
      return op.emitOpError("needs a constant dimension of its tensor");
    Operation *place = op;
    while (
        isa<linalg::LinalgOp>(place->getParentOp()) &&
        !place->getParentRegion()->isAncestor(op.getSource().getParentRegion()))
      place = place->getParentOp();
    TensorBuilder b(place);
    op.replaceAllUsesWith(b.index(b.getExtent(op.getSource(), dim)));
    op.erase();
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

namespace {

class Rewriter {
public:
  explicit Rewriter(func::FuncOp function)
      : function(function), declared(function.getFunctionType()),
        b(&function.front().front()) {}

  LogicalResult run() {
    for (BlockArgument argument : function.getArguments())
      if (isa<TensorType>(argument.getType()))
        takeBuffer(argument);
    updateType();
    if (failed(resolveExtents(function)))
      return failure();
    nameExtents();
    Operation *exit = function.front().getTerminator();
    for (OpOperand &result : exit->getOpOperands())
      if (failed(addResult(result)))
        return failure();
    exit->setOperands({});
    function.removeResAttrsAttr();
    updateType();
    if (!function.symbolKnownUseEmpty(function->getParentOp()))
      serveCallers();
    return success();
  }

private:
  /// An argument and one of its dimensions.
  using Dim = std::pair<unsigned, unsigned>;

  void updateType() {
    function.setFunctionType(
        b.getFunctionType(function.front().getArgumentTypes(),
                          function.front().getTerminator()->getOperandTypes()));
  }

  void takeBuffer(BlockArgument argument) {
    Type tensor = argument.getType();
    auto uses = llvm::to_vector(llvm::make_pointer_range(argument.getUses()));
    argument.setType(
        MemRefType::get(getShape(argument), b.getStoredType(tensor)));
    Value contents = b.load(argument, tensor);
    for (OpOperand *use : uses)
      use->set(contents);
    function.setArgAttr(argument.getArgNumber(), kReadOnlyAttr,
                        b.getUnitAttr());
  }

  /// Of an argument that was a tensor.
  std::optional<Dim> findDim(OpFoldResult extent) const {
    auto value = dyn_cast<Value>(extent);
    auto dim = value ? value.getDefiningOp<memref::DimOp>() : nullptr;
    auto argument = dim ? dyn_cast<BlockArgument>(dim.getSource()) : nullptr;
    if (!argument || !dim.getConstantIndex() ||
        !isa<TensorType>(declared.getInput(argument.getArgNumber())))
      return std::nullopt;
    return Dim(argument.getArgNumber(), *dim.getConstantIndex());
  }

  /// Extents that one loop runs over get one name, which the first gives them.
  void nameExtents() {
    for (auto op : function.getOps<linalg::LinalgOp>()) {
      b.setInsertionPoint(op);
      DenseMap<AffineExpr, Dim> firsts;
      for (OpOperand &use : op->getOpOperands())
        for (auto [dim, index] :
             llvm::enumerate(op.getMatchingIndexingMap(&use).getResults()))
          if (isa<AffineDimExpr>(index) && isa<TensorType>(use.get().getType()))
            if (std::optional<Dim> found = findDim(b.getExtent(use.get(), dim)))
              equals.unionSets(firsts.try_emplace(index, *found).first->second,
                               *found);
    }
    for (auto [index, type] : llvm::enumerate(declared.getInputs()))
      if (auto tensor = dyn_cast<TensorType>(type))
        setNames(index,
                 llvm::map_to_vector(
                     llvm::seq<unsigned>(tensor.getRank()),
                     [&](unsigned dim) { return getName(Dim(index, dim)); }));
  }

  std::string getName(Dim dim) {
    equals.insert(dim);
    auto [argument, along] = *llvm::min_element(equals.members(dim));
    return getBufferName(function.getArgument(argument)) + "." +
           std::to_string(along);
  }

  void setNames(unsigned argument, ArrayRef<std::string> names) {
    SmallVector<StringRef> dynamic;
    for (auto [extent, name] :
         llvm::zip_equal(getShape(function.getArgument(argument)), names))
      if (ShapedType::isDynamic(extent))
        dynamic.push_back(name);
    if (!dynamic.empty())
      function.setArgAttr(argument, kDimsAttr, b.getStrArrayAttr(dynamic));
  }

  LogicalResult addResult(OpOperand &result) {
    b = TensorBuilder(result.getOwner());
    Value tensor = result.get();
    if (!isa<TensorType>(tensor.getType()) &&
        !tensor.getType().isIntOrIndexOrFloat())
      return emitError(b.getLoc()) << "a function returns tensors and scalars, "
                                      "but this one returns "
                                   << tensor.getType();
    if (!isa<TensorType>(tensor.getType()))
      tensor = b.wrap(tensor);
    SmallVector<OpFoldResult> extents = b.getExtents(tensor);
    auto type =
        MemRefType::get(getShape(tensor), b.getStoredType(tensor.getType()));

    unsigned number = result.getOperandNumber(),
             index = function.getNumArguments();
    auto name = function.getResultAttrOfType<StringAttr>(number, kNameAttr);
    if (!name)
      name = b.getStringAttr(declared.getNumResults() == 1
                                 ? "result"
                                 : "result" + std::to_string(number));
    std::ignore = function.insertArgument(
        index, type,
        b.getDictionaryAttr({b.getNamedAttr(kNameAttr, name),
                             b.getNamedAttr(kResultAttr, b.getUnitAttr())}),
        b.getLoc());
    SmallVector<std::string> names;
    SmallVector<Value> &dynamic = resultExtents.emplace_back();
    for (auto [dim, extent] : llvm::enumerate(extents)) {
      std::optional<Dim> same = findDim(extent);
      names.push_back(same ? getName(*same) : "");
      if (!type.isDynamicDim(dim))
        continue;
      dynamic.push_back(b.index(extent));
      if (!same)
        ResultExtentOp::create(b, dynamic.back(), index, dim);
    }
    setNames(index, names);
    b.store(tensor, function.getArgument(index));
    return success();
  }

  /// The symbol goes to a function that allocates the results, in memory that
  /// both the host and the GPU can use.
  void serveCallers() {
    OpBuilder outside(function);
    outside.setInsertionPointAfter(function);
    auto wrapper = func::FuncOp::create(outside, function.getLoc(),
                                        function.getName(), declared);
    wrapper.setVisibility(function.getVisibility());
    std::string name = (function.getName() + "_on_buffers").str();
    while (SymbolTable::lookupSymbolIn(function->getParentOp(), name))
      name += "_";
    function.setName(name);
    b.setInsertionPointToStart(wrapper.addEntryBlock());

    IRMapping mapping;
    SmallVector<Value> arguments, results;
    for (auto [given, taken] :
         llvm::zip(wrapper.getArguments(), function.getArguments())) {
      arguments.push_back(given);
      if (isa<TensorType>(given.getType()))
        arguments.back() = bufferization::ToBufferOp::create(
            b, taken.getType(), b.convertElements(given, getElementType(taken)),
            /*read_only=*/true);
      mapping.map(taken, arguments.back());
    }
    for (auto [type, extents] :
         llvm::zip_equal(declared.getResults(), resultExtents))
      arguments.push_back(
          gpu::AllocOp::create(
              b, function.getArgument(arguments.size()).getType(), Type(),
              ValueRange(),
              llvm::map_to_vector(
                  extents, [&](Value it) { return recompute(it, mapping); }),
              ValueRange(), /*hostShared=*/true)
              .getMemref());
    func::CallOp::create(b, function, arguments);
    for (auto [type, buffer] :
         llvm::zip_equal(declared.getResults(),
                         ArrayRef(arguments).take_back(resultExtents.size())))
      results.push_back(
          isa<TensorType>(type)
              ? b.load(buffer, type)
              : tensor::ExtractOp::create(
                    b, b.load(buffer, RankedTensorType::get({}, type)),
                    ValueRange()));
    func::ReturnOp::create(b, results);
  }

  Value recompute(Value value, IRMapping &mapping) {
    SetVector<Operation *> slice;
    BackwardSliceOptions options;
    options.inclusive = options.omitBlockArguments = true;
    std::ignore = getBackwardSlice(value, &slice, options);
    for (Operation *op : slice)
      if (!mapping.contains(op->getResult(0)))
        b.clone(*op, mapping);
    return mapping.lookup(value);
  }

  func::FuncOp function;
  FunctionType declared;
  TensorBuilder b;
  llvm::EquivalenceClasses<Dim> equals;
  /// The dynamic ones of each.
  SmallVector<SmallVector<Value>> resultExtents;
};

} // namespace

LogicalResult tile::passBuffers(func::FuncOp function) {
  if (function.getNumResults() == 0 &&
      llvm::none_of(function.getArgumentTypes(), llvm::IsaPred<TensorType>))
    return resolveExtents(function);
  return Rewriter(function).run();
}

static bool hasSignedness(Type type) {
  return !isa<BaseMemRefType, FragmentType>(type) &&
         getElementTypeOrSelf(type).isInteger() &&
         !getElementTypeOrSelf(type).isSignlessInteger();
}

static Type getSignless(Type type) {
  auto tensor = dyn_cast<TensorType>(type);
  return tensor ? tensor.clone(getValueType(type)) : getValueType(type);
}

static void dropSignedness(Operation *op) {
  OpBuilder b(op);
  if (auto input = dyn_cast<bufferization::ToTensorOp>(op)) {
    if (!hasSignedness(input.getType()))
      return;
    b.setInsertionPointAfter(op);
    Operation *cast = tensor::BitcastOp::create(
        b, op->getLoc(), getSignless(input.getType()), input.getResult());
    return input.getResult().replaceAllUsesExcept(cast->getResult(0), cast);
  }
  if (auto output = dyn_cast<bufferization::MaterializeInDestinationOp>(op)) {
    auto type = cast<ShapedType>(output.getSource().getType());
    if (Type element = getElementType(output.getDest());
        element != type.getElementType())
      output.getSourceMutable().set(tensor::BitcastOp::create(
          b, op->getLoc(), type.clone(element), output.getSource()));
    return;
  }
  SmallVector<Value> values = op->getResults();
  for (Region &region : op->getRegions())
    llvm::append_range(values, region.getArguments());
  for (Value value : values)
    if (hasSignedness(value.getType()))
      value.setType(getSignless(value.getType()));
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    if (DenseElementsAttr elements = readElements(constant.getValue());
        elements && elements.getType() != constant.getType())
      constant.setValueAttr(elements.bitcast(getElementType(constant)));
  if (isa<UnrealizedConversionCastOp, tensor::BitcastOp>(op) &&
      op->getOperandTypes() == op->getResultTypes())
    op->replaceAllUsesWith(op->getOperands());
}

void tile::dropSignedness(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.front().walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<LaunchOp, FusionOp>(op))
      return WalkResult::skip();
    ops.push_back(op);
    return WalkResult::advance();
  });
  for (Operation *op : ops)
    ::dropSignedness(op);
}
