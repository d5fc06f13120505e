#!/usr/bin/env bash
# Packs the package and the library in build/ into a wheel. It compiles nothing.
# Usage: scripts/make-wheel.sh OUTPUT_FOLDER
set -euo pipefail
output=$(realpath -m "$1")
cd "$(dirname "$0")/.."

library=build/lib/libtilefold.so
if llvm-readelf --needed-libs $library | grep -E 'lib(LLVM|MLIR)'; then
  echo "error: $library needs the above, so a wheel of it would not be self-contained" >&2
  exit 1
fi

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp -r --parents pyproject.toml README.md python/tilefold "$stage"
rm -f "$stage/python/tilefold/_native.abi3.so"
llvm-strip $library -o "$stage/python/tilefold/_native.abi3.so"
# conda-forge's compiler adds a RUNPATH of its own, which means nothing on another machine.
echo 'file(RPATH_REMOVE FILE "${LIBRARY}")' >"$stage/RemoveRunpath.cmake"
cmake -DLIBRARY="$stage/python/tilefold/_native.abi3.so" -P "$stage/RemoveRunpath.cmake"

"${PYTHON:-.venv/bin/python}" -m pip wheel --quiet --disable-pip-version-check \
  --no-build-isolation --no-deps --no-index --wheel-dir "$output" \
  --config-settings wheel.cmake=false --config-settings wheel.platlib=true "$stage"
ls "$output"/tilefold-*.whl
