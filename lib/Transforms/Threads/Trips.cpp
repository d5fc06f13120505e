//===- Trips.cpp - Loops whose trips work on different elements -----------===//

#include "Threads/Trips.h"

#include "Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether each trip has a range of its own along one dimension.
static bool areApartAlong(size_t dim, ArrayRef<Access> accesses,
                          scf::ForOp loop, const Uniformity &uniformity) {
  LinearReader reader = LinearReader::ofIndices();
  IndexAnalysis analysis;
  std::optional<LinearForm> origin;
  int64_t least = INT64_MAX, most = INT64_MIN;
  for (const Access &access : accesses) {
    LinearForm form = reader.read(access.indices[dim]), own;
    int64_t low = form.constant, high = form.constant;
    for (auto [term, factor] : form.terms) {
      if (term == loop.getInductionVar() ||
          (loop.isDefinedOutsideOfLoop(term) && !uniformity.varies(term))) {
        own.terms.emplace_back(term, factor);
        continue;
      }
      IndexFacts facts = analysis.get(term);
      if (!llvm::all_of(
              ArrayRef({low, high, factor, facts.getMin(), facts.getMax()}),
              isSmall))
        return false;
      low += std::min(facts.getMin() * factor, facts.getMax() * factor);
      high += std::max(facts.getMin() * factor, facts.getMax() * factor);
    }
    origin = origin.value_or(own);
    if (!isSmall(low) || !isSmall(high) ||
        failed(addMultiple(own, *origin, -1)) || !own.terms.empty())
      return false;
    least = std::min(least, low);
    most = std::max(most, high);
  }
  int64_t step = getConstantIntValue(loop.getStep()).value_or(0);
  return origin && isSmall(step) && llvm::any_of(origin->terms, [&](auto term) {
           return term.first == loop.getInductionVar() &&
                  isSmall(term.second) && isSmall(term.second * step) &&
                  most - least < std::abs(term.second * step);
         });
}

/// Whether no element of global memory that one trip writes is reached by
/// another, as in `y[trip, i] += x[i]`.
static bool areTripsApart(scf::ForOp loop, const Uniformity &uniformity) {
  llvm::MapVector<Value, SmallVector<Operation *>> users;
  loop.walk([&](Operation *op) {
    for (Value operand : op->getOperands())
      if (isa<MemRefType>(operand.getType()) &&
          getScope(operand) == Scope::Global && !isa<memref::DimOp>(op))
        users[operand].push_back(op);
  });
  for (const auto &[buffer, ops] : users) {
    if (!mayWrite(loop, buffer))
      continue;
    auto isOtherName = [&, buffer = buffer](Value other) {
      return other != buffer && mayAlias(other, buffer);
    };
    if (buffer != getRoot(buffer) ||
        llvm::any_of(llvm::make_first_range(users), isOtherName) ||
        !llvm::all_of(ops, llvm::IsaPred<LoadOp, StoreOp>))
      return false;
    auto accesses = llvm::map_to_vector(
        ops, [](Operation *op) { return *Access::get(op); });
    if (llvm::none_of(llvm::seq(getShape(buffer).size()), [&](size_t dim) {
          return areApartAlong(dim, accesses, loop, uniformity);
        }))
      return false;
  }
  return true;
}

SmallVector<scf::ForOp> tile::markTripsApart(LaunchOp launch,
                                             const Uniformity &uniformity) {
  SmallVector<scf::ForOp> overlapping;
  launch.walk([&](scf::ForOp loop) {
    loop->removeAttr(kTripsApartAttr);
    if (loop->getParentOfType<StepOp>() ||
        uniformity.getStatement(loop) != loop || uniformity.diverges(loop) ||
        loop->hasAttr(kStagesAttr) || !areTripsApart(loop, uniformity))
      return;
    if (writesTo(loop, Scope::Global))
      loop->setAttr(kTripsApartAttr, UnitAttr::get(loop.getContext()));
    if (collectOps<BarrierOp, GemmOp>(loop).empty() &&
        !writesTo(loop, Scope::Shared) &&
        llvm::any_of(Access::collect(loop), [](const Access &access) {
          return access.reads() && isInMemory(access.getBuffer());
        }))
      overlapping.push_back(loop);
  });
  return overlapping;
}
