//===- LauncherPrinter.cpp - A launch plan in CUDA C ----------------------===//

#include "Integers.h"
#include "Printers.h"
#include "Source.h"
#include "Values.h"
#include "tile/Dialect/Limits.h"
#include "tile/Target/LaunchPlan.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

namespace mlir::tile::cuda {

using Kind = PlanExpression::Kind;

namespace {

class LauncherPrinter {
public:
  LauncherPrinter(const LaunchPlan &plan, Source &source)
      : plan(plan), source(source) {}

  // A printer prints one of these.
  void printWorkspaceSize();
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

  void declareArguments(bool withPointers);
  void declareArgument(const PlanArgument &argument);
  Expression declareExtent(const PlanArgument &argument, unsigned dim);
  Expression declareInteger(const Twine &wanted, Range range);
  void checkArgument(const PlanArgument &declared, const Argument &argument);
  void checkOverlaps();
  void checkGrid(const PlanLaunch &launch);
  void printLaunch(const PlanLaunch &launch);
  void printClusterLaunch(const PlanLaunch &launch, StringRef grid,
                          ArrayRef<std::string> operands);
  void check(const Twine &call);
  std::string printWorkspace(const PlanWorkspace &buffer);
  std::string printKernelArgument(KernelArgument argument);
  void refuseIf(const Twine &condition, StringRef reason = {});

  Expression get(ExpressionId id);
  Expression compute(const PlanExpression &expression);

  const LaunchPlan &plan;
  Source &source;
  SmallVector<std::string> parameters;
  /// Dynamic extents and strides, which follow the arguments.
  SmallVector<std::string> sizeParameters;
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
  sizeParameters.push_back("i64 " + name);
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

void LauncherPrinter::declareArguments(bool withPointers) {
  for (const PlanArgument &declared : plan.arguments) {
    declareArgument(declared);
    if (withPointers || !declared.isBuffer)
      parameters.push_back(
          ((declared.readOnly ? "const " : "") + getTypeName(declared.type) +
           (declared.isBuffer ? " *" : " ") + arguments.back().name)
              .str());
  }
  llvm::append_range(parameters, sizeParameters);
}

//===----------------------------------------------------------------------===//
// Expressions
//===----------------------------------------------------------------------===//

/// A float is held as the integer that has its bits.
Expression LauncherPrinter::compute(const PlanExpression &expression) {
  unsigned width = expression.width;
  if (expression.kind == Kind::Constant)
    return printInteger(expression.value, width);
  if (!expression.operands.empty())
    return printIntegerOp(
        expression.kind,
        llvm::map_to_vector(expression.operands,
                            [&](ExpressionId id) { return get(id); }),
        plan.expressions[expression.operands.back()].width, width);

  const Argument &argument = arguments[expression.argument];
  if (expression.kind == Kind::Extent)
    return argument.extents[expression.dim];
  if (expression.kind == Kind::Stride)
    return argument.strides[expression.dim];
  Expression scalar(argument.name);
  if (expression.isFloat)
    scalar = printCall("same_bits<" + getSignedName(width) + ">", scalar);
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
    source.line(getSignedName(expression.width) + " " + name + " = " +
                value.text + ";");
    value = Expression(name).with(getVariableType(expression.width, Range()),
                                  value.range);
  }
  return values[id] = value;
}

//===----------------------------------------------------------------------===//
// Checks and launches
//===----------------------------------------------------------------------===//

void LauncherPrinter::refuseIf(const Twine &condition, StringRef reason) {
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

std::string LauncherPrinter::printKernelArgument(KernelArgument argument) {
  if (argument.kind == KernelArgument::Kind::Workspace)
    return printWorkspace(plan.workspaces[argument.index]);
  if (argument.kind == KernelArgument::Kind::Scalar) {
    const PlanExpression &expression = plan.expressions[argument.index];
    if (expression.kind == Kind::Scalar)
      return arguments[expression.argument].name;
    Expression value = get(argument.index);
    if (!expression.isFloat)
      return value.text;
    return printCall(expression.width == 32 ? "same_bits<float>"
                                            : "same_bits<double>",
                     printCast(getSignedName(expression.width), value))
        .text;
  }
  // A kernel sees signless storage, and booleans as bytes.
  const PlanArgument &declared = plan.arguments[argument.index];
  Expression pointer(arguments[argument.index].name);
  if (declared.type.kind == ElementType::Kind::Unsigned ||
      declared.type.kind == ElementType::Kind::Bool)
    pointer = printCast(getSignedName(declared.type.bytes * 8) + " *", pointer);
  return pointer.text;
}

void LauncherPrinter::printClusterLaunch(const PlanLaunch &launch,
                                         StringRef grid,
                                         ArrayRef<std::string> operands) {
  if (launch.clusterSize > kPortableClusterSize)
    check("cudaFuncSetAttribute(" + launch.kernel +
          ", cudaFuncAttributeNonPortableClusterSizeAllowed, 1)");
  std::string cluster = source.takeName("cluster");
  std::string config = source.takeName("config");
  source.line("cudaLaunchAttribute " + cluster + " = {};");
  source.line(cluster + ".id = cudaLaunchAttributeClusterDimension;");
  source.line(cluster + ".val.clusterDim = {" + Twine(launch.clusterSize) +
              ", 1, 1};");
  source.line("cudaLaunchConfig_t " + config + " = {" + grid + ", dim3(" +
              Twine(launch.threads) + "), " + Twine(launch.sharedBytes) + ", " +
              stream + ", &" + cluster + ", 1};");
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
  if (launch.clusterSize > 1) {
    printClusterLaunch(launch, blocks, operands);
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

void LauncherPrinter::printWorkspaceSize() {
  std::string name = source.takeName(plan.name + "_workspace_bytes");
  source.enterScope();
  declareArguments(/*withPointers=*/false);
  source.signature("extern \"C\" i64 " + name, parameters);
  Expression undefined = get(plan.workspaceBytes[0]);
  Expression zeroed = get(plan.workspaceBytes[1]);
  source.line("return " +
              printIntegerOp(Kind::Add, {zeroed, undefined}, 64, 64).text +
              ";");
  source.leaveScope();
  source.line("}");
}

void LauncherPrinter::printLauncher() {
  std::string name = source.takeName(plan.name + "_launch");
  source.enterScope();
  declareArguments(/*withPointers=*/true);
  if (!plan.workspaces.empty()) {
    workspace = source.takeName("workspace");
    parameters.push_back("void *" + workspace);
  }
  stream = source.takeName("stream");
  parameters.push_back("cudaStream_t " + stream);
  source.signature("extern \"C\" cudaError_t " + name, parameters);

  for (const std::string &extent : extents)
    refuseIf(extent + " < 0");
  for (auto [declared, argument] : llvm::zip_equal(plan.arguments, arguments))
    checkArgument(declared, argument);
  if (!plan.workspaces.empty())
    refuseIf("(u64)" + workspace + " % " + Twine(PlanWorkspace::kAlignment) +
             " != 0");
  checkOverlaps();
  for (const PlanGuard &guard : plan.guards)
    refuseIf(printPrefix("!", get(guard.condition)).text, guard.message);
  for (const PlanLaunch &launch : plan.launches)
    checkGrid(launch);
  for (const PlanLaunch &launch : plan.launches)
    printLaunch(launch);
  source.line("return cudaSuccess;");
  source.leaveScope();
  source.line("}");
}

void printLauncher(const LaunchPlan &plan, Source &source) {
  if (!plan.workspaces.empty())
    LauncherPrinter(plan, source).printWorkspaceSize();
  LauncherPrinter(plan, source).printLauncher();
}

} // namespace mlir::tile::cuda
