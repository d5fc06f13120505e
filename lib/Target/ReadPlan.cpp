//===- ReadPlan.cpp - From a host function to its launch plan -------------===//

#include "PlanBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"
#include "tile/Target/LaunchPlan.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

using Kind = PlanExpression::Kind;

static_assert(PlanArgument::kDynamic == ShapedType::kDynamic);

/// Whether a call can pass a value of this type, and a plan can hold one.
static bool isScalar(Type type) {
  return (type.isIntOrIndex() && ElementType::get(type)) || type.isF32() ||
         type.isF64();
}

static FailureOr<PlanArgument> readArgument(func::FuncOp function,
                                            unsigned index) {
  ArgumentInfo info = ArgumentInfo::get(function, index);
  Type type = function.getArgumentTypes()[index];
  auto refuse = [&](StringRef expected) {
    return emitError(function.isExternal()
                         ? function.getLoc()
                         : function.getArgument(index).getLoc())
           << "argument '" << info.name << "' has type " << type
           << "; expected " << expected;
  };

  auto buffer = dyn_cast<MemRefType>(type);
  if (!buffer && !isScalar(type))
    return refuse("a memref, a tensor, an integer, an index, f32 or f64");
  std::optional<ElementType> element =
      ElementType::get(buffer ? buffer.getElementType() : type);
  if (!element)
    return refuse("elements that are booleans, integers of 8 to 64 bits, "
                  "f8E4M3FN, f8E5M2, f16, bf16, f32 or f64");

  PlanArgument argument;
  argument.name = info.name;
  argument.type = *element;
  if (!buffer)
    return argument;

  SmallVector<int64_t> strides;
  int64_t offset = 0;
  if (failed(buffer.getStridesAndOffset(strides, offset)))
    return refuse("a strided layout");
  for (auto [dim, extent] : llvm::enumerate(buffer.getShape()))
    argument.dims.push_back({extent, strides[dim], info.dims[dim].str(),
                             info.extentMultiples[dim],
                             info.strideMultiples[dim]});
  argument.isBuffer = true;
  argument.isContiguous = buffer.getLayout().isIdentity();
  argument.alignment = info.alignment;
  argument.mayAlias = info.mayAlias;
  argument.readOnly = info.readOnly;
  argument.isResult = function.getArgAttr(index, kResultAttr) != nullptr;
  return argument;
}

FailureOr<std::vector<PlanArgument>>
tile::readArguments(func::FuncOp function) {
  std::vector<PlanArgument> arguments;
  for (unsigned index = 0; index < function.getNumArguments(); ++index) {
    FailureOr<PlanArgument> argument = readArgument(function, index);
    if (failed(argument))
      return failure();
    arguments.push_back(std::move(*argument));
  }
  return arguments;
}

namespace {

class PlanReader {
public:
  explicit PlanReader(LaunchPlan &plan) : plan(plan), b(plan) {}

  LogicalResult readBody(Block &body);

private:
  LogicalResult read(arith::ConstantOp op);
  LogicalResult read(memref::DimOp op);
  LogicalResult read(memref::ExtractStridedMetadataOp op);
  LogicalResult read(StorageOp op);
  LogicalResult read(WorkspaceOp op);
  LogicalResult read(TensorMapOp op);
  LogicalResult read(cf::AssertOp op);
  LogicalResult read(LoopBeginOp op);
  LogicalResult read(LoopEndOp op);
  LogicalResult read(ResultExtentOp op);
  LogicalResult read(gpu::LaunchFuncOp op);
  LogicalResult readArithmetic(Operation *op);

  /// Completes the expression with the value's type.
  void define(Value value, PlanExpression expression);
  FailureOr<SmallVector<ExpressionId>> getOperands(Operation *op);
  FailureOr<ExpressionId> getExpression(Operation *user, Value value);
  FailureOr<unsigned> getBuffer(Operation *user, Value value);

  LaunchPlan &plan;
  PlanBuilder b;
  DenseMap<Value, ExpressionId> expressions;
  /// The results of `tile.storage`, `tile.workspace` and `tile.tensor_map`.
  DenseMap<Value, KernelArgument> pointers;
};

} // namespace

void PlanReader::define(Value value, PlanExpression expression) {
  expression.width = getBitWidth(value.getType());
  expression.isFloat = isa<FloatType>(value.getType());
  expressions[value] = b.add(std::move(expression));
}

FailureOr<SmallVector<ExpressionId>> PlanReader::getOperands(Operation *op) {
  SmallVector<ExpressionId> operands;
  for (Value operand : op->getOperands()) {
    FailureOr<ExpressionId> id = getExpression(op, operand);
    if (failed(id))
      return failure();
    operands.push_back(*id);
  }
  return operands;
}

FailureOr<ExpressionId> PlanReader::getExpression(Operation *user,
                                                  Value value) {
  auto found = expressions.find(value);
  if (found == expressions.end())
    return user->emitOpError("takes a value of type ")
           << value.getType() << " that a launch plan cannot compute";
  return found->second;
}

FailureOr<unsigned> PlanReader::getBuffer(Operation *user, Value value) {
  auto argument = dyn_cast<BlockArgument>(value);
  if (!argument || !plan.arguments[argument.getArgNumber()].isBuffer)
    return user->emitOpError("expects a memref argument of the function");
  return argument.getArgNumber();
}

LogicalResult PlanReader::read(arith::ConstantOp op) {
  if (!isScalar(op.getType()))
    return op.emitOpError("has type ")
           << op.getType() << ", which a launch plan cannot hold";
  auto integer = dyn_cast<IntegerAttr>(op.getValue());
  APInt bits = integer
                   ? integer.getValue()
                   : cast<FloatAttr>(op.getValue()).getValue().bitcastToAPInt();
  define(op, {.operands = {},
              .value = bits.getBitWidth() == 1 ? bits.getBoolValue()
                                               : bits.getSExtValue()});
  return success();
}

LogicalResult PlanReader::read(memref::DimOp op) {
  FailureOr<unsigned> buffer = getBuffer(op, op.getSource());
  if (failed(buffer))
    return failure();
  size_t rank = plan.arguments[*buffer].dims.size();
  std::optional<int64_t> dim = op.getConstantIndex();
  if (!dim || static_cast<size_t>(*dim) >= rank)
    return op.emitOpError("expects a constant dimension below ") << rank;
  expressions[op] = b.addDimension(Kind::Extent, *buffer, *dim);
  return success();
}

LogicalResult PlanReader::read(memref::ExtractStridedMetadataOp op) {
  FailureOr<unsigned> buffer = getBuffer(op, op.getSource());
  if (failed(buffer))
    return failure();
  for (auto [dim, extent, stride] :
       llvm::enumerate(op.getSizes(), op.getStrides())) {
    expressions[extent] = b.addDimension(Kind::Extent, *buffer, dim);
    expressions[stride] = b.addDimension(Kind::Stride, *buffer, dim);
  }
  return success();
}

LogicalResult PlanReader::read(StorageOp op) {
  FailureOr<unsigned> buffer = getBuffer(op, op.getBuffer());
  if (failed(buffer))
    return failure();
  pointers[op.getResult()] = {KernelArgument::Kind::Array, *buffer};
  return success();
}

LogicalResult PlanReader::read(WorkspaceOp op) {
  FailureOr<ExpressionId> count = getExpression(op, op.getCount());
  if (failed(count))
    return failure();
  pointers[op.getResult()] = {KernelArgument::Kind::Workspace,
                              static_cast<unsigned>(plan.workspaces.size())};
  b.addWorkspace({*ElementType::get(op.getType().getElementType()),
                  op.getZeroed(), *count});
  return success();
}

LogicalResult PlanReader::read(TensorMapOp op) {
  SmallVector<ExpressionId> numbers;
  for (Value operand : op->getOperands().drop_front()) {
    FailureOr<ExpressionId> id = getExpression(op, operand);
    if (failed(id))
      return failure();
    numbers.push_back(*id);
  }
  if (!pointers.contains(op.getArray()))
    return op.emitOpError("expects a 'tile.storage' or a 'tile.workspace'");
  TensorMapType type = op.getType();
  size_t rank = type.getBox().size();
  plan.tensorMaps.push_back(
      {pointers[op.getArray()], getStorageBytes(type.getElementType()),
       numbers.front(), llvm::to_vector(ArrayRef(numbers).slice(1, rank)),
       llvm::to_vector(ArrayRef(numbers).drop_front(1 + rank)),
       llvm::to_vector(type.getBox()), type.getSwizzle()});
  pointers[op] = {KernelArgument::Kind::TensorMap,
                  static_cast<unsigned>(plan.tensorMaps.size() - 1)};
  return success();
}

LogicalResult PlanReader::read(cf::AssertOp op) {
  FailureOr<ExpressionId> condition = getExpression(op, op.getArg());
  if (failed(condition))
    return failure();
  b.addGuard(*condition, op.getMsg());
  return success();
}

LogicalResult PlanReader::read(LoopBeginOp op) {
  FailureOr<SmallVector<ExpressionId>> bounds = getOperands(op);
  if (failed(bounds))
    return failure();
  expressions[op] = b.beginLoop(*bounds);
  return success();
}

/// Nothing after the loop may use what changes in it.
LogicalResult PlanReader::read(LoopEndOp op) {
  b.endLoop();
  for (Operation *inner = op.getInductionVar().getDefiningOp(); inner != op;
       inner = inner->getNextNode())
    for (Value value : inner->getResults())
      if (llvm::any_of(inner->getOperands(),
                       [&](Value it) {
                         return !isa<MemRefType>(it.getType()) &&
                                !expressions.contains(it);
                       }) ||
          value == op.getInductionVar())
        expressions.erase(value);
  return success();
}

LogicalResult PlanReader::read(ResultExtentOp op) {
  FailureOr<ExpressionId> extent = getExpression(op, op.getExtent());
  if (failed(extent))
    return failure();
  auto argument = static_cast<unsigned>(op.getArgument());
  auto dim = static_cast<unsigned>(op.getDim());
  plan.resultExtents.push_back({argument, dim, *extent});
  b.addGuard(
      b.addInteger(Kind::Equal,
                   {b.addDimension(Kind::Extent, argument, dim), *extent}, 1),
      "dimension " + Twine(dim) + " of '" + plan.arguments[argument].name +
          "' does not have the extent of the result");
  return success();
}

static FailureOr<int64_t> readClusterSize(gpu::LaunchFuncOp op) {
  if (!op.hasClusterSize())
    return 1;
  int64_t size = getConstantIntValue(op.getClusterSizeX()).value_or(0);
  if (size < 1 || size > kMaxClusterSize ||
      !isOneInteger(op.getClusterSizeY()) ||
      !isOneInteger(op.getClusterSizeZ()))
    return op.emitOpError("expects a constant cluster of 1 to ")
           << kMaxClusterSize << " blocks along x";
  if (Architecture arch = Architecture::of(op); size > 1 && !arch.hasClusters())
    return op.emitOpError(
               "needs sm_90 or later for a cluster, but the target is ")
           << arch.name;
  return size;
}

LogicalResult PlanReader::read(gpu::LaunchFuncOp op) {
  if (op.getAsyncToken() || op.getAsyncObject())
    return op.emitOpError("cannot have streams in a launch plan");
  FailureOr<int64_t> clusterSize = readClusterSize(op);
  if (failed(clusterSize))
    return failure();
  std::optional<int64_t> threads = getConstantIntValue(op.getBlockSizeX());
  if (!threads || !isOneInteger(op.getBlockSizeY()) ||
      !isOneInteger(op.getBlockSizeZ()))
    return op.emitOpError("expects a constant, one-dimensional block");
  Value shared = op.getDynamicSharedMemorySize();
  std::optional<int64_t> bytes = shared ? getConstantIntValue(shared) : 0;
  if (!bytes)
    return op.emitOpError("expects a constant size of shared memory");

  plan.steps.push_back(
      {PlanStep::Kind::Launch, static_cast<unsigned>(plan.launches.size())});
  PlanLaunch &launch = plan.launches.emplace_back();
  launch.kernel = op.getKernelName().str();
  launch.threads = *threads;
  launch.clusterSize = *clusterSize;
  launch.sharedBytes = *bytes;
  Operation *kernel = SymbolTable::lookupNearestSymbolFrom(op, op.getKernel());
  launch.startsEarly = kernel && kernel->hasAttr(kStartsEarlyAttr);
  launch.isCooperative = kernel && kernel->hasAttr(kCooperativeAttr);
  if (launch.isCooperative && launch.clusterSize > 1)
    return op.emitOpError("cannot both be cooperative and have clusters");
  if (Architecture arch = Architecture::of(op);
      launch.startsEarly && !arch.hasClusters())
    return op.emitOpError(
               "needs sm_90 or later to start early, but the target is ")
           << arch.name;
  Value grid[] = {op.getGridSizeX(), op.getGridSizeY(), op.getGridSizeZ()};
  for (auto [blocks, value] : llvm::zip_equal(launch.grid, grid)) {
    FailureOr<ExpressionId> id = getExpression(op, value);
    if (failed(id))
      return failure();
    blocks = *id;
  }
  for (Value operand : op.getKernelOperands()) {
    if (pointers.contains(operand)) {
      launch.arguments.push_back(pointers[operand]);
      continue;
    }
    FailureOr<ExpressionId> id = getExpression(op, operand);
    if (failed(id))
      return failure();
    launch.arguments.push_back({KernelArgument::Kind::Scalar, *id});
  }
  return success();
}

LogicalResult PlanReader::readArithmetic(Operation *op) {
  auto refuse = [&] {
    return op->emitOpError("cannot be part of a launch plan; the host computes "
                           "only with integers and the simplest ops on f32 and "
                           "f64, so pass the value as an argument");
  };
  if (op->getNumResults() != 1 || !isScalar(op->getResult(0).getType()) ||
      !llvm::all_of(op->getOperandTypes(), isScalar))
    return refuse();
  FailureOr<SmallVector<ExpressionId>> operands = getOperands(op);
  if (failed(operands))
    return failure();
  std::optional<ExpressionId> id = b.addArithmetic(op, *operands);
  if (!id)
    return refuse();
  expressions[op->getResult(0)] = *id;
  return success();
}

LogicalResult PlanReader::readBody(Block &body) {
  for (BlockArgument argument : body.getArguments())
    if (!plan.arguments[argument.getArgNumber()].isBuffer)
      define(argument, {.kind = Kind::Scalar,
                        .operands = {},
                        .argument = argument.getArgNumber()});

  for (Operation &op : body.without_terminator()) {
    LogicalResult result =
        TypeSwitch<Operation *, LogicalResult>(&op)
            .Case<arith::ConstantOp, memref::DimOp,
                  memref::ExtractStridedMetadataOp, StorageOp, WorkspaceOp,
                  TensorMapOp, cf::AssertOp, LoopBeginOp, LoopEndOp,
                  ResultExtentOp, gpu::LaunchFuncOp>(
                [&](auto op) { return read(op); })
            .Default([&](Operation *op) { return readArithmetic(op); });
    if (failed(result))
      return failure();
  }
  b.layOutWorkspaces();
  return success();
}

FailureOr<LaunchPlan> LaunchPlan::read(func::FuncOp function) {
  if (!function.getBody().hasOneBlock() || function.getNumResults() != 0)
    return emitError(function.getLoc(),
                     "a launch plan has one block and returns nothing");
  FailureOr<std::vector<PlanArgument>> arguments = readArguments(function);
  if (failed(arguments))
    return failure();

  LaunchPlan plan;
  plan.name = function.getName().str();
  plan.arguments = std::move(*arguments);
  if (failed(PlanReader(plan).readBody(function.front())))
    return failure();
  return plan;
}
