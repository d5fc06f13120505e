//===- PrintIndexFacts.cpp - tile-print-index-facts -----------------------===//

#include "mlir/IR/Matchers.h"
#include "tile/Analysis/IndexDataFlow.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_PRINTINDEXFACTSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {
struct PrintIndexFacts : tile::impl::PrintIndexFactsPassBase<PrintIndexFacts> {
  void runOnOperation() override {
    IndexDataFlow analysis;
    if (failed(analysis.run(getOperation())))
      return signalPassFailure();
    auto print = [&](Operation *op, ValueRange values) {
      for (Value value : values) {
        if (!value.getType().isIntOrIndex() || value.getType().isInteger(1) ||
            matchPattern(value, m_Constant()))
          continue;
        std::string text;
        llvm::raw_string_ostream os(text);
        if (auto argument = dyn_cast<BlockArgument>(value))
          os << "argument " << argument.getArgNumber() << ": ";
        analysis.get(value).print(os);
        emitRemark(op->getLoc(), text);
      }
    };
    getOperation()->walk<WalkOrder::PreOrder>([&](Operation *op) {
      print(op, op->getResults());
      for (Region &region : op->getRegions())
        if (!isa<FunctionOpInterface>(op))
          print(op, region.getArguments());
    });
    markAllAnalysesPreserved();
  }
};
} // namespace
