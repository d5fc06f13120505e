#!/usr/bin/env bash
# Runs a command with MLIR 22 and the build tools on its PATH, first installing whatever is missing.
# Usage: scripts/with-toolchain.sh COMMAND [ARGUMENT...]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
conda_prefix=$root/.toolchain
conda_packages=(mlir=22 llvmdev=22 clangxx=22 clang-tools=22 lld=22 cmake ninja ccache gtest gmock
  compiler-rt=22 nlohmann_json zlib zstd python=3.12)

has() { command -v "$1" >/dev/null; }

holds_mlir() {
  [[ -f $1/lib/cmake/mlir/MLIRConfig.cmake && $("$1/bin/llvm-config" --version 2>/dev/null) == 22.* ]]
}

# Exports the first installation of MLIR 22 as TILEFOLD_LLVM, with its tools ahead of all others.
select_mlir() {
  local prefix
  for prefix in "${MLIR_DIR:+${MLIR_DIR%/lib/cmake/mlir*}}" "$conda_prefix" /usr/lib/llvm-22 \
    "$(llvm-config --prefix 2>/dev/null)"; do
    if [[ -n $prefix ]] && holds_mlir "$prefix"; then
      export TILEFOLD_LLVM=$prefix PATH=$prefix/bin:$prefix/libexec/llvm:$PATH
      return
    fi
  done
  export TILEFOLD_LLVM=
}

has_header() {
  [[ -f $TILEFOLD_LLVM/include/$1 || -f /usr/include/$1 || -f /usr/local/include/$1 ]]
}

is_version_22() { [[ $("$1" --version 2>/dev/null) == *"version 22."* ]]; }

has_python() {
  python3 - 2>/dev/null <<'PYTHON'
import ensurepip, os, sys, sysconfig
sys.exit(sys.version_info < (3, 11) or not os.path.exists(sysconfig.get_path("include") + "/Python.h"))
PYTHON
}

has_sanitizers() {
  [[ -f $(clang++ -print-file-name="libclang_rt.asan-$(uname -m).so" 2>/dev/null) ]]
}

# Sets `missing` to Debian's names for what the machine lacks.
find_missing() {
  select_mlir
  missing=()
  [[ -n $TILEFOLD_LLVM ]] || missing+=(libmlir-22-dev llvm-22-dev)
  has mlir-tblgen || missing+=(mlir-22-tools)
  has FileCheck || missing+=(llvm-22-tools)
  is_version_22 clang++ || missing+=(clang-22)
  is_version_22 clang-format || missing+=(clang-format-22)
  is_version_22 clang-tidy || missing+=(clang-tidy-22)
  has ld.lld || missing+=(lld-22)
  has cmake || missing+=(cmake)
  has ninja || missing+=(ninja-build)
  has ccache || missing+=(ccache)
  has_header zlib.h || missing+=(zlib1g-dev)
  has_header zstd.h || missing+=(libzstd-dev)
  has_header nlohmann/json.hpp || missing+=(nlohmann-json3-dev)
  has_header gmock/gmock.h || missing+=(libgmock-dev libgtest-dev)
  has_python || missing+=(python3-dev python3-venv)
  [[ -z ${TILEFOLD_SANITIZERS:-} ]] || has_sanitizers || missing+=(libclang-rt-22-dev)
}

install_from_debian() {
  local as_root=(env DEBIAN_FRONTEND=noninteractive)
  has apt-get || return
  if ((EUID != 0)); then
    # Without a terminal, sudo could not ask for a password.
    has sudo && { [[ -t 0 ]] || sudo -n true 2>/dev/null; } || return
    as_root=(sudo "${as_root[@]}")
  fi
  echo "Installing with apt-get: ${missing[*]}"
  "${as_root[@]}" apt-get update -qq &&
    "${as_root[@]}" apt-get install -qq -y --no-install-recommends "${missing[@]}"
}

install_from_conda_forge() {
  local conda
  for conda in micromamba mamba conda; do
    if has $conda; then
      echo "Installing from conda-forge into $conda_prefix"
      $conda create -q -y -p "$conda_prefix" --override-channels -c conda-forge "${conda_packages[@]}"
      return
    fi
  done
  return 1
}

if [[ ${TILEFOLD_TOOLCHAIN:-} == conda-forge ]] && ! holds_mlir "$conda_prefix"; then
  install_from_conda_forge >&2 || { echo "error: could not install with micromamba, mamba or conda" >&2; exit 1; }
fi
find_missing
for install in install_from_debian install_from_conda_forge; do
  if ((${#missing[@]})) && $install >&2; then
    find_missing
  fi
done
if ((${#missing[@]})); then
  cat >&2 <<MESSAGE
error: Tilefold's build tools are missing and could not be installed. Do one of these, then run make again:
  - On Debian 12 or later: sudo apt-get install ${missing[*]}
  - On any Linux, without root: put micromamba, mamba or conda on the PATH. make then installs
    these from conda-forge into $conda_prefix: ${conda_packages[*]}
  - If MLIR 22 is installed elsewhere: set MLIR_DIR to its lib/cmake/mlir folder.
MESSAGE
  exit 1
fi

# Without this, ccache refuses every file that uses the precompiled header.
export CCACHE_SLOPPINESS=pch_defines,time_macros
exec "$@"
