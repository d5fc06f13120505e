//===- Entries.cpp - The functions to convert -----------------------------===//

#include "Tensors/Entries.h"

#include "Fusion/TensorProgram.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Host.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int kMostCallDepth = 64;
static constexpr int64_t kMostInlinedOps = 1 << 18;

static bool holds(func::FuncOp function, function_ref<bool(Operation *)> is) {
  return function
      .walk([&](Operation *op) { return WalkResult(failure(is(op))); })
      .wasInterrupted();
}

namespace {

class Inliner {
public:
  explicit Inliner(ModuleOp module) : module(module), symbols(module) {}

  /// A caller that passes memrefs is the user's host code, and can stay one.
  SetVector<func::FuncOp> findReaching(StringRef named) {
    SetVector<func::FuncOp> found;
    DenseMap<Operation *, SmallVector<func::FuncOp>> callers;
    for (auto function : module.getOps<func::FuncOp>()) {
      bool isNamed = function.getName() == named;
      if (!holds(function,
                 [&](Operation *op) {
                   return op->getName().getDialectNamespace() == "linalg" ||
                          (isOnTensors(op) &&
                           (isNamed ||
                            isa_and_nonnull<TileDialect>(op->getDialect()))) ||
                          (isNamed && isa<func::CallOp, memref::CopyOp>(op));
                 }) &&
          !(isNamed && function.getNumResults() > 0)) {
        if (!findForeignOp(function))
          function.walk([&](func::CallOp call) {
            if (isOnTensors(call))
              callers[symbols.lookup(call.getCallee())].push_back(function);
          });
        continue;
      }
      Operation *foreign = findForeignOp(function);
      if (!foreign || isNamed || mentionsTile(function))
        found.insert(function);
      else
        emitRemark(foreign->getLoc())
            << "'" << function.getName()
            << "' is left as it is, because of this '" << foreign->getName()
            << "'; move its linalg ops to a function of their own";
    }
    for (size_t next = 0; next < found.size(); ++next)
      found.insert_range(callers.lookup(found[next]));
    return found;
  }

  LogicalResult inlineCalls(func::FuncOp function) {
    inlinedOps = 0;
    return inlineWithin(function, /*depth=*/0);
  }

  void eraseUnusedHelpers() {
    auto isUnused = [&](func::FuncOp helper) {
      if (!helper.isPrivate() || !helper.symbolKnownUseEmpty(module))
        return false;
      symbols.erase(helper);
      return true;
    };
    while (helpers.remove_if(isUnused)) {
    }
  }

private:
  LogicalResult inlineWithin(Operation *root, int depth) {
    SmallVector<func::CallOp> calls;
    root->walk([&](func::CallOp call) { calls.push_back(call); });
    return success(llvm::all_of(calls, [&](func::CallOp call) {
      return succeeded(inlineCall(call, depth));
    }));
  }

  LogicalResult inlineCall(func::CallOp call, int depth) {
    auto callee = symbols.lookup<func::FuncOp>(call.getCallee());
    if (!callee.getBody().hasOneBlock())
      return emitError(call.getLoc())
             << "'" << callee.getName() << "' has "
             << (callee.isExternal()
                     ? "no body; define it in this module"
                     : "several blocks; write it with 'scf' ops");
    if (depth == kMostCallDepth || callee->isAncestor(call))
      return emitError(call.getLoc())
             << "'" << callee.getName() << "' is recursive, or lies more than "
             << kMostCallDepth << " calls deep; write a loop with 'scf.for'";
    callee.walk([&](Operation *) { ++inlinedOps; });
    if (inlinedOps > kMostInlinedOps)
      return emitError(call.getLoc())
             << "a function takes in at most " << kMostInlinedOps
             << " ops of those that it calls; compile it in parts";

    helpers.insert(callee);
    OpBuilder b(call);
    IRMapping mapping;
    mapping.map(callee.getArguments(), call.getOperands());
    SmallVector<Operation *> copies;
    for (Operation &op : callee.front().without_terminator())
      copies.push_back(b.clone(op, mapping));
    call.replaceAllUsesWith(
        llvm::map_to_vector(callee.front().getTerminator()->getOperands(),
                            [&](Value it) { return mapping.lookup(it); }));
    call.erase();
    return success(llvm::all_of(copies, [&](Operation *copy) {
      return succeeded(inlineWithin(copy, depth + 1));
    }));
  }

  ModuleOp module;
  SymbolTable symbols;
  SetVector<func::FuncOp> helpers;
  int64_t inlinedOps = 0;
};

} // namespace

FailureOr<SmallVector<func::FuncOp>> tile::inlineIntoEntries(ModuleOp module,
                                                             StringRef named) {
  Inliner inliner(module);
  SetVector<func::FuncOp> reaching = inliner.findReaching(named);
  if (reaching.empty())
    return SmallVector<func::FuncOp>();
  for (func::FuncOp function : reaching)
    if (failed(inliner.inlineCalls(function)))
      return failure();
  inliner.eraseUnusedHelpers();
  return llvm::filter_to_vector(
      module.getOps<func::FuncOp>(),
      [&](func::FuncOp function) { return reaching.contains(function); });
}
