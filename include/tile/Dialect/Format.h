//===- Format.h - The formats that a kernel may print -----------*- C++ -*-===//

#ifndef TILE_DIALECT_FORMAT_H
#define TILE_DIALECT_FORMAT_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::tile {

/// Cuts the format after each conversion, so that there is a piece for each
/// operand and then one more. Gives nothing unless each conversion is `%lld` or
/// `%llu` of an i64, or `%.9g` or `%.17g` of an f64.
std::optional<SmallVector<StringRef>> splitFormat(gpu::PrintfOp op);

} // namespace mlir::tile

#endif // TILE_DIALECT_FORMAT_H
