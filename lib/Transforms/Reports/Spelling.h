//===- Spelling.h - Index arithmetic as text for people ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REPORTS_SPELLING_H
#define TILE_LIB_TRANSFORMS_REPORTS_SPELLING_H

#include "tile/Analysis/Footprint.h"

namespace mlir::tile {

/// Such as "row * 4 + i", in the user's names where there are any.
std::string spell(Value value);
std::string spell(const LinearForm &form);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REPORTS_SPELLING_H
