//===- Floats.cpp - A launch plan's floats in C ---------------------------===//

#include "Floats.h"

#include "Integers.h"
#include "llvm/Support/MathExtras.h"

namespace mlir::tile::cuda {

using enum PlanExpression::Kind;

StringRef getFloatName(unsigned width) {
  return width == 32 ? "float" : "double";
}

static Expression printBitcast(StringRef type, const Expression &operand) {
  return printCall("same_bits<" + type + ">", operand);
}

static Expression asFloat(const Expression &bits, unsigned width) {
  return printBitcast(getFloatName(width),
                      printCast(getSignedName(width), bits));
}

Expression printFloatOp(const PlanExpression &expression,
                        ArrayRef<Expression> operands, unsigned operandWidth) {
  unsigned width = expression.width;
  auto asInteger = [&](const Expression &value) {
    return value.with(getVariableType(width, Range::full(width)),
                      Range::full(width));
  };
  switch (expression.kind) {
    // clang-format off
  case Constant: return asFloat(printInteger(expression.value, width), width);
  case AddF:     return printInfix(operands[0], "+", operands[1]);
  case SubF:     return printInfix(operands[0], "-", operands[1]);
  case MulF:     return printInfix(operands[0], "*", operands[1]);
  case DivF:     return printInfix(operands[0], "/", operands[1]);
  case EqualF:   return asInteger(printInfix(operands[0], "==", operands[1]));
  case LessF:    return asInteger(printInfix(operands[0], "<", operands[1]));
  case Floor:    return printCall(width == 32 ? "floorf" : "floor", operands);
  case CastF:    return printCast(getFloatName(width), operands[0]);
  case FromS:    return printCast(getFloatName(width), asSigned(operands[0], operandWidth));
  case Select:   return printConditional(operands[0], operands[1], operands[2]);
    // clang-format on
  case ToS:
    return asInteger(
        printCall("saturate_to<i64>",
                  {operands[0], printInteger(llvm::minIntN(width), 64),
                   printInteger(llvm::maxIntN(width), 64)}));
  default:
    return expression.isFloat
               ? asFloat(operands[0], width)
               : asInteger(printBitcast(getSignedName(width), operands[0]));
  }
}

} // namespace mlir::tile::cuda
