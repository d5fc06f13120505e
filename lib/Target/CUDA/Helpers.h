//===- Helpers.h - What stands in for CUDA's headers ------------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_CUDA_HELPERS_H
#define TILE_LIB_TARGET_CUDA_HELPERS_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringSet.h"

#include <string>

namespace mlir::tile::cuda {

bool isHelper(StringRef name);

/// Collects the words of `code` outside its comments and strings.
void collectWords(StringRef code, llvm::StringSet<> &words);

/// Defines the helper types and functions that `code` mentions.
std::string printHelpers(StringRef code);

} // namespace mlir::tile::cuda

#endif // TILE_LIB_TARGET_CUDA_HELPERS_H
