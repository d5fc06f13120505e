//===- ReadPlan.cpp - From a host function to its launch plan -------------===//

#include "IntegerOps.h"
#include "WorkspaceLayout.h"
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
    return refuse("a memref, an integer, an index, f32 or f64");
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

/// A comparison as a plan has it, and whether its operands change places.
static std::pair<Kind, bool> getComparison(arith::CmpIPredicate predicate) {
  using enum arith::CmpIPredicate;
  switch (predicate) {
  case eq:
    return {Kind::Equal, false};
  case ne:
    return {Kind::NotEqual, false};
  case slt:
  case sgt:
    return {Kind::LessS, predicate == sgt};
  case ult:
  case ugt:
    return {Kind::LessU, predicate == ugt};
  case sle:
  case sge:
    return {Kind::LessEqualS, predicate == sge};
  case ule:
  case uge:
    return {Kind::LessEqualU, predicate == uge};
  }
  llvm_unreachable("unknown predicate");
}

namespace {

class PlanReader {
public:
  explicit PlanReader(LaunchPlan &plan) : plan(plan) {}

  LogicalResult readBody(Block &body);

private:
  LogicalResult read(arith::ConstantOp op);
  LogicalResult read(memref::DimOp op);
  LogicalResult read(memref::ExtractStridedMetadataOp op);
  LogicalResult read(StorageOp op);
  LogicalResult read(WorkspaceOp op);
  LogicalResult read(cf::AssertOp op);
  LogicalResult read(gpu::LaunchFuncOp op);
  LogicalResult readArithmetic(Operation *op);

  /// Makes `value` a new expression, which the caller completes.
  PlanExpression &define(Value value, Kind kind);
  void defineDimension(Value value, Kind kind, unsigned argument, unsigned dim);
  FailureOr<ExpressionId> getExpression(Operation *user, Value value);
  FailureOr<unsigned> getBuffer(Operation *user, Value value);

  LaunchPlan &plan;
  DenseMap<Value, ExpressionId> expressions;
  /// The results of `tile.storage` and `tile.workspace`.
  DenseMap<Value, KernelArgument> pointers;
};

} // namespace

PlanExpression &PlanReader::define(Value value, Kind kind) {
  expressions[value] = plan.expressions.size();
  PlanExpression &expression = plan.expressions.emplace_back();
  expression.kind = kind;
  expression.width = getBitWidth(value.getType());
  expression.isFloat = isa<FloatType>(value.getType());
  return expression;
}

void PlanReader::defineDimension(Value value, Kind kind, unsigned argument,
                                 unsigned dim) {
  PlanExpression &expression = define(value, kind);
  expression.argument = argument;
  expression.dim = dim;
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
  define(op, Kind::Constant).value =
      bits.getBitWidth() == 1 ? bits.getBoolValue() : bits.getSExtValue();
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
  defineDimension(op, Kind::Extent, *buffer, *dim);
  return success();
}

LogicalResult PlanReader::read(memref::ExtractStridedMetadataOp op) {
  FailureOr<unsigned> buffer = getBuffer(op, op.getSource());
  if (failed(buffer))
    return failure();
  for (auto [dim, extent, stride] :
       llvm::enumerate(op.getSizes(), op.getStrides())) {
    defineDimension(extent, Kind::Extent, *buffer, dim);
    defineDimension(stride, Kind::Stride, *buffer, dim);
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
  plan.workspaces.push_back({*ElementType::get(op.getType().getElementType()),
                             op.getZeroed(), *count});
  return success();
}

LogicalResult PlanReader::read(cf::AssertOp op) {
  FailureOr<ExpressionId> condition = getExpression(op, op.getArg());
  if (failed(condition))
    return failure();
  plan.guards.push_back({*condition, op.getMsg().str()});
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

  PlanLaunch &launch = plan.launches.emplace_back();
  launch.kernel = op.getKernelName().str();
  launch.threads = *threads;
  launch.clusterSize = *clusterSize;
  launch.sharedBytes = *bytes;
  Operation *kernel = SymbolTable::lookupNearestSymbolFrom(op, op.getKernel());
  launch.startsEarly = kernel && kernel->hasAttr(kStartsEarlyAttr);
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
  std::optional<Kind> kind = getIntegerKind(op);
  bool isSwapped = false;
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    std::tie(kind, isSwapped) = getComparison(compare.getPredicate());
  if (isa<arith::BitcastOp>(op))
    kind = Kind::CastS;
  if (!kind || !isScalar(op->getResult(0).getType()))
    return op->emitOpError("cannot be part of a launch plan");

  SmallVector<ExpressionId, 3> operands;
  for (Value operand : op->getOperands()) {
    FailureOr<ExpressionId> id = getExpression(op, operand);
    if (failed(id))
      return failure();
    operands.push_back(*id);
  }
  if (isSwapped)
    std::swap(operands[0], operands[1]);
  define(op->getResult(0), *kind).operands = operands;
  return success();
}

LogicalResult PlanReader::readBody(Block &body) {
  for (BlockArgument argument : body.getArguments())
    if (!plan.arguments[argument.getArgNumber()].isBuffer)
      define(argument, Kind::Scalar).argument = argument.getArgNumber();

  for (Operation &op : body.without_terminator()) {
    LogicalResult result =
        TypeSwitch<Operation *, LogicalResult>(&op)
            .Case<arith::ConstantOp, memref::DimOp,
                  memref::ExtractStridedMetadataOp, StorageOp, WorkspaceOp,
                  cf::AssertOp, gpu::LaunchFuncOp>(
                [&](auto op) { return read(op); })
            .Default([&](Operation *op) { return readArithmetic(op); });
    if (failed(result))
      return failure();
  }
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
  layOutWorkspaces(plan);
  return plan;
}
