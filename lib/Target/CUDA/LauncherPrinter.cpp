//===- LauncherPrinter.cpp - A launch plan in CUDA C ----------------------===//

#include "Floats.h"
#include "Helpers.h"
#include "Integers.h"
#include "Printers.h"
#include "Source.h"
#include "Values.h"
#include "tile/Dialect/Limits.h"
#include "tile/Target/LaunchPlan.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

namespace mlir::tile::cuda {

using Kind = PlanExpression::Kind;

namespace {

class LauncherPrinter {
public:
  LauncherPrinter(const LaunchPlan &plan, Source &source, bool isHeader)
      : plan(plan), source(source), isHeader(isHeader) {}

  // A printer prints one of these.
  void printWorkspaceSize();
  void printResultExtents();
  void printLauncher();

private:
  /// What the launcher calls one of the function's arguments.
  struct Argument {
    std::string name;
    SmallVector<Expression> extents;
    SmallVector<Expression> strides;
    /// Of a contiguous buffer.
    Expression elements;
  };

  void addParameter(StringRef type, const std::string &name);
  void printFunction(StringRef result, StringRef name,
                     function_ref<std::string()> body);
  void declareArguments(bool withPointers, bool withResults = true);
  void declareArgument(const PlanArgument &argument);
  Expression declareExtent(const PlanArgument &argument, unsigned dim);
  Expression declareInteger(const Twine &wanted, Range range);
  void checkArgument(const PlanArgument &declared, const Argument &argument);
  void checkOverlaps();
  void check(const PlanStep &step);
  void measure(const PlanStep &step);
  void declareLargest();
  void printSteps(unsigned at, unsigned end, ArrayRef<PlanStep::Kind> kinds,
                  function_ref<void(const PlanStep &)> print);
  void checkGrid(const PlanLaunch &launch);
  void printLaunch(const PlanLaunch &launch);
  void printLaunchWithAttribute(const PlanLaunch &launch, StringRef grid,
                                ArrayRef<std::string> operands);
  void check(const Twine &call);
  std::string printWorkspace(const PlanWorkspace &buffer);
  std::string printTensorMap(const PlanTensorMap &map);
  std::string printKernelArgument(KernelArgument argument);
  void refuseIf(const Twine &condition, StringRef reason = {});

  Expression get(ExpressionId id);
  Expression compute(const PlanExpression &expression);

  const LaunchPlan &plan;
  Source &source;
  bool isHeader;
  SmallVector<std::string> parameters, parameterNames;
  /// Dynamic extents and strides, which follow the arguments.
  SmallVector<std::string> sizes;
  /// The conditions that have been refused, in the scopes that are open.
  SmallVector<std::string> refused;
  SmallVector<Argument, 0> arguments;
  llvm::StringMap<Expression> namedExtents;
  /// The parameters that are extents.
  SmallVector<std::string> extents;
  DenseMap<ExpressionId, Expression> values;
  std::string workspace;
  std::string stream;
};

} // namespace

static Expression multiply(const Expression &lhs, const Expression &rhs) {
  if (lhs.text == "1" || rhs.text == "1")
    return lhs.text == "1" ? rhs : lhs;
  return printIntegerOp(Kind::Mul, {lhs, rhs}, 64, 64);
}

//===----------------------------------------------------------------------===//
// Parameters
//===----------------------------------------------------------------------===//

Expression LauncherPrinter::declareInteger(const Twine &wanted, Range range) {
  std::string name = source.takeName(wanted.str());
  sizes.push_back(name);
  return Expression(name).with(IntegerType::I64, range);
}

Expression LauncherPrinter::declareExtent(const PlanArgument &argument,
                                          unsigned dim) {
  const PlanArgument::Dimension &dimension = argument.dims[dim];
  if (dimension.extent != PlanArgument::kDynamic)
    return printInteger(dimension.extent, 64);
  if (namedExtents.contains(dimension.name))
    return namedExtents[dimension.name];

  bool isNamed = !dimension.name.empty();
  Expression extent = declareInteger(
      isNamed ? dimension.name : argument.name + "_dim" + std::to_string(dim),
      {0, INT64_MAX});
  if (isNamed)
    namedExtents[dimension.name] = extent;
  extents.push_back(extent.text);
  return extent;
}

void LauncherPrinter::declareArgument(const PlanArgument &declared) {
  Argument &argument = arguments.emplace_back();
  argument.name = source.takeName(declared.name);
  for (unsigned dim = 0; dim < declared.dims.size(); ++dim)
    argument.extents.push_back(declareExtent(declared, dim));

  argument.elements = printInteger(1, 64);
  argument.strides.resize(declared.dims.size());
  for (size_t dim = declared.dims.size(); dim-- > 0;) {
    argument.strides[dim] = argument.elements;
    argument.elements = multiply(argument.extents[dim], argument.elements);
  }
  for (auto [dim, dimension] : llvm::enumerate(declared.dims)) {
    if (dimension.stride != PlanArgument::kDynamic)
      argument.strides[dim] = printInteger(dimension.stride, 64);
    else if (!declared.isContiguous)
      argument.strides[dim] =
          declareInteger(declared.name + "_stride" + Twine(dim), {});
  }
}

/// A header defines no names of its own.
static StringRef getHeaderType(StringRef type) {
  return llvm::StringSwitch<StringRef>(type)
      .Case("i8", "signed char")
      .Case("u8", "unsigned char")
      .Case("i16", "short")
      .Case("u16", "unsigned short")
      .Case("i64", "long long")
      .Case("u64", "unsigned long long")
      .Default(type);
}

void LauncherPrinter::addParameter(StringRef type, const std::string &name) {
  parameters.push_back((type + (type.ends_with("*") ? "" : " ") + name).str());
  parameterNames.push_back(name);
}

void LauncherPrinter::declareArguments(bool withPointers, bool withResults) {
  auto spell = [&](StringRef type) {
    return isHeader ? getHeaderType(type) : type;
  };
  for (const PlanArgument &declared : plan.arguments) {
    if (declared.isResult && !withResults)
      break;
    declareArgument(declared);
    StringRef type = spell(getTypeName(declared.type));
    if (isHeader && declared.type.kind == ElementType::Kind::Float &&
        declared.type.bytes < 4)
      type = "void";
    if (withPointers || !declared.isBuffer)
      addParameter(((declared.readOnly ? "const " : "") + type +
                    (declared.isBuffer ? " *" : ""))
                       .str(),
                   arguments.back().name);
  }
  for (const std::string &size : sizes)
    addParameter(spell("i64"), size);
}

/// `body` gives what it returns.
void LauncherPrinter::printFunction(StringRef result, StringRef name,
                                    function_ref<std::string()> body) {
  if (isHeader) {
    if (parameters.empty())
      parameters.push_back("void");
    source.signature(getHeaderType(result) + " " + name, parameters, ";");
    return source.leaveScope();
  }
  source.signature("extern \"C\" " + result + " " + name, parameters);
  size_t start = source.getLines().size();
  std::string returned = body();
  llvm::StringSet<> words;
  collectWords(source.getLines().substr(start).str() + returned, words);
  for (const std::string &parameter : parameterNames)
    if (!words.contains(parameter))
      source.line("(void)" + parameter + ";");
  if (!returned.empty())
    source.line("return " + returned + ";");
  source.leaveScope();
  source.line("}");
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

Expression LauncherPrinter::compute(const PlanExpression &expression) {
  unsigned width = expression.width;
  if (expression.kind == Kind::Constant)
    return expression.isFloat ? printFloatOp(expression, {}, width)
                              : printInteger(expression.value, width);
  if (!expression.operands.empty()) {
    auto operands = llvm::map_to_vector(
        expression.operands, [&](ExpressionId id) { return get(id); });
    const PlanExpression &last = plan.expressions[expression.operands.back()];
    return expression.isFloat || last.isFloat
               ? printFloatOp(expression, operands, last.width)
               : printIntegerOp(expression.kind, operands, last.width, width);
  }

  const Argument &argument = arguments[expression.argument];
  if (expression.kind == Kind::Extent)
    return argument.extents[expression.dim];
  if (expression.kind == Kind::Stride)
    return argument.strides[expression.dim];
  Expression scalar(argument.name);
  Range any = Range::full(width);
  return scalar.with(getVariableType(width, any), any);
}

Expression LauncherPrinter::get(ExpressionId id) {
  if (values.contains(id))
    return values[id];
  const PlanExpression &expression = plan.expressions[id];
  Expression value = compute(expression);
  if (!expression.operands.empty()) {
    std::string name = source.takeTemporary();
    source.line((expression.isFloat ? getFloatName(expression.width)
                                    : getSignedName(expression.width)) +
                " " + name + " = " + value.text + ";");
    value = Expression(name).with(getVariableType(expression.width, Range()),
                                  value.range);
  }
  return values[id] = value;
}

//===----------------------------------------------------------------------===//
// Checks and launches
//===----------------------------------------------------------------------===//

void LauncherPrinter::refuseIf(const Twine &condition, StringRef reason) {
  if (llvm::is_contained(refused, condition.str()))
    return;
  refused.push_back(condition.str());
  source.line("if (" + condition + ") return cudaErrorInvalidValue;" +
              (reason.empty() ? "" : " " + toComment(reason)));
}

void LauncherPrinter::checkArgument(const PlanArgument &declared,
                                    const Argument &argument) {
  auto checkMultiple = [&](const Expression &value, int64_t multiple) {
    if (multiple > 1 && value.range.min != value.range.max)
      refuseIf(printInfix(value, "%", {Twine(multiple)}).text + " != 0");
  };
  checkMultiple(printCast("u64", {argument.name}), declared.alignment);
  for (auto [dim, dimension] : llvm::enumerate(declared.dims)) {
    checkMultiple(argument.extents[dim], dimension.extentMultiple);
    checkMultiple(argument.strides[dim], dimension.strideMultiple);
  }
}

/// Strided buffers can interleave without touching, so they are not checked.
void LauncherPrinter::checkOverlaps() {
  for (auto [index, second] : llvm::enumerate(plan.arguments)) {
    for (size_t earlier = 0; earlier < index; ++earlier) {
      const PlanArgument &first = plan.arguments[earlier];
      if (!first.isContiguous || !second.isContiguous ||
          (first.readOnly && second.readOnly) ||
          (first.mayAlias && second.mayAlias))
        continue;
      const Argument &a = arguments[earlier];
      const Argument &b = arguments[index];
      refuseIf(
          printCall("overlap", {{a.name}, a.elements, {b.name}, b.elements})
              .text);
    }
  }
}

void LauncherPrinter::checkGrid(const PlanLaunch &launch) {
  for (auto [id, limit] : llvm::zip_equal(launch.grid, kMaxGrid)) {
    Expression blocks = asSigned(get(id), 64);
    if (blocks.range.max > limit)
      refuseIf(printInfix(blocks, ">", {Twine(limit)}).text, "too many blocks");
  }
  if (launch.clusterSize > 1)
    refuseIf(printInfix(asSigned(get(launch.grid[0]), 64), "%",
                        {Twine(launch.clusterSize)})
                     .text +
                 " != 0",
             "not whole clusters");
}

void LauncherPrinter::check(const Twine &call) {
  source.line("if (cudaError_t error = " + call + ") return error;");
}

/// The zeroed workspaces come first.
std::string LauncherPrinter::printWorkspace(const PlanWorkspace &buffer) {
  Expression address = printCast("char *", {workspace});
  auto advance = [&](ExpressionId bytes) {
    if (get(bytes).text != "0")
      address = printInfix(address, "+", get(bytes));
  };
  if (!buffer.isZeroed)
    advance(plan.workspaceBytes[1]);
  advance(buffer.offset);
  return printCast(getTypeName(buffer.type) + " *", address).text;
}

std::string LauncherPrinter::printTensorMap(const PlanTensorMap &map) {
  SmallVector<std::string> extents, strides = {"0"}, box;
  for (ExpressionId id : llvm::reverse(map.extents))
    extents.push_back(printCast("u64", get(id)).text);
  for (ExpressionId id : llvm::reverse(map.strides))
    strides.push_back(printCast("u64", get(id)).text + " * " +
                      std::to_string(map.elementBytes));
  for (int64_t length : llvm::reverse(map.box))
    box.push_back(std::to_string(length));
  std::string first = printKernelArgument(map.array);
  if (Expression offset = get(map.offset); offset.text != "0")
    first = printInfix({first}, "+", offset).text;
  std::string name = source.takeName("map");
  source.line("TensorMap " + name + ";");
  check(llvm::formatv("encode_map<{0}>({1}, {2}, {{{3}}, {{{4}}, {{{5}}, {6})",
                      box.size(), name, first, llvm::join(extents, ", "),
                      llvm::join(strides, ", "), llvm::join(box, ", "),
                      map.swizzle));
  return name;
}

std::string LauncherPrinter::printKernelArgument(KernelArgument argument) {
  if (argument.kind == KernelArgument::Kind::TensorMap)
    return printTensorMap(plan.tensorMaps[argument.index]);
  if (argument.kind == KernelArgument::Kind::Workspace)
    return printWorkspace(plan.workspaces[argument.index]);
  if (argument.kind == KernelArgument::Kind::Scalar)
    return get(argument.index).text;
  // A kernel sees signless storage, and booleans as bytes.
  const PlanArgument &declared = plan.arguments[argument.index];
  Expression pointer(arguments[argument.index].name);
  if (declared.type.kind == ElementType::Kind::Unsigned ||
      declared.type.kind == ElementType::Kind::Bool)
    pointer = printCast(getSignedName(declared.type.bytes * 8) + " *", pointer);
  return pointer.text;
}

void LauncherPrinter::printLaunchWithAttribute(const PlanLaunch &launch,
                                               StringRef grid,
                                               ArrayRef<std::string> operands) {
  if (launch.clusterSize > kPortableClusterSize)
    check("cudaFuncSetAttribute(" + launch.kernel +
          ", cudaFuncAttributeNonPortableClusterSizeAllowed, 1)");
  std::string attribute =
      source.takeName(launch.isCooperative ? "cooperative" : "cluster");
  std::string config = source.takeName("config");
  source.line("cudaLaunchAttribute " + attribute + " = {};");
  if (launch.isCooperative) {
    source.line(attribute + ".id = cudaLaunchAttributeCooperative;");
    source.line(attribute + ".val.cooperative = 1;");
  } else {
    source.line(attribute + ".id = cudaLaunchAttributeClusterDimension;");
    source.line(attribute + ".val.clusterDim = {" + Twine(launch.clusterSize) +
                ", 1, 1};");
  }
  source.line("cudaLaunchConfig_t " + config + " = {" + grid + ", dim3(" +
              Twine(launch.threads) + "), " + Twine(launch.sharedBytes) + ", " +
              stream + ", &" + attribute + ", 1};");
  SmallVector<std::string> all = {"&" + config, launch.kernel};
  llvm::append_range(all, operands);
  check("cudaLaunchKernelEx(" + llvm::join(all, ", ") + ")");
}

void LauncherPrinter::printLaunch(const PlanLaunch &launch) {
  auto operands = llvm::map_to_vector(launch.arguments, [&](auto argument) {
    return printKernelArgument(argument);
  });
  SmallVector<Expression> grid;
  SmallVector<std::string> hasBlocks;
  for (ExpressionId id : launch.grid) {
    grid.push_back(asSigned(get(id), 64));
    if (grid.back().range.min <= 0)
      hasBlocks.push_back(printInfix(grid.back(), ">", {"0"}).text);
  }
  while (grid.size() > 1 && grid.back().text == "1")
    grid.pop_back();

  if (!hasBlocks.empty()) {
    source.line("if (" + llvm::join(hasBlocks, " && ") + ") {");
    source.enterScope();
  }
  if (launch.sharedBytes > PlanLaunch::kDefaultSharedBytes)
    check("cudaFuncSetAttribute(" + launch.kernel +
          ", cudaFuncAttributeMaxDynamicSharedMemorySize, " +
          Twine(launch.sharedBytes) + ")");
  std::string blocks = printCall("dim3", grid).text;
  if (launch.clusterSize > 1 || launch.isCooperative) {
    printLaunchWithAttribute(launch, blocks, operands);
  } else {
    source.line(launch.kernel + "<<<" + blocks + ", " + Twine(launch.threads) +
                ", " + Twine(launch.sharedBytes) + ", " + stream + ">>>(" +
                llvm::join(operands, ", ") + ");");
    check("cudaGetLastError()");
  }
  if (!hasBlocks.empty()) {
    source.leaveScope();
    source.line("}");
  }
}

/// Prints the steps of some kinds, within the loops that hold any.
void LauncherPrinter::printSteps(unsigned at, unsigned end,
                                 ArrayRef<PlanStep::Kind> kinds,
                                 function_ref<void(const PlanStep &)> print) {
  auto isWanted = [&](const PlanStep &step) {
    return llvm::is_contained(kinds, step.kind);
  };
  while (at < end) {
    const PlanStep &step = plan.steps[at++];
    if (isWanted(step))
      print(step);
    if (step.kind != PlanStep::Kind::Loop)
      continue;
    unsigned first = std::exchange(at, step.end);
    if (llvm::none_of(ArrayRef(plan.steps).slice(first, at - first), isWanted))
      continue;
    auto bounds = llvm::map_to_vector(
        plan.expressions[step.index].operands, [&](ExpressionId id) {
          return asSigned(get(id), 64).within(Precedence::Sum);
        });
    llvm::SaveAndRestore outerValues(values);
    llvm::SaveAndRestore outerRefused(refused);
    size_t before = source.getLines().size();
    source.enterScope();
    std::string counter = source.takeName("i");
    values[step.index] = Expression(counter).with(IntegerType::I64, {});
    source.outerLine(
        llvm::formatv("for (i64 {0} = {1}; {0} < {2}; {0} += {3}) {{", counter,
                      bounds[0], bounds[1], bounds[2]));
    size_t opened = source.getLines().size();
    printSteps(first, at, kinds, print);
    source.leaveScope();
    if (source.getLines().size() == opened)
      source.truncate(before);
    else
      source.line("}");
  }
}

void LauncherPrinter::declareLargest() {
  for (const PlanStep &step : plan.steps) {
    if (step.kind != PlanStep::Kind::Measure)
      continue;
    std::string name = source.takeName("largest");
    source.line("i64 " + name + " = 0;");
    values[step.index] = Expression(name).with(IntegerType::I64, {});
  }
}

void LauncherPrinter::measure(const PlanStep &step) {
  Expression count = get(plan.expressions[step.index].operands.front());
  Expression largest = get(step.index);
  source.line("if (" + printComparison(count, ">", largest, 64, true).text +
              ") " + largest.text + " = " + count.text + ";");
}

void LauncherPrinter::check(const PlanStep &step) {
  if (step.kind == PlanStep::Kind::Measure)
    return measure(step);
  if (step.kind == PlanStep::Kind::Launch)
    return checkGrid(plan.launches[step.index]);
  const PlanGuard &guard = plan.guards[step.index];
  refuseIf(printPrefix("!", get(guard.condition)).text, guard.message);
}

void LauncherPrinter::printWorkspaceSize() {
  std::string name = source.takeName(plan.name + "_workspace_bytes");
  source.enterScope();
  declareArguments(/*withPointers=*/false);
  printFunction("i64", name, [&]() -> std::string {
    declareLargest();
    printSteps(0, plan.steps.size(), PlanStep::Kind::Measure,
               [&](const PlanStep &step) { measure(step); });
    Expression undefined = get(plan.workspaceBytes[0]);
    Expression zeroed = get(plan.workspaceBytes[1]);
    if (zeroed.text == "0")
      return undefined.text;
    return printIntegerOp(Kind::Add, {zeroed, undefined}, 64, 64).text;
  });
}

void LauncherPrinter::printResultExtents() {
  std::string name = source.takeName(plan.name + "_result_extents");
  source.enterScope();
  declareArguments(/*withPointers=*/false, /*withResults=*/false);
  SmallVector<std::string> outputs;
  for (const PlanExtent &extent : plan.resultExtents) {
    outputs.push_back(source.takeName(plan.arguments[extent.argument].name +
                                      "_dim" + std::to_string(extent.dim)));
    addParameter(isHeader ? "long long *" : "i64 *", outputs.back());
  }
  printFunction("void", name, [&] {
    for (auto [output, extent] : llvm::zip_equal(outputs, plan.resultExtents))
      source.line("*" + output + " = " + get(extent.value).text + ";");
    return std::string();
  });
}

void LauncherPrinter::printLauncher() {
  std::string name = source.takeName(plan.name + "_launch");
  source.enterScope();
  declareArguments(/*withPointers=*/true);
  if (!plan.workspaces.empty())
    addParameter("void *", workspace = source.takeName("workspace"));
  addParameter("cudaStream_t", stream = source.takeName("stream"));
  printFunction("cudaError_t", name, [&] {
    for (const std::string &extent : extents)
      refuseIf(extent + " < 0");
    for (auto [declared, argument] : llvm::zip_equal(plan.arguments, arguments))
      checkArgument(declared, argument);
    if (!plan.workspaces.empty())
      refuseIf("(u64)" + workspace + " % " + Twine(PlanWorkspace::kAlignment) +
               " != 0");
    checkOverlaps();
    declareLargest();
    using enum PlanStep::Kind;
    printSteps(0, plan.steps.size(), {Guard, Launch, Measure},
               [&](const PlanStep &step) { check(step); });
    printSteps(0, plan.steps.size(), Launch, [&](const PlanStep &step) {
      printLaunch(plan.launches[step.index]);
    });
    return "cudaSuccess";
  });
}

void printLauncher(const LaunchPlan &plan, Source &source, bool isHeader) {
  if (!plan.resultExtents.empty())
    LauncherPrinter(plan, source, isHeader).printResultExtents();
  if (!plan.workspaces.empty())
    LauncherPrinter(plan, source, isHeader).printWorkspaceSize();
  LauncherPrinter(plan, source, isHeader).printLauncher();
}

} // namespace mlir::tile::cuda
