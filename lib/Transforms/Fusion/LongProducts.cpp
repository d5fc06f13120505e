//===- LongProducts.cpp - Multiplies long rows in f64 ---------------------===//

#include "Fusion/LongProducts.h"

#include "Fusion/Editing.h"
#include "Schedule/Views.h"

using namespace mlir;
using namespace mlir::tile;

/// Up to here the drift is about 1e-5. It is a bound of every size class.
static constexpr int64_t kLongestInF32 = 32 << 10;

/// Narrower factors lie too far apart to drift.
static bool multipliesF32(FoldLike fold) {
  return fold.getKind() == "prod" && !fold.keepsState() &&
         !fold.op->hasAttr("accumulator") &&
         skipWidening(fold, fold.op->getOperand(0)).getType().isF32() &&
         fold.op->getResult(0).getType().isF32();
}

void tile::widenLongProducts(FusionOp fusion) {
  FusionStructure structure(fusion);
  for (FoldLike fold :
       llvm::concat<FoldLike>(structure.folds, structure.prefixes)) {
    if (!multipliesF32(fold))
      continue;
    ScratchScope scratch(fusion);
    CodeBuilder b(fusion);
    ViewReader reader(b);
    Product length = 1;
    for (int dim : listDims(fold.getDims()))
      length = length * reader.parse(fusion.getExtents()[dim]);
    int64_t bound = reader.getBound(length);
    if (ShapedType::isDynamic(bound) || bound > kLongestInF32)
      fold.op->setAttr("accumulator", TypeAttr::get(b.getF64Type()));
  }
}
