#!/usr/bin/env bash
# Configures build-sanitize/: AddressSanitizer, UBSan, and the counters that guide the fuzzer.
set -euo pipefail

flags=(-O1 -gline-tables-only -fno-omit-frame-pointer -Xclang -fno-pch-timestamp
  -fsanitize=address,undefined -fno-sanitize-recover=all
  -fsanitize-coverage=inline-8bit-counters,pc-table)
# Python is not instrumented, so the runtime is a shared library that it can preload.
runtime=$(clang++ -print-file-name="libclang_rt.asan-$(uname -m).so")

LDFLAGS="-shared-libasan -Wl,-rpath,$(dirname "$runtime") ${LDFLAGS:-}" \
  "$(dirname "$0")/configure.sh" -B build-sanitize -DCMAKE_CXX_FLAGS_RELEASE="${flags[*]}" "$@"
