//===- Diagnostics.cpp - A context's diagnostics, as text -----------------===//

#include "Diagnostics.h"

using namespace mlir;
using namespace mlir::tile;

Diagnostics::Handler::Handler(Diagnostics &diagnostics,
                              llvm::SourceMgr &buffers, MLIRContext *context)
    : SourceMgrDiagnosticHandler(buffers, context, diagnostics.os) {
  setHandler([this, &diagnostics](Diagnostic &diagnostic) {
    std::string &pending = diagnostics.pending;
    size_t start = pending.size();
    emitDiagnostic(diagnostic);
    if (diagnostic.getSeverity() != DiagnosticSeverity::Error &&
        !diagnostics.warned.insert(StringRef(pending).drop_front(start)).second)
      pending.resize(start);
    diagnostics.hasPending = !pending.empty();
  });
}

std::string Diagnostics::take() {
  std::string text = StringRef(pending).rtrim().str();
  pending.clear();
  hasPending = false;
  return text;
}
