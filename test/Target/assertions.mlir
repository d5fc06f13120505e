// RUN: tile-compile %s --emit=cuda | FileCheck %s --check-prefix=CUDA --implicit-check-not='struct f16' --implicit-check-not=always
// RUN: tile-compile %s --emit=ptx | FileCheck %s --check-prefix=PTX

// Neither needs a stack frame, and NDEBUG changes nothing.
// RUN: %if nvcc %{ tile-compile %s --emit=cuda -o %t.cu %}
// RUN: %if nvcc %{ nvcc -arch=sm_90 -DNDEBUG -Werror all-warnings -Xptxas -v -c %t.cu -o %t.o 2>&1 | FileCheck %s --check-prefix=FRAME %}
// RUN: %if nvcc %{ tile-compile %s --emit=ptx -o %t.ptx %}
// RUN: %if nvcc %{ nvcc -arch=sm_90 -Xptxas -v -cubin %t.ptx -o %t.cubin 2>&1 | FileCheck %s --check-prefix=FRAME %}
// FRAME: {{ 0}} bytes stack frame, 0 bytes spill stores, 0 bytes spill loads

// CUDA: void fail_assertion(
// CUDA: if (!{{.*}})
// CUDA-NEXT: fail_assertion("\" f16 \\ %s ?\?/ \012\303\2511 \\0", "k.py", 14, __func__);

// PTX: .extern .func __assertfail
// PTX: call.uni __assertfail
// PTX: exit;
func.func @copy(%x: memref<1024xf32>, %y: memref<1024xf32>) {
  %one = arith.constant 1 : index
  %true = arith.constant true
  tile.launch blocks(%block) in (%one) threads(128) {
    tile.assert %true, "always"
    tile.parallel (%i) in (1024) {
      %element = tile.load %x[%i] : memref<1024xf32>
      %finite = math.isfinite %element : f32
      tile.assert %finite, "\" f16 \\ %s ??/ \n\C3\A91 \00" loc("k.py":14:9)
      tile.store %element, %y[%i] : memref<1024xf32>
    }
  }
  return
}
