//===- FormFusions.cpp - tile-form-fusions --------------------------------===//
//
// First each result is drafted alone, and what stands in its way is cut: it
// becomes a result too, in a workspace. Then each, in the program's order,
// joins the latest fusion that can take it.
//
//===----------------------------------------------------------------------===//

#include "Extents.h"
#include "Fusion/Editing.h"
#include "Fusion/Evaluator.h"
#include "Fusion/WholeTensorOps.h"
#include "Linalg/Host.h"
#include "Linalg/Prepare.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "tile/Dialect/Host.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_FORMFUSIONSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

using Result = TensorProgram::Result;

static constexpr size_t kMostResults = 16;
/// A result looks no further back for a fusion to join.
static constexpr size_t kMostTries = 8;

namespace {

struct Group {
  SmallVector<Result> results;
  SetVector<Value> loaded;
  SetVector<Operation *> folded;
};

class Former {
public:
  explicit Former(TensorProgram &program) : program(program) {}

  LogicalResult run() {
    do {
      if (failed(cutObstacles()))
        return failure();
      formGroups();
    } while (cutRepeatedFolds());
    if (!program.unchecked.empty())
      return program.unchecked.front()->emitOpError(
          "asserts, but no result of the function needs its elements, so "
          "nothing would be checked");
    commit();
    return success();
  }

private:
  std::optional<Cut> draw(ArrayRef<Result> results, Draft &draft) {
    return evaluate(
        program, results, [&](Value it) { return cuts.contains(it); }, draft);
  }

  bool add(const Cut &cut) {
    bool isNew = false;
    for (Value tensor : cut.tensors)
      isNew |= cuts.try_emplace(tensor, cut.reason).second;
    return isNew;
  }

  /// In the program's order, and a workspace before a copy of it.
  SmallVector<Result> listResults() const {
    DenseMap<Value, SmallVector<Value, 1>> buffers;
    for (Value tensor : cuts.keys())
      buffers[tensor].push_back(nullptr);
    for (auto [tensor, buffer] : program.results)
      buffers[tensor].push_back(buffer);
    SmallVector<Result> results;
    for (Operation &op : *program.host.getInsertionBlock())
      for (Value tensor : op.getResults())
        for (Value buffer : buffers.lookup(tensor))
          results.push_back({tensor, buffer});
    return results;
  }

  LogicalResult cutObstacles() {
    for (size_t before = SIZE_MAX; before != cuts.size();) {
      before = cuts.size();
      for (const Result &result : listResults()) {
        while (true) {
          Draft draft(program);
          std::optional<Cut> cut = draw(result, draft);
          if (!cut)
            break;
          if (!add(*cut))
            return emitError(result.tensor.getLoc())
                   << "this cannot be computed in one kernel: " << cut->reason;
        }
      }
    }
    return success();
  }

  std::optional<Group> tryGroup(ArrayRef<Result> results) {
    Draft draft(program);
    if (results.size() > kMostResults || draw(results, draft))
      return std::nullopt;
    return Group{llvm::to_vector(results), draft.getLoaded(),
                 draft.getFolded()};
  }

  /// One past the last group that computes something which it loads.
  size_t findReady(const Group &group) const {
    auto feeds = [&](const Result &it) {
      return !it.buffer && group.loaded.contains(it.tensor);
    };
    size_t ready = groups.size();
    while (ready > 0 && llvm::none_of(groups[ready - 1].results, feeds))
      --ready;
    return ready;
  }

  void place(const Result &result) {
    Group own = *tryGroup(result);
    size_t ready = findReady(own);
    size_t tries = std::min(groups.size() - std::max<size_t>(ready, 1) + 1,
                            std::min(groups.size(), kMostTries));
    for (Group &group :
         llvm::reverse(MutableArrayRef(groups).take_back(tries))) {
      SmallVector<Result> results = group.results;
      results.push_back(result);
      if (std::optional<Group> joined = tryGroup(results)) {
        group = *joined;
        return;
      }
    }
    // What an epilogue may load goes before the product.
    auto multiplies = [](const Group &it) {
      return llvm::any_of(it.folded, llvm::IsaPred<DotOp>);
    };
    groups.insert(
        result.buffer || multiplies(own)
            ? groups.end()
            : std::find_if(groups.begin() + ready, groups.end(), multiplies),
        own);
  }

  void formGroups() {
    groups.clear();
    for (const Result &result : listResults())
      place(result);
  }

  bool mayAliasAnother(const Result &result) const {
    return llvm::count_if(program.results, [&](const Result &other) {
             return mayAlias(other.buffer, result.buffer);
           }) > 1;
  }

  /// An input that only gives an op its shape is not.
  bool mayBeLoaded(Value buffer) const {
    return llvm::any_of(groups, [&](const Group &group) {
      return llvm::any_of(group.loaded, [&](Value tensor) {
        return TensorProgram::isInput(tensor) &&
               mayAlias(program.getBuffer(tensor), buffer);
      });
    });
  }

  /// Two launches must not both read what a fold reduces.
  bool cutRepeatedFolds() {
    DenseSet<Operation *> seen;
    bool hasCut = false;
    for (const Group &group : groups)
      for (Operation *op : group.folded)
        if (!seen.insert(op).second)
          for (Value tensor : op->getResults())
            if (!tensor.use_empty())
              hasCut |= add(
                  {{tensor}, "its result is used on several iteration spaces"});
    return hasCut;
  }

  /// A tensor that is used only in the fusion that computes it needs no
  /// workspace after all.
  DenseSet<Value> dropUnneeded() {
    DenseSet<Value> unneeded(llvm::from_range, cuts.keys());
    for (Group &group : llvm::reverse(groups)) {
      if (llvm::all_of(group.results, [&](const Result &it) {
            return !it.buffer && unneeded.contains(it.tensor);
          }))
        group = {};
      for (Value tensor : group.loaded)
        unneeded.erase(tensor);
    }
    llvm::erase_if(groups, [](const Group &it) { return it.results.empty(); });
    return unneeded;
  }

  void commit() {
    DenseSet<Value> unneeded = dropUnneeded();
    SmallVector<std::pair<Value, Value>> copies = divertOverwrites();
    FusionOp last;
    StringRef reason;
    for (const Group &group : groups) {
      Draft draft(program);
      draw(group.results, draft);
      draft.dropStores(unneeded);
      if (last)
        setReason(last, reason);
      last = draft.commit();
      reason = "the next result has another iteration space";
      for (const Result &result : group.results)
        if (!result.buffer && !unneeded.contains(result.tensor))
          reason = cuts.lookup(result.tensor);
    }
    for (auto [from, to] : copies) {
      setReason(last,
                "a result overlaps another argument, so it is copied last");
      last = emitCopy(program.host, from, to);
    }
  }

  /// A tensor keeps its value, so nothing may be written over an input until
  /// all have been read.
  SmallVector<std::pair<Value, Value>> divertOverwrites() {
    SmallVector<std::pair<Value, Value>> copies;
    for (const Result &result : program.results) {
      if (!mayAliasAnother(result) && !mayBeLoaded(result.buffer))
        continue;
      Value temporary = allocateTemporary(
          program.host, getExtents(program.host, result.buffer),
          getElementType(result.buffer), getBufferName(result.buffer) + "_new");
      copies.emplace_back(temporary, result.buffer);
      for (Group &group : groups) {
        Result *own = llvm::find_if(group.results, [&](const Result &it) {
          return it.tensor == result.tensor && it.buffer == result.buffer;
        });
        if (own != group.results.end()) {
          own->buffer = temporary;
          break;
        }
      }
    }
    return copies;
  }

  TensorProgram &program;
  llvm::MapVector<Value, StringRef> cuts;
  SmallVector<Group, 0> groups;
};

struct FormFusions : tile::impl::FormFusionsPassBase<FormFusions> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<TileDialect>();
  }

  void runOnOperation() override {
    for (func::FuncOp function : collectOurFunctions(getOperation()))
      if (failed(replaceWholeTensorOps(function)) ||
          failed(replaceTensorOps(function)))
        return signalPassFailure();
  }

  static LogicalResult replaceTensorOps(func::FuncOp function) {
    if (!holdsTensorProgram(function))
      return success();
    if (!function.getBody().hasOneBlock())
      return function.emitError("a function on tensors must be one block");
    prepareArithmetic(function);
    while (holdsTensorProgram(function)) {
      TensorProgram program(
          *function.getOps<bufferization::MaterializeInDestinationOp>()
               .begin());
      if (failed(program.read()) || failed(Former(program).run()) ||
          failed(program.eraseTensorOps()))
        return failure();
    }
    return success();
  }
};

} // namespace
