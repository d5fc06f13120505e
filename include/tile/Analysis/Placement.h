//===- Placement.h - Which threads run a statement --------------*- C++ -*-===//

#ifndef TILE_ANALYSIS_PLACEMENT_H
#define TILE_ANALYSIS_PLACEMENT_H

#include "tile/Dialect/LayoutConstraint.h"
#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {

/// For a load or a store of an unsliced fragment, in a parallel loop or not.
LayoutConstraint getLayoutConstraint(const Access &access,
                                     const Uniformity &uniformity);

/// A fragment, or a view from its origin: it needs no copy to be reduced.
bool isInRegisters(Value source);

/// The placement of the statement that a load or a store is part of, once
/// layouts are inferred. Outside a parallel loop, every thread runs it.
Placement getPlacement(const Access &access);
/// Of a reduction whose operands all fit.
std::optional<Placement> getPlacement(const Reduction &reduction);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_PLACEMENT_H
