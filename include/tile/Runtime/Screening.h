//===- Screening.h - Text that MLIR's parser must not see -------*- C++ -*-===//

#ifndef TILE_RUNTIME_SCREENING_H
#define TILE_RUNTIME_SCREENING_H

#include "llvm/Support/Error.h"

namespace mlir::tile {

/// `text` without its byte-order mark. It is a CompileError if the text is not
/// UTF-8, or would crash MLIR's parser, as it does by nesting too deeply.
llvm::Expected<llvm::StringRef> screenText(llvm::StringRef text,
                                           llvm::StringRef fileName);

} // namespace mlir::tile

#endif // TILE_RUNTIME_SCREENING_H
