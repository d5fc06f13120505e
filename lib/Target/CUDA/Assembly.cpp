//===- Assembly.cpp - Inline PTX in CUDA C --------------------------------===//

#include "Assembly.h"

#include "Integers.h"
#include "Values.h"
#include "tile/Dialect/Buffers.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::cuda {

using llvm::formatv;
using Role = InlinePTX::Role;

static StringRef getParameterType(Role role, Type type) {
  if (role == Role::Data)
    return getTypeName(type);
  if (role == Role::Map)
    return "const TensorMap &";
  return role == Role::Word ? "int" : "const void *";
}

/// Binds the registers of the parameter `name`: `"r"(value.x), "r"(value.y)`.
static std::string bindRegisters(StringRef name, Role role, Type type,
                                 StringRef modifier = "") {
  std::string constraints = InlinePTX::getConstraints(role, type);
  SmallVector<std::string> bindings;
  for (auto [word, letter] : llvm::enumerate(constraints)) {
    std::string value = name.str();
    if (role == Role::Address)
      value = letter == 'r'
                  ? "(unsigned)__cvta_generic_to_shared(" + value + ")"
                  : "__cvta_generic_to_global(" + value + ")";
    else if (role == Role::Map)
      value = "&" + value;
    else if (letter == 'h')
      value += ".bits";
    else if (constraints.size() > 1)
      value += {'.', "xyzw"[word]};
    bindings.push_back(formatv("\"{0}{1}\"({2})", modifier, letter, value));
  }
  return llvm::join(bindings, ", ");
}

static constexpr StringRef kNextLine = "\n               ";

/// Adds a parameter for each run of held registers, and gives their bindings.
static std::string bindHeld(const InlinePTX &ptx, Operation *op,
                            SmallVectorImpl<std::string> &parameters) {
  constexpr int64_t kEachLine = 8;
  std::string bindings;
  for (const InlinePTX::Held &held : ptx.held) {
    Type element = getElementType(op->getOperand(held.position));
    parameters.push_back((getTypeName(element) + " *" + held.name).str());
    for (int64_t word : llvm::seq(held.words)) {
      if (!bindings.empty())
        bindings += word % kEachLine == 0 ? ("," + kNextLine + " ").str() : ",";
      bindings += formatv(element.isF32() ? " \"{0}f\"({1}[{2}])"
                                          : " \"{0}r\"(((unsigned *){1})[{2}])",
                          held.isRead ? '+' : '=', held.name, word);
    }
  }
  return bindings;
}

static std::string printFunction(StringRef name, const InlinePTX &ptx,
                                 Operation *op) {
  SmallVector<std::string> parameters, inputs;
  std::string outputs = bindHeld(ptx, op, parameters);
  for (auto [parameter, role, position] : ptx.operands) {
    Type type = op->getOperand(position).getType();
    parameters.push_back(
        (getParameterType(role, type) +
         (role == Role::Address || role == Role::Map ? "" : " ") + parameter)
            .str());
    inputs.push_back(bindRegisters(parameter, role, type));
  }

  Type result = ptx.hasResult ? op->getResult(0).getType() : Type();
  if (result)
    outputs = " " + bindRegisters("result", Role::Data, result, "=");
  std::string statement = formatv(
      "  asm volatile(\"{0}\"{1}:{2}{3}:{4}{5}{6});\n",
      llvm::join(ptx.lines, ("\\n\"" + kNextLine + "\"").str()),
      inputs.empty() ? StringRef(" ") : kNextLine, outputs,
      isa_and_nonnull<VectorType>(result) || !ptx.held.empty() ? kNextLine
                                                               : " ",
      inputs.empty() ? "" : " ", llvm::join(inputs, ", "),
      ptx.clobbersMemory ? " : \"memory\"" : "");
  if (result)
    statement = formatv("  {0} result;\n{1}  return result;\n",
                        getTypeName(result), statement);
  // A call would put the held registers in memory.
  return formatv("__device__ {0} {1} {2}({3}) {{\n{4}}",
                 ptx.held.empty() ? "inline" : "__forceinline__",
                 result ? getTypeName(result) : "void", name,
                 llvm::join(parameters, ", "), statement);
}

Expression printAssembly(const InlinePTX &ptx, Operation *op,
                         ArrayRef<Expression> operands, Source &source) {
  std::string name = (kAssemblyPrefix + ptx.name).str();
  source.defineOnce(printFunction(name, ptx, op));

  auto getAddress = [&](unsigned position) -> Expression {
    return {"&" + operands[position].text + "[" +
            asSigned(operands[position + 1], 64).text + "]"};
  };
  SmallVector<Expression> arguments;
  for (const InlinePTX::Held &held : ptx.held)
    arguments.push_back(held.hasOffset ? getAddress(held.position)
                                       : operands[held.position]);
  for (auto [parameter, role, position] : ptx.operands)
    arguments.push_back(role == Role::Address ? getAddress(position)
                                              : operands[position]);
  return printCall(name, arguments);
}

} // namespace mlir::tile::cuda
