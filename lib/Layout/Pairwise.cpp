//===- Pairwise.cpp - An order that positions alone fix -------------------===//

#include "tile/Layout/Pairwise.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::tile;

bool PairwiseOrder::admits(const Layout &layout) const {
  SmallVector<PlacedDigit> digits = layout.getPlacedDigits();
  llvm::erase_if(digits, [&](const Digit &digit) { return digit.dim != dim; });
  std::ranges::sort(digits, {}, &Digit::stride);

  int64_t lanes = 1;
  bool hasLeftWarp = false;
  for (const PlacedDigit &digit : digits) {
    int64_t end = digit.stride * digit.radix;
    auto splitsAt = [&](int64_t place) {
      return digit.stride >= place || end <= place || end % place == 0;
    };
    bool isRegister = digit.level == Level::Register;
    bool isInWarp = digit.level < Level::Warp;
    if (!llvm::isPowerOf2_64(digit.stride) || !splitsAt(run) ||
        (chunk > 0 && !splitsAt(chunk)) ||
        (digit.stride < run && !isRegister) ||
        (digit.stride < chunk && !isInWarp) ||
        (isScan && isRegister && end > run && !llvm::isPowerOf2_64(end)) ||
        (isCarried && isInWarp && hasLeftWarp))
      return false;
    hasLeftWarp |= !isInWarp;
    lanes *= digit.level == Level::Lane ? digit.radix : 1;
  }
  return !isCarried || lanes == kWarpSize;
}
