//===- KernelPrinter.cpp - A kernel's statements in CUDA C ----------------===//

#include "Assembly.h"
#include "Integers.h"
#include "Printers.h"
#include "Source.h"
#include "ValueFacts.h"
#include "Values.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tile/Conversion/Assertions.h"
#include "tile/Conversion/Flags.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile::cuda {

/// A longer expression gets a variable, even if it is used once.
static constexpr size_t kLongestInlined = 64;
static constexpr StringLiteral kAllLanes = "0xffffffffu";

namespace {

class KernelPrinter {
public:
  KernelPrinter(const ValueFacts &facts, const Architecture &arch,
                Source &source)
      : facts(facts), arch(arch), source(source) {}

  LogicalResult print(gpu::GPUFuncOp kernel);

private:
  std::string declareParameter(gpu::GPUFuncOp kernel, BlockArgument parameter);
  LogicalResult printBody(Block &block);
  LogicalResult printOp(Operation *op);
  LogicalResult printValue(Operation *op);
  LogicalResult print(AllocOp op);
  LogicalResult print(TableOp op);
  LogicalResult printCoordinate(Value value, StringRef owner,
                                gpu::Dimension axis);
  LogicalResult print(gpu::ShuffleOp op);
  LogicalResult print(gpu::SubgroupReduceOp op);
  LogicalResult print(scf::ForOp op);
  LogicalResult print(scf::IfOp op);
  LogicalResult print(scf::WhileOp op);
  LogicalResult print(AssertOp op);
  std::string printLoopHeader(scf::ForOp op);
  Expression printAccess(Value buffer, Value index, Type type);

  /// Gives `value` a variable, and returns its type and name.
  std::string declare(Value value, Range range, StringRef wanted);
  void define(Value value, const Expression &initial);
  void bind(Value value, Expression expression);
  void declareResults(Operation *op);
  void defineCarried(Operation *loop, ValueRange carried, ValueRange initial);
  void share(ValueRange values, ValueRange variables);
  void assign(ValueRange variables, ValueRange values);
  bool reads(Value value, Value variable) const;

  Range getRange(Value value) const {
    return value.getType().isIntOrIndex() ? facts.getRange(value) : Range();
  }
  Expression get(Value value) const { return expressions.at(value); }

  const ValueFacts &facts;
  const Architecture &arch;
  Source &source;
  DenseMap<Value, Expression> expressions;
  /// Values whose expressions are more than a variable or a constant.
  DenseSet<Value> inlined;
  bool hasSharedMemory = false;
  bool pinsSums = false;
};

} // namespace

//===----------------------------------------------------------------------===//
// Variables
//===----------------------------------------------------------------------===//

/// The name that a location suggests for a variable.
static StringRef getName(Location loc, StringRef otherwise = {}) {
  auto named = dyn_cast<NameLoc>(loc);
  return named ? named.getName().getValue() : otherwise;
}

std::string KernelPrinter::declare(Value value, Range range, StringRef wanted) {
  std::string name =
      wanted.empty() ? source.takeTemporary() : source.takeName(wanted);
  Type type = value.getType();
  StringRef typeName = getTypeName(type);
  Expression variable(name);
  if (type.isIntOrIndex()) {
    variable = variable.with(getVariableType(getBitWidth(type), range), range);
    if (getBitWidth(type) == 64 && variable.type == IntegerType::Int)
      typeName = "int";
  }
  expressions[value] = variable;
  inlined.erase(value);
  return (typeName + " " + name).str();
}

void KernelPrinter::define(Value value, const Expression &initial) {
  source.line(declare(value, getRange(value), getName(value.getLoc())) + " = " +
              initial.text + ";");
}

/// Keeps `expression` for the user of `value` to print, if it can wait.
void KernelPrinter::bind(Value value, Expression expression) {
  Operation *op = value.getDefiningOp();
  if (isa<arith::ConstantOp>(op)) {
    expressions[value] = std::move(expression);
    return;
  }
  if (!facts.canInline(op) || expression.text.size() > kLongestInlined)
    return define(value, expression);
  Range known = getRange(value);
  expression.range = {std::max(expression.range.min, known.min),
                      std::min(expression.range.max, known.max)};
  expressions[value] = std::move(expression);
  inlined.insert(value);
}

void KernelPrinter::declareResults(Operation *op) {
  for (Value result : op->getResults())
    source.line(declare(result, getRange(result), getName(op->getLoc())) + ";");
}

/// Whether `value` is the result of an earlier loop that only `loop` reads.
static bool isHandedOver(Value value, Operation *loop) {
  auto earlier = value.getDefiningOp<scf::ForOp>();
  return earlier && earlier->getBlock() == loop->getBlock() &&
         value.hasOneUse();
}

void KernelPrinter::defineCarried(Operation *loop, ValueRange carried,
                                  ValueRange initial) {
  for (auto [variable, value] : llvm::zip_equal(carried, initial)) {
    Expression start = get(value);
    if (isHandedOver(value, loop)) {
      expressions[variable] = start;
      continue;
    }
    // The variable also holds the last value yielded, which no iteration sees.
    Range any = variable.getType().isIntOrIndex()
                    ? Range::full(getBitWidth(variable.getType()))
                    : Range();
    StringRef name = getName(loop->getLoc(), getName(variable.getLoc(), "acc"));
    source.line(declare(variable, any, name) + " = " + start.text + ";");
  }
}

void KernelPrinter::share(ValueRange values, ValueRange variables) {
  for (auto [value, variable] : llvm::zip_equal(values, variables))
    expressions[value] = get(variable);
}

bool KernelPrinter::reads(Value value, Value variable) const {
  if (!inlined.contains(value))
    return value == variable;
  return llvm::any_of(value.getDefiningOp()->getOperands(),
                      [&](Value operand) { return reads(operand, variable); });
}

/// Assigns as if all at once.
void KernelPrinter::assign(ValueRange variables, ValueRange values) {
  SmallVector<std::string> texts;
  for (size_t index = 0; index < values.size(); ++index) {
    Value value = values[index];
    texts.push_back(get(value).text);
    if (llvm::none_of(variables.take_front(index),
                      [&](Value earlier) { return reads(value, earlier); }))
      continue;
    std::string copy = source.takeTemporary();
    source.line(getTypeName(value.getType()) + " " + copy + " = " +
                texts.back() + ";");
    texts.back() = copy;
  }
  for (auto [variable, text] : llvm::zip_equal(variables, texts))
    if (get(variable).text != text)
      source.line(get(variable).text + " = " + text + ";");
}

//===----------------------------------------------------------------------===//
// Memory and collectives
//===----------------------------------------------------------------------===//

LogicalResult KernelPrinter::print(AllocOp op) {
  auto type = dyn_cast<MemRefType>(op.getType());
  if (!type || !type.hasStaticShape())
    return op.emitOpError("expects a flat buffer of a static size");
  StringRef element = getTypeName(type.getElementType());
  bool isShared = gpu::GPUDialect::hasWorkgroupMemoryAddressSpace(type);
  if (isShared && !std::exchange(hasSharedMemory, true))
    source.line(
        "extern __shared__ __align__(" +
        Twine(getSharedAlignment(op->getParentOfType<gpu::GPUModuleOp>())) +
        ") char shared_memory[];");

  std::string name = source.takeName(op.getName().value_or("buffer"));
  expressions[op.getResult()] = {name};
  if (isShared)
    source.line(element + " *" + name + " = (" + element +
                " *)(shared_memory + " + Twine(op.getOffset().value_or(0)) +
                "); // [" + Twine(type.getNumElements()) + "]");
  else
    source.line("__align__(16) " + element + " " + name + "[" +
                Twine(std::max<int64_t>(type.getNumElements(), 1)) + "] = {};");
  return success();
}

/// As bits, which also hold a NaN and a narrow float.
LogicalResult KernelPrinter::print(TableOp op) {
  constexpr size_t kEachLine = 8;
  unsigned width = getBitWidth(op.getType().getElementType());
  auto bits = cast<DenseElementsAttr>(op.getElements())
                  .bitcast(Builder(op).getIntegerType(width));
  std::string name = source.takeName(getName(op.getLoc(), "table"));
  std::string array = source.takeName(name + "_bits");
  source.line("static const __align__(16) " + getUnsignedName(width) + " " +
              array + "[] = {");
  auto numbers =
      llvm::map_to_vector(bits.getValues<APInt>(), [](const APInt &it) {
        return printHex(it.getZExtValue()).text;
      });
  for (size_t at = 0; at < numbers.size(); at += kEachLine)
    source.line(
        "    " +
        llvm::join(ArrayRef(numbers).drop_front(at).take_front(kEachLine),
                   ", ") +
        ",");
  source.line("};");
  StringRef element = getTypeName(op.getType().getElementType());
  source.line("const " + element + " *" + name + " = (const " + element +
              " *)" + array + ";");
  expressions[op.getResult()] = {name};
  return success();
}

Expression KernelPrinter::printAccess(Value buffer, Value index, Type type) {
  Expression element(get(buffer).text + "[" + asSigned(get(index), 64).text +
                     "]");
  if (isa<VectorType>(type))
    return printCall("as<" + getTypeName(type) + ">", element);
  if (!type.isIntOrIndex())
    return element;
  Range any = Range::full(getBitWidth(type));
  return element.with(getVariableType(getBitWidth(type), any), any);
}

LogicalResult KernelPrinter::printCoordinate(Value value, StringRef owner,
                                             gpu::Dimension axis) {
  std::string name = owner.str();
  if (axis != gpu::Dimension::x)
    name += ("_" + stringifyEnum(axis)).str();
  source.line(declare(value, getRange(value), getName(value.getLoc(), name)) +
              " = " + owner + "Idx." + stringifyEnum(axis) + ";");
  return success();
}

// A collective is always a statement: inlined in `?:`, some lanes would skip
// it.

LogicalResult KernelPrinter::print(gpu::ShuffleOp op) {
  bool isXor = op.getMode() == gpu::ShuffleMode::XOR;
  if ((!isXor && op.getMode() != gpu::ShuffleMode::IDX) ||
      !op.getValid().use_empty())
    return op.emitOpError(
        "expects mode xor or idx, and no use of the second result");
  define(op.getShuffleResult(),
         printCall(isXor ? "__shfl_xor_sync" : "__shfl_sync",
                   {{kAllLanes}, get(op.getValue()), get(op.getOffset())}));
  return success();
}

LogicalResult KernelPrinter::print(gpu::SubgroupReduceOp op) {
  using enum gpu::AllReduceOperation;
  if (!llvm::is_contained({ADD, MINSI, MINUI, MAXSI, MAXUI, AND, OR, XOR},
                          op.getOp()) ||
      !op.getType().isInteger(32))
    return op.emitOpError("has no redux.sync instruction");
  // The operand's type picks the signed or the unsigned instruction.
  Expression value = llvm::is_contained({MINSI, MAXSI}, op.getOp())
                         ? asSigned(get(op.getValue()), 32)
                         : printCast("unsigned", get(op.getValue()));
  StringRef name = stringifyEnum(op.getOp()).take_front(3);
  define(op.getResult(),
         printCall("__reduce_" + name + "_sync", {{kAllLanes}, value}));
  return success();
}

//===----------------------------------------------------------------------===//
// Control flow
//===----------------------------------------------------------------------===//

/// `i`, `j` or `k` by depth. A loop's own name goes to what it carries.
static StringRef getCounterName(scf::ForOp op) {
  Location loc = op.getInductionVar().getLoc();
  size_t depth = 0;
  for (auto outer = op; (outer = outer->getParentOfType<scf::ForOp>());)
    ++depth;
  StringRef letter = StringRef("ijk").substr(depth % 3, 1);
  return loc == op.getLoc() && op.getNumResults() != 0 ? letter
                                                       : getName(loc, letter);
}

std::string KernelPrinter::printLoopHeader(scf::ForOp op) {
  Value counter = op.getInductionVar();
  unsigned width = getBitWidth(counter.getType());
  Expression lower = get(op.getLowerBound());
  Expression upper = get(op.getUpperBound());
  Expression step = get(op.getStep());

  // The counter's type must also hold the value that ends the loop.
  Range held = Range::full(width);
  int64_t last = 0;
  if (!op.getUnsignedCmp() &&
      !llvm::AddOverflow(upper.range.max, step.range.max, last))
    held = {std::min(lower.range.min, last), std::max(lower.range.max, last)};
  std::string declaration = declare(counter, held, getCounterName(op));
  Expression variable = get(counter);
  expressions[counter].range = getRange(counter);

  std::string next = step.text == "1" ? "++" + variable.text
                                      : variable.text + " += " + step.text;
  if (op.getUnsignedCmp())
    next = variable.text + " += " + printCast("u64", step).text;
  return "for (" + declaration + " = " + lower.text + "; " +
         printComparison(variable, "<", upper, width, op.getUnsignedCmp())
             .text +
         "; " + next + ") {";
}

LogicalResult KernelPrinter::print(scf::ForOp op) {
  defineCarried(op, op.getRegionIterArgs(), op.getInitArgs());
  share(op.getResults(), op.getRegionIterArgs());
  if (auto times = op->getAttrOfType<IntegerAttr>(kUnrollAttr))
    source.line("#pragma unroll " + Twine(times.getInt()));
  else if (op->hasAttr(kUnrollAttr))
    source.line("#pragma unroll");

  source.enterScope();
  source.outerLine(printLoopHeader(op));
  if (failed(printBody(*op.getBody())))
    return failure();
  assign(op.getRegionIterArgs(), op.getYieldedValues());
  source.leaveScope();
  source.line("}");
  return success();
}

LogicalResult KernelPrinter::print(scf::IfOp op) {
  declareResults(op);
  source.line("if (" + get(op.getCondition()).text + ") {");
  for (Region &region : op->getRegions()) {
    if (region.empty())
      continue;
    if (&region == &op.getElseRegion())
      source.line("} else {");
    source.enterScope();
    if (failed(printBody(region.front())))
      return failure();
    assign(op.getResults(), region.front().getTerminator()->getOperands());
    source.leaveScope();
  }
  source.line("}");
  return success();
}

LogicalResult KernelPrinter::print(scf::WhileOp op) {
  defineCarried(op, op.getBeforeArguments(), op.getInits());
  declareResults(op);
  share(op.getAfterArguments(), op.getResults());
  source.line("while (true) {");
  source.enterScope();
  if (failed(printBody(*op.getBeforeBody())))
    return failure();
  scf::ConditionOp condition = op.getConditionOp();
  assign(op.getResults(), condition.getArgs());
  source.line("if (" + printPrefix("!", get(condition.getCondition())).text +
              ") break;");
  if (failed(printBody(*op.getAfterBody())))
    return failure();
  assign(op.getBeforeArguments(), op.getYieldOp().getOperands());
  source.leaveScope();
  source.line("}");
  return success();
}

LogicalResult KernelPrinter::print(AssertOp op) {
  AssertionText text = AssertionText::get(op);
  source.line("if (" + printPrefix("!", get(op.getCondition())).text + ")");
  source.line("  fail_assertion(" + toStringLiteral(text.message) + ", " +
              toStringLiteral(text.file) + ", " + Twine(text.line) +
              ", __func__);");
  return success();
}

//===----------------------------------------------------------------------===//
// Kernels
//===----------------------------------------------------------------------===//

LogicalResult KernelPrinter::printValue(Operation *op) {
  auto operands = llvm::map_to_vector(op->getOperands(),
                                      [&](Value value) { return get(value); });
  if (std::optional<InlinePTX> ptx = InlinePTX::get(op, arch)) {
    Expression call = printAssembly(*ptx, op, operands, source);
    if (op->use_empty())
      source.line(call.text + ";");
    else
      define(op->getResult(0), call);
    return success();
  }
  std::optional<Expression> result = printPureOp(op, operands, pinsSums);
  if (!result)
    return op->emitOpError("is not in the thread IR");
  if (!op->use_empty())
    bind(op->getResult(0), std::move(*result));
  return success();
}

static LogicalResult checkType(Value value) {
  Type type = value.getType();
  if (auto buffer = dyn_cast<MemRefType>(type); buffer && buffer.getRank() == 1)
    type = buffer.getElementType();
  if (!isa<TensorMapType>(type) && getTypeName(type).empty())
    return emitError(value.getLoc())
           << value.getType() << " is not a type of the thread IR";
  return success();
}

LogicalResult KernelPrinter::printOp(Operation *op) {
  for (Value result : op->getResults())
    if (failed(checkType(result)))
      return failure();
  return TypeSwitch<Operation *, LogicalResult>(op)
      .Case<AllocOp, TableOp, gpu::ShuffleOp, gpu::SubgroupReduceOp, scf::ForOp,
            scf::IfOp, scf::WhileOp, AssertOp>(
          [&](auto op) { return print(op); })
      .Case([&](memref::ExtractAlignedPointerAsIndexOp address) {
        define(address, printCall("reinterpret_cast<long long>",
                                  {get(address.getSource())}));
        return success();
      })
      .Case<memref::LoadOp, vector::LoadOp>([&](auto load) {
        bind(load, printAccess(op->getOperand(0), load.getIndices().front(),
                               load.getType()));
        return success();
      })
      .Case<memref::StoreOp, vector::StoreOp>([&](auto store) {
        Value value = op->getOperand(0);
        Expression target = printAccess(
            op->getOperand(1), store.getIndices().front(), value.getType());
        if (getScope(op->getOperand(1)) == Scope::Global &&
            getTypeName(value.getType()).starts_with("uint"))
          source.line(printCall("store_vector", {target, get(value)}).text +
                      ";");
        else
          source.line(target.text + " = " + get(value).text + ";");
        return success();
      })
      .Case([&](gpu::PrintfOp op) {
        SmallVector<Expression> operands = {{toStringLiteral(op.getFormat())}};
        for (Value value : op.getArgs())
          operands.push_back(
              printCast(getTypeName(value.getType()), get(value)));
        source.line(printCall("printf", operands).text + ";");
        return success();
      })
      .Case([&](gpu::ThreadIdOp op) {
        return printCoordinate(op, "thread", op.getDimension());
      })
      .Case([&](gpu::BlockIdOp op) {
        return printCoordinate(op, "block", op.getDimension());
      })
      .Case([&](gpu::ClusterBlockIdOp op) {
        source.line(declare(op, getRange(op), getName(op.getLoc(), "rank")) +
                    " = cluster_rank();");
        return success();
      })
      .Case([&](gpu::BarrierOp) {
        source.line("__syncthreads();");
        return success();
      })
      .Default([&](Operation *op) { return printValue(op); });
}

LogicalResult KernelPrinter::printBody(Block &block) {
  for (Operation &op : block.without_terminator())
    if (failed(printOp(&op)))
      return failure();
  return success();
}

std::string KernelPrinter::declareParameter(gpu::GPUFuncOp kernel,
                                            BlockArgument parameter) {
  ArgumentInfo info = ArgumentInfo::get(parameter);
  auto buffer = dyn_cast<MemRefType>(parameter.getType());
  if (!buffer && !isa<TensorMapType>(parameter.getType()))
    return declare(parameter, getRange(parameter), info.name);
  std::string name = source.takeName(info.name);
  expressions[parameter] = {name};
  if (!buffer)
    return "const __grid_constant__ TensorMap " + name;
  return ((info.readOnly ? "const " : "") +
          getTypeName(buffer.getElementType()) +
          (isRestricted(kernel, parameter.getArgNumber()) ? " *__restrict__ "
                                                          : " *") +
          name)
      .str();
}

LogicalResult KernelPrinter::print(gpu::GPUFuncOp kernel) {
  if (!kernel.getBody().hasOneBlock())
    return kernel.emitOpError("expects a body of one block");
  kernel.walk([&](Operation *op) { pinsSums |= endsInHiddenMultiply(op); });

  std::string head = "extern \"C\" __global__ void";
  if (std::optional<ArrayRef<int32_t>> block = kernel.getKnownBlockSize()) {
    head += " __launch_bounds__(" + std::to_string(block->front());
    if (auto blocks = kernel->getAttrOfType<IntegerAttr>(kResidentBlocksAttr))
      head += ", " + std::to_string(blocks.getInt());
    head += ")";
  }
  source.line(head);

  source.enterScope();
  SmallVector<std::string> parameters;
  for (BlockArgument parameter : kernel.getArguments()) {
    if (failed(checkType(parameter)))
      return failure();
    parameters.push_back(declareParameter(kernel, parameter));
  }
  source.signature(kernel.getName(), parameters);
  if (kernel->hasAttr(kStartsEarlyAttr))
    for (StringRef action : {"wait", "launch_dependents"})
      source.line("asm volatile(\"griddepcontrol." + action +
                  ";\" ::: \"memory\");");
  if (failed(printBody(kernel.front())))
    return failure();
  source.leaveScope();
  source.line("}");
  return success();
}

LogicalResult printKernel(gpu::GPUFuncOp kernel, const ValueFacts &facts,
                          const Architecture &arch, Source &source) {
  return KernelPrinter(facts, arch, source).print(kernel);
}

} // namespace mlir::tile::cuda
