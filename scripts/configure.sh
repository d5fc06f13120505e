#!/usr/bin/env bash
# Configures build/ for the toolchain that with-toolchain.sh selected. Arguments go to CMake.
set -euo pipefail
cd "$(dirname "$0")/.."

libdevice=$(realpath .venv/lib/python3*/site-packages/nvidia/cu13/nvvm/libdevice/libdevice.10.bc)

# conda-forge's C++ library is newer than that of most machines that a wheel goes to.
if [[ -d $TILEFOLD_LLVM/conda-meta ]]; then
  set -- -DCMAKE_SHARED_LINKER_FLAGS=-static-libstdc++ "$@"
fi

# Assertions stay on: MLIR's own builds have none, and a wrong cast would pass silently.
CC=clang CXX=clang++ cmake -S . -B build -G Ninja \
  -DCMAKE_BUILD_TYPE=Release \
  -DCMAKE_CXX_FLAGS_RELEASE="-O2 -Xclang -fno-pch-timestamp" \
  -DCMAKE_CXX_COMPILER_LAUNCHER=ccache \
  -DCMAKE_PREFIX_PATH="$TILEFOLD_LLVM" \
  -DPython_EXECUTABLE="$PWD/.venv/bin/python" \
  -DTILEFOLD_LIBDEVICE="$libdevice" \
  "$@"
