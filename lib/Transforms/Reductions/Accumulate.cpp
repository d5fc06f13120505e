//===- Accumulate.cpp - Redirects loop reductions to their partials -------===//

#include "Reductions/Exchange.h"
#include "Reductions/Operands.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/InductionVar.h"

using namespace mlir;
using namespace mlir::tile;

/// Where the running iteration lies along `dim` of its thread's local tile.
static Value getLocalIndex(CodeBuilder &b, const Accumulation &accumulation,
                           int dim) {
  if (int from = accumulation.iterationDims[dim]; from != kNoDim) {
    ParallelOp loop = accumulation.loop;
    return LocalIndexOp::create(b, b.getIndexType(), loop.getIndices()[from]);
  }
  Value iv = accumulation.footprint.axes[dim].iv;
  scf::ForOp loop = getLoopOfInductionVar(iv);
  // Otherwise the partials are indexed at run time, in local memory.
  if (accumulation.footprint.axes[dim].count <= kMostUnrolledTrips &&
      loop.getStaticTripCount())
    loop->setAttr(kUnrollAttr, b.getUnitAttr());
  Value trip = b.divide(b.sub(iv, loop.getLowerBound()), loop.getStep());
  return trip.getType().isIndex()
             ? trip
             : arith::IndexCastOp::create(b, b.getIndexType(), trip);
}

static Value getSlot(CodeBuilder &b, const Accumulation &accumulation,
                     const ReductionPlan &plan) {
  Layout layout =
      accumulation.getTileLayout(*accumulation.getIterationLayout());
  Value slot = b.index(0);
  for (int dim : llvm::seq<int>(accumulation.iterationDims.size())) {
    Fields fields;
    int64_t weight = 1;
    for (const PlacedDigit &digit : plan.slotDigits) {
      if (digit.dim == dim)
        fields.add(
            {digit.unit / layout.getLocalStride(dim), digit.radix, weight});
      weight *= digit.radix;
    }
    if (!fields.empty())
      slot = b.add(slot, b.evaluate(fields, getLocalIndex(b, accumulation, dim),
                                    layout.getLocalExtent(dim)));
  }
  return slot;
}

/// Whether the running thread's iteration is one that counts.
static Value isCounted(CodeBuilder &b, const Accumulation &accumulation) {
  if (accumulation.isPerThread)
    return b.isUserThread();
  if (accumulation.skipsReplicas())
    return b.isFirstOf(accumulation.getIterationLayout()->getReplicaFields());
  return nullptr;
}

void tile::emitAccumulation(const Partials &partials,
                            const Accumulation &accumulation) {
  AccumulateOp op = accumulation.getOp();
  const Reducer &reducer = partials.getReducer();
  const ReductionPlan &plan = partials.getPlan();
  CodeBuilder b(op);
  b.setInsertionPoint(accumulation.getNest());
  auto registers =
      llvm::map_to_vector(op.getTotals(), [&](Value total) -> Value {
        return StorageOp::create(b, total);
      });
  StateBuffer totals(registers, reducer.getTraits().stateTypes);
  StateBuffer states = plan.privateStates > 0 ? partials.getStates() : totals;
  b.step([&] {
    b.unroll(plan.stages.front().slots, "slot",
             [&](Value slot) { states.store(b, slot, reducer.identity(b)); });
  });

  b.setInsertionPoint(op);
  b.step([&] {
    b.when(isCounted(b, accumulation), [&] {
      Value slot = getSlot(b, accumulation, plan);
      State next = reducer.map(b, {op.getValues(), op.getPosition(), nullptr});
      states.store(b, slot, reducer.combine(b, states.load(b, slot), next));
    });
  });
  if (plan.privateStates == 0)
    return;

  b.setInsertionPointAfter(accumulation.getNest());
  exchangeAcrossThreads(b, &partials);
  b.step([&] {
    b.unroll(plan.results, "slot", [&](Value slot) {
      totals.store(b, slot, partials.getStates().load(b, slot));
    });
  });
}
