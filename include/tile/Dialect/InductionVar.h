//===- InductionVar.h - The loop that a value counts ------------*- C++ -*-===//

#ifndef TILE_DIALECT_INDUCTIONVAR_H
#define TILE_DIALECT_INDUCTIONVAR_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {

/// The loop whose induction variable `value` is, or null. Upstream's
/// `getForInductionVarOwner` also gives the loop for a value that it carries.
inline scf::ForOp getLoopOfInductionVar(Value value) {
  scf::ForOp loop = scf::getForInductionVarOwner(value);
  return loop && loop.getInductionVar() == value ? loop : nullptr;
}

} // namespace mlir::tile

#endif // TILE_DIALECT_INDUCTIONVAR_H
