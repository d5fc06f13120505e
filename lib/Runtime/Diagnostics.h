//===- Diagnostics.h - A context's diagnostics, as text ---------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_DIAGNOSTICS_H
#define TILE_LIB_RUNTIME_DIAGNOSTICS_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/raw_ostream.h"

#include <atomic>

namespace mlir::tile {

/// Collects what contexts report, each with the line of source that it points
/// to.
class Diagnostics {
public:
  /// Sends one context's diagnostics here, for as long as it lives.
  class Handler : SourceMgrDiagnosticHandler {
  public:
    Handler(Diagnostics &diagnostics, llvm::SourceMgr &buffers,
            MLIRContext *context);
  };

  /// The one method that needs no lock.
  bool empty() const { return !hasPending.load(std::memory_order_relaxed); }

  /// What came since the last call.
  std::string take();

private:
  std::string pending;
  llvm::raw_string_ostream os{pending};
  std::atomic<bool> hasPending = false;
  /// Each variant of a kernel would repeat the warnings and remarks.
  llvm::StringSet<> warned;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_DIAGNOSTICS_H
