//===- WholeRuns.cpp - Unrolled loops that stay clear of an edge ----------===//

#include "Threads/WholeRuns.h"

#include "CodeBuilder.h"
#include "Threads/ThreadLoops.h"
#include "Threads/Unrolling.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Analysis/Slices.h"

using namespace mlir;
using namespace mlir::tile;
using arith::CmpIPredicate;

/// What is worth a second copy.
static constexpr int64_t kLeastTrips = 8;

namespace {
/// A test that an index is below a limit which the loop does not change.
struct Guard {
  arith::CmpIOp test;
  SmallVector<Operation *> slice;
  /// What each trip adds to the index.
  int64_t slope = 0;
};
} // namespace

static std::optional<Guard> readGuard(arith::CmpIOp test, scf::ForOp loop) {
  if (test.getPredicate() != CmpIPredicate::ult ||
      !test.getLhs().getType().isIndex())
    return std::nullopt;
  FailureOr<SmallVector<Operation *>> slice =
      getPureSlice(test.getResult(), loop);
  if (failed(slice))
    return std::nullopt;
  DenseSet<Value> moving = findMoving(*slice, loop);
  if (moving.contains(test.getRhs()))
    return std::nullopt;
  Guard guard{test, *slice};
  LinearReader reader = LinearReader::ofIndices();
  for (auto [term, factor] : reader.read(test.getLhs()).terms) {
    if (term == loop.getInductionVar())
      guard.slope = factor;
    else if (moving.contains(term))
      return std::nullopt;
  }
  return guard.slope >= 0 ? std::optional(guard) : std::nullopt;
}

/// Whether it holds on every trip.
static Value testEnds(CodeBuilder &b, Guard &guard, scf::ForOp loop,
                      int64_t trips) {
  IRMapping first;
  first.map(loop.getInductionVar(), b.index(0));
  for (Operation *op : guard.slice)
    b.clone(*op, first);
  Value holds = first.lookup(guard.test.getResult());
  Value room = b.sub(first.lookupOrDefault(guard.test.getRhs()),
                     first.lookupOrDefault(guard.test.getLhs()));
  return b.both(holds, b.compare(CmpIPredicate::ugt, room,
                                 b.index(guard.slope * (trips - 1))));
}

void tile::copyForWholeRuns(scf::ForOp loop) {
  int64_t trips = getTripsFromZero(loop).value_or(0);
  if (trips < kLeastTrips || loop->getNumResults() > 0 ||
      !isSmallEnoughToCopy(loop) || !onlyMovesAndComputes(loop))
    return;
  SmallVector<Guard> guards;
  for (auto test : loop.getOps<arith::CmpIOp>())
    if (std::optional<Guard> guard = readGuard(test, loop))
      guards.push_back(*guard);
  if (llvm::none_of(guards, [](const Guard &guard) { return guard.slope > 0; }))
    return;

  CodeBuilder b(loop);
  Value isWhole;
  for (Guard &guard : guards)
    isWhole = b.both(isWhole, testEnds(b, guard, loop, trips));
  Value always = b.integer(b.getI1Type(), 1);
  auto branch = scf::IfOp::create(b, b.name(isWhole, "whole"),
                                  /*withElseRegion=*/true);
  loop->moveBefore(branch.elseYield());
  b.setInsertionPoint(branch.thenYield());
  IRMapping mapping;
  b.clone(*loop, mapping);
  for (Guard &guard : guards)
    mapping.lookup(guard.test.getResult()).replaceAllUsesWith(always);
}
