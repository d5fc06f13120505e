#!/usr/bin/env bash
# Generates the dialect and pass reference from ODS.
# Usage: scripts/make-reference.sh FOLDER
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)

generate() {
  mlir-tblgen -I "$(llvm-config --includedir)" -I "$root/include" "$@"
}

# Only MLIR's own site expands [TOC]. The substitutions drop trailing blank lines.
dialect=$(generate -gen-dialect-doc -dialect=tile "$root/include/tile/Dialect/Ops.td" |
  sed '/^\[TOC\]$/d' | cat -s)
passes=$(generate -gen-pass-doc "$root/include/tile/Transforms/Passes.td" | sed '1a\\n# Passes')
printf '%s\n' "$dialect" >"$1/generated-dialect.md"
printf '%s\n' "$passes" >"$1/generated-passes.md"
