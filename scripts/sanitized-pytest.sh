#!/usr/bin/env bash
# Runs pytest on the library and the tools of build-sanitize/. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/.."

package=build-sanitize/python/tilefold
rm -rf $package
mkdir -p $package
cp -rs "$PWD"/python/tilefold/* $package
ln -sfn ../../lib/libtilefold.so $package/_native.abi3.so
ln -sfn "$PWD/scripts/preload-sanitizer.py" $package/../sitecustomize.py

export PYTHONPATH=$PWD/build-sanitize/python PATH=$PWD/build-sanitize/bin:$PATH
# The runtime must come first, and must find the C++ library when it starts.
TILEFOLD_PRELOAD="$(clang++ -print-file-name="libclang_rt.asan-$(uname -m).so") libstdc++.so.6"
# Python frees little when it ends, and the CUDA driver maps memory in the shadow's gap.
ASAN_OPTIONS+=:detect_leaks=0:protect_shadow_gap=0
export TILEFOLD_PRELOAD ASAN_OPTIONS
# A report ends the process, and would be lost with the captured output.
exec .venv/bin/pytest --capture=sys "$@"
