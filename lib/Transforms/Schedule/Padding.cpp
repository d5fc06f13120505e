//===- Padding.cpp - What stands past the edge of an operand --------------===//

#include "Schedule/Padding.h"

#include "Fusion/Editing.h"
#include "Reducers.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

Operation *tile::getSourceOp(FoldLike fold) {
  return skipWidening(fold, fold.op->getOperand(0)).getDefiningOp();
}

std::optional<double> tile::getIdlePad(const FusedProblem &problem,
                                       FoldLike fold) {
  if (!isa<FoldOp>(fold.op))
    return std::nullopt;
  StringRef kind = fold.getKind();
  if (llvm::is_contained({"sum", "abssum", "sumsquare", "l2"}, kind))
    return 0;
  if (kind == "logsumexp")
    return -HUGE_VAL;
  // An infinity would beat a NaN that is skipped, and give a state of no
  // elements a position.
  if (!fold.op->hasAttr("nan_propagate") || fold.keepsState())
    return std::nullopt;
  // Positions count through the extents of what is folded.
  if (kind.starts_with("arg") && !llvm::has_single_bit(problem.getDims(fold)))
    return std::nullopt;
  if (kind == "max" || kind == "argmax")
    return -HUGE_VAL;
  if (kind == "min" || kind == "argmin")
    return HUGE_VAL;
  return std::nullopt;
}

double tile::choosePad(const FusedProblem &problem, Operation *load) {
  const FusedProblem::Operand &operand = problem.operands.find(load)->second;
  // The copies that stage misaligned rows fill with zeros.
  auto type = dyn_cast<FloatType>(getElementType(operand.root));
  if (!type || type.getWidth() < 16 ||
      operand.getRowAlignment() < kMaxAccessBytes)
    return 0;
  for (FoldLike fold : problem.structure.folds)
    if (getSourceOp(fold) == load)
      if (std::optional<double> pad = getIdlePad(problem, fold))
        return *pad;
  return 0;
}
