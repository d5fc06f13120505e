//===- Types.h - Types and attributes of the tile dialect -------*- C++ -*-===//

#ifndef TILE_DIALECT_TYPES_H
#define TILE_DIALECT_TYPES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "tile/Layout/Layout.h"

#include "tile/Dialect/Enums.h.inc"

#define GET_ATTRDEF_CLASSES
#include "tile/Dialect/Attributes.h.inc"

#define GET_TYPEDEF_CLASSES
#include "tile/Dialect/Types.h.inc"

#endif // TILE_DIALECT_TYPES_H
