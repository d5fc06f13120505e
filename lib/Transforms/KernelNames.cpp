//===- KernelNames.cpp - The symbols of kernels ---------------------------===//

#include "KernelNames.h"

#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

std::string KernelNames::choose(LaunchOp launch) {
  std::string stem;
  for (char c : launch->getParentOfType<func::FuncOp>().getName())
    if (llvm::isAlnum(c) || (!stem.empty() && stem.back() != '_'))
      stem += llvm::isAlnum(c) ? c : '_';
  if (stem.empty() || llvm::isDigit(stem.front()))
    stem = "k" + stem;
  stem += stem.back() == '_' ? "kernel" : "_kernel";
  std::string symbol = stem;
  for (int number = 2; !taken.insert(symbol).second; ++number)
    symbol = stem + std::to_string(number);
  return symbol;
}
