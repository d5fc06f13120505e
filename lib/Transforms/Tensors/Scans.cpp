//===- Scans.cpp - Windows that are scans ---------------------------------===//
//
// JAX writes a running sum of n elements as a window of n, over a row with
// n - 1 zeros before it. Taken at its word, that is quadratic.
//
//===----------------------------------------------------------------------===//

#include "Fusion/TensorProgram.h"
#include "Tensors/Import.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
struct Scan {
  int64_t dim = kNoDim;
  bool isReverse = false;
  /// From the op's result to the scan's.
  SmallVector<AffineExpr> indices;
};
} // namespace

/// Whether each window holds the elements up to its own, or from it on, and
/// otherwise only padding.
static std::optional<Scan> matchWindows(linalg::LinalgOp op, OpOperand &input,
                                        tensor::PadOp pad) {
  AffineMap result = op.getIndexingMapsArray().back();
  SmallVector<int64_t, 4> ranges = op.getStaticLoopRanges();
  SmallVector<int> windows = getReducedLoops(op);
  llvm::erase_if(windows, [&](int loop) { return ranges[loop] == 1; });
  if (windows.size() != 1)
    return std::nullopt;
  AffineExpr window = getAffineDimExpr(windows.front(), op.getContext());
  int64_t length = ranges[windows.front()];

  Scan scan;
  for (auto [dim, index, extent, low, high] :
       llvm::enumerate(op.getMatchingIndexingMap(&input).getResults(),
                       getShape(pad.getSource()), pad.getStaticLow(),
                       pad.getStaticHigh())) {
    AffineExpr own = index;
    for (int loop : getReducedLoops(op))
      if (ranges[loop] == 1)
        own = own.replace(getAffineDimExpr(loop, op.getContext()),
                          getAffineConstantExpr(0, op.getContext()));
    if (own.isFunctionOfDim(windows.front())) {
      if (scan.dim != kNoDim || ShapedType::isDynamic(length) ||
          extent != length ||
          std::pair<int64_t, int64_t>(std::minmax(low, high)) !=
              std::pair<int64_t, int64_t>(0, length - 1))
        return std::nullopt;
      scan.dim = static_cast<int64_t>(dim);
      scan.isReverse = low == 0;
      own = simplifyAffineExpr(own - window, op.getNumLoops(), 0);
    } else if (low != 0 || high != 0) {
      return std::nullopt;
    }
    std::optional<unsigned> place = result.getResultPosition(own);
    if (!place || getShape(op->getResult(0))[*place] != extent)
      return std::nullopt;
    scan.indices.push_back(getAffineDimExpr(*place, op.getContext()));
  }
  return scan.dim == kNoDim ? std::nullopt : std::optional(scan);
}

static bool padsWithIdentity(TensorBuilder &b, tensor::PadOp pad, Operator op) {
  Value padding = pad.getConstantPaddingValue();
  Attribute given, identity;
  return padding && matchPattern(padding, m_Constant(&given)) &&
         matchPattern(createIdentity(b, op, padding.getType()),
                      m_Constant(&identity)) &&
         (given == identity ||
          (op == Operator::AddF && matchPattern(padding, m_AnyZeroFloat())));
}

static void rewrite(linalg::LinalgOp op) {
  Operation *cause = nullptr;
  if (op->getNumResults() != 1 ||
      llvm::none_of(
          op->getOperands(),
          [](Value it) { return it.getDefiningOp<tensor::PadOp>(); }) ||
      getReducedLoops(op).empty() || !isFusible(op) ||
      op.getBlock()->getOperations().size() != 2)
    return;
  Combiner::Part part = Combiner::find(op, cause)->getPart(0);
  auto element = dyn_cast<BlockArgument>(part.term);
  using enum Operator;
  if (!element || element.getOwner() != op.getBlock() || !part.update ||
      !part.update->hasTrait<OpTrait::IsCommutative>() || part.op == MaxNum ||
      part.op == MinNum || element.getType().isIndex())
    return;
  OpOperand &input = *op.getMatchingOpOperand(element);
  auto pad = input.get().getDefiningOp<tensor::PadOp>();
  TensorBuilder b(op);
  std::optional<Scan> scan = pad ? matchWindows(op, input, pad) : std::nullopt;
  if (!scan || !padsWithIdentity(b, pad, *part.op))
    return;

  auto prefix = PrefixOp::create(
      b, TypeRange(pad.getSource().getType()), ValueRange(pad.getSource()),
      {b.getNamedAttr("reducer",
                      b.getStringAttr(getKind(*part.op, element.getType()))),
       b.getNamedAttr("dims", b.getDenseI64ArrayAttr(scan->dim))});
  prefix.setReverse(scan->isReverse);
  prefix.setNanPropagate(part.op == Maximum || part.op == Minimum);
  prefix.setUnsignedSources((part.op == MaxU || part.op == MinU) &&
                            !element.getType().isInteger(1));
  prefix.setUnsignedResults(prefix.getUnsignedSources());

  Value start = op.getDpsInits().front();
  unsigned rank = getShape(start).size();
  op->replaceAllUsesWith(linalg::GenericOp::create(
      b, TypeRange(start.getType()), prefix.getResults(), ValueRange(start),
      ArrayRef<AffineMap>{
          AffineMap::get(rank, 0, scan->indices, b.getContext()),
          b.getMultiDimIdentityMap(rank)},
      SmallVector<utils::IteratorType>(rank, utils::IteratorType::parallel),
      [&](OpBuilder &, Location, ValueRange elements) {
        linalg::YieldOp::create(
            b, applyOperator(b, *part.op, elements[1], elements[0]));
      }));
  op->erase();
}

void tile::findScans(func::FuncOp function) {
  llvm::for_each(llvm::to_vector(function.getOps<linalg::LinalgOp>()), rewrite);
}
