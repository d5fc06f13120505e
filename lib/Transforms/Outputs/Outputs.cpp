//===- Outputs.cpp - What an output that a call allocates holds -----------===//

#include "tile/Transforms/Outputs.h"

#include "Outputs/Identities.h"
#include "Outputs/WrittenBox.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Merge.h"

using namespace mlir;
using namespace mlir::tile;

/// Each box that depends on the arguments costs every call some arithmetic.
static constexpr size_t kMostBoxes = 64;

/// Whether boxes that span all other dimensions follow each other along
/// `along`, from its start to its end.
static Value isTiledAlong(ArrayRef<WrittenBox> boxes, size_t along,
                          Conditions &host) {
  Value zero = host.number(0), reach = zero;
  for (const WrittenBox &box : boxes) {
    Value counts = box.holds;
    for (auto [dim, range] : llvm::enumerate(box.ranges)) {
      counts = host.both(
          counts, host.isAtMost(range.begin, dim == along ? reach : zero));
      if (dim != along)
        counts = host.both(counts, host.isAtMost(range.extent, range.end));
    }
    Value further = host.make<arith::MaxSIOp>(reach, box.ranges[along].end);
    reach = host.make<arith::SelectOp>(counts, further, reach);
  }
  return host.isAtMost(boxes.front().ranges[along].extent, reach);
}

static Value isWhole(const WrittenBox &box, Conditions &host) {
  Value whole = box.holds;
  for (const WrittenBox::Range &range : box.ranges)
    whole =
        host.both(whole, host.both(host.isAtMost(range.begin, host.number(0)),
                                   host.isAtMost(range.extent, range.end)));
  return whole;
}

static Value isCovered(ArrayRef<BufferUse> writes, Conditions &host) {
  Value covered = host.truth(false);
  std::map<size_t, SmallVector<WrittenBox, 0>> boxesByRank;
  for (const BufferUse &write : writes.take_front(kMostBoxes)) {
    if (FailureOr<WrittenBox> box = WrittenBox::find(write, host);
        succeeded(box)) {
      covered = host.either(covered, isWhole(*box, host));
      boxesByRank[box->ranges.size()].push_back(*box);
    }
  }
  for (const auto &[rank, boxes] : boxesByRank)
    for (size_t dim = 0; boxes.size() > 1 && dim < rank; ++dim)
      covered = host.either(covered, isTiledAlong(boxes, dim, host));
  return covered;
}

static bool shareLoop(Operation *a, Operation *b) {
  while ((a = a->getParentOp()))
    if (isa<ParallelOp, scf::ForOp, scf::WhileOp>(a) && a->isAncestor(b))
      return true;
  return false;
}

namespace {
class OutputPlanner {
public:
  OutputPlanner(func::FuncOp function, unsigned index, Conditions &host)
      : function(function), array(function.getArgument(index)), host(host),
        uses(BufferUse::collect(array)) {
    preset.argument = index;
  }

  /// Adds the output to `presets`, unless no call needs to preset it.
  LogicalResult plan(SmallVectorImpl<OutputPreset> &presets);

private:
  bool followsStore(size_t position) const;
  SmallVector<BufferUse> getWritesBeforeReads() const;
  LogicalResult chooseIdentity();
  void allowForEmptyMerges();
  InFlightDiagnostic refuse(const BufferUse &use) const;

  func::FuncOp function;
  BlockArgument array;
  Conditions &host;
  SmallVector<BufferUse, 0> uses;
  DominanceInfo dominance;
  OutputPreset preset;
};
} // namespace

/// Whether a use finds an element that the program has just stored.
bool OutputPlanner::followsStore(size_t position) const {
  const BufferUse &use = uses[position];
  return llvm::any_of(
      llvm::reverse(ArrayRef(uses).take_front(position)),
      [&](const BufferUse &earlier) {
        return earlier.overwrites() && earlier.isSameElement(use) &&
               dominance.properlyDominates(earlier.getOp(), use.getOp());
      });
}

SmallVector<BufferUse> OutputPlanner::getWritesBeforeReads() const {
  SmallVector<BufferUse> writes;
  for (auto [position, use] : llvm::enumerate(uses)) {
    if (use.overwrites())
      writes.push_back(use);
    if (!use.reads || followsStore(position))
      continue;
    llvm::erase_if(writes, [&](const BufferUse &write) {
      return shareLoop(write.getOp(), use.getOp());
    });
    break;
  }
  return writes;
}

InFlightDiagnostic OutputPlanner::refuse(const BufferUse &use) const {
  return emitError(use.getOp()->getLoc())
         << "each call allocates '" << getBufferName(array)
         << "', and nothing writes it before ";
}

/// A program that has stored to the output by then may have set what it needs,
/// so only the simulator can find fault with it.
LogicalResult OutputPlanner::chooseIdentity() {
  constexpr StringLiteral kAdvice =
      "; write its first values in the program, or pass it as an argument";
  const BufferUse *first = nullptr;
  bool mayBeSet = false;
  for (auto [position, use] : llvm::enumerate(uses)) {
    mayBeSet |= use.overwrites() && !first;
    if (!use.reads)
      continue;
    // `y *= beta` and then `y += x` is no product, so 1 would be wrong for it.
    bool isProduct =
        preset.initial && (matchPattern(preset.initial, m_One()) ||
                           matchPattern(preset.initial, m_OneFloat()));
    if (!isProduct && followsStore(position))
      continue;
    Update update = Update::find(uses, position);
    if (!update.identity) {
      if (update.isUnconditional && !first && !mayBeSet &&
          !use.getOp()->getParentOfType<scf::IfOp>())
        return refuse(use) << "this update, which has no identity" << kAdvice;
    } else if (!first) {
      first = &use;
      preset.initial = update.identity;
    } else if (update.identity != preset.initial) {
      if (mayBeSet) {
        preset.initial = nullptr;
        return success();
      }
      InFlightDiagnostic error =
          refuse(use) << "two updates that need different first values, "
                      << preset.initial << " and " << update.identity
                      << kAdvice;
      error.attachNote(first->getOp()->getLoc()) << "the other update is here";
      return error;
    }
  }
  return success();
}

/// With no blocks to merge, the result is that of no elements.
void OutputPlanner::allowForEmptyMerges() {
  for (const BufferUse &use : uses) {
    DenseI64ArrayAttr across = Merge::get(use.getOp()).across;
    if (!across || !use.overwrites())
      continue;
    TypedAttr nothing = getResultOfNothing(*ReductionResult::get(use));
    if (!preset.initial)
      preset.initial = nothing;
    if (nothing && nothing == preset.initial)
      continue;
    auto launch = use.getOp()->getParentOfType<LaunchOp>();
    for (int64_t dim : across.asArrayRef())
      if (Value blocks = host.lift(launch.getGrid()[dim]))
        preset.guards.push_back(host.addAssertion(
            host.isAtMost(host.number(1), blocks),
            "no blocks merge into '" + getBufferName(array) +
                "', and no one value is known to be its result of no "
                "elements; give each reduction an output of its own, or pass "
                "it as an argument"));
  }
}

LogicalResult OutputPlanner::plan(SmallVectorImpl<OutputPreset> &presets) {
  Value covered = isCovered(getWritesBeforeReads(), host);
  if (matchPattern(covered, m_One()))
    return success();
  if (!matchPattern(covered, m_Zero()))
    preset.isOverwritten = host.addAssertion(covered);
  preset.initial =
      function.getArgAttrOfType<TypedAttr>(preset.argument, kInitialAttr);
  if (!preset.initial && failed(chooseIdentity()))
    return failure();
  allowForEmptyMerges();
  presets.push_back(preset);
  return success();
}

FailureOr<OutputPresets> tile::planOutputs(func::FuncOp function,
                                           ArrayRef<unsigned> outputs) {
  Conditions host(function);
  OutputPresets presets;
  for (unsigned index : outputs)
    if (failed(OutputPlanner(function, index, host).plan(presets.outputs)))
      return failure();
  presets.conditions = host.finish();
  return presets;
}
