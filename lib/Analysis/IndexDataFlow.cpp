//===- IndexDataFlow.cpp - Index facts for a whole op at once -------------===//

#include "tile/Analysis/IndexDataFlow.h"

#include "mlir/Analysis/DataFlow/SparseAnalysis.h"
#include "mlir/Analysis/DataFlow/Utils.h"

using namespace mlir;
using namespace mlir::tile;

/// How often the range of a loop-carried value may grow before it is given up.
static constexpr int kMostGrowths = 4;

namespace {

class IndexLattice : public dataflow::Lattice<IndexFacts> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(IndexLattice)
  using Lattice::join;
  using Lattice::Lattice;

  /// The framework calls this one where control flow passes a value on.
  ChangeResult join(const AbstractSparseLattice &other) override {
    IndexFacts facts = static_cast<const IndexLattice &>(other).getValue();
    if (facts.isUninitialized())
      return ChangeResult::NoChange;
    // The path that is taken may depend on an index, so no slope survives.
    IndexFacts widest = IndexFacts::unknown(getAnchor());
    for (auto [dim, axis] : llvm::enumerate(widest.axes))
      axis.zeros = facts.getAxis(dim).zeros;
    facts.axes = widest.axes;
    // Every cycle passes through a block's argument.
    bool grows = !(IntegerValueRange::join(getValue().range, facts.range) ==
                   getValue().range);
    if (grows && isa<BlockArgument>(getAnchor()) && ++growths > kMostGrowths)
      facts.range = widest.range;
    return join(facts);
  }

private:
  int growths = 0;
};

class ForwardAnalysis
    : public dataflow::SparseForwardDataFlowAnalysis<IndexLattice> {
public:
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ForwardAnalysis)
  using SparseForwardDataFlowAnalysis::SparseForwardDataFlowAnalysis;

private:
  LogicalResult visitOperation(Operation *op, ArrayRef<const IndexLattice *>,
                               ArrayRef<IndexLattice *> results) override {
    // The framework comes back here whenever an operand changes.
    for (IndexLattice *result : results)
      update(result, [&](Value input) { return getLatticeElement(input); });
    return success();
  }

  void visitNonControlFlowArguments(Operation *,
                                    const RegionSuccessor &successor,
                                    ArrayRef<IndexLattice *> lattices,
                                    unsigned) override {
    for (IndexLattice *lattice : lattices) {
      Value value = lattice->getAnchor();
      if (llvm::is_contained(successor.getSuccessorInputs(), value))
        continue;
      ProgramPoint *start = getProgramPointBefore(value.getParentBlock());
      update(lattice,
             [&](Value input) { return getLatticeElementFor(start, input); });
    }
  }

  void setToEntryState(IndexLattice *lattice) override {
    propagateIfChanged(
        lattice, lattice->join(IndexFacts::unknown(lattice->getAnchor())));
  }

  void update(IndexLattice *lattice,
              function_ref<const IndexLattice *(Value)> read) {
    Value value = lattice->getAnchor();
    auto inputs =
        llvm::map_to_vector<3>(IndexFacts::getInputs(value), [&](Value input) {
          return read(input)->getValue();
        });
    if (llvm::none_of(inputs, std::mem_fn(&IndexFacts::isUninitialized)))
      propagateIfChanged(lattice,
                         lattice->join(IndexFacts::infer(value, inputs)));
  }
};

} // namespace

LogicalResult IndexDataFlow::run(Operation *root) {
  dataflow::loadBaselineAnalyses(solver);
  solver.load<ForwardAnalysis>();
  return solver.initializeAndRun(root);
}

IndexFacts IndexDataFlow::get(Value value) const {
  const auto *lattice = solver.lookupState<IndexLattice>(value);
  if (!lattice || lattice->getValue().isUninitialized())
    return IndexFacts::unknown(value);
  return lattice->getValue();
}
