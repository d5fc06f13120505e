// Text past a limit of docs/reference/limits.md is refused at its line, by every tool.

// RUN: split-file %s %t
// RUN: cd %t

// RUN: awk 'BEGIN { while (n++ < 10000) print "scf.for %%i" n " = %%n to %%n step %%n {" }' > open.mlir
// RUN: awk 'BEGIN { while (n++ < 10000) print "}" }' > close.mlir
// RUN: cat head.mlir open.mlir close.mlir tail.mlir > loops.mlir
// RUN: not tile-compile loops.mlir 2>&1 | FileCheck %s --check-prefix=LOOPS
// RUN: not tile-run loops.mlir 2>&1 | FileCheck %s --check-prefix=LOOPS
// RUN: not tile-opt loops.mlir 2>&1 | FileCheck %s --check-prefix=LOOPS
// LOOPS: loops.mlir:258:{{[0-9]+}}: error: the text nests more than 256 deep

// RUN: head -n 250 open.mlir > open-250.mlir
// RUN: echo 'tile.store %%v0, %%y[%%block] : memref<?xi32>' > store.mlir
// RUN: head -n 250 close.mlir > close-250.mlir
// RUN: cat head.mlir open-250.mlir store.mlir close-250.mlir tail.mlir | tile-compile - --emit=mlir | grep gpu.func

// RUN: awk 'BEGIN { while (n++ < 10000) print "%%v" n " = arith.muli %%v" n - 1 ", %%v0 : i32" }' > steps.mlir
// RUN: cat head.mlir steps.mlir tail.mlir > chain.mlir
// RUN: not tile-compile chain.mlir 2>&1 | FileCheck %s --check-prefix=CHAIN
// CHAIN: chain.mlir:{{[0-9]+}}:{{[0-9]+}}: error: a chain has at most 8192 ops

// RUN: echo '%%tile = tile.alloc : !tile.fragment<1099511627776xf32>' > alloc.mlir
// RUN: cat head.mlir alloc.mlir tail.mlir > fragment.mlir
// RUN: not tile-compile fragment.mlir 2>&1 | FileCheck %s --check-prefix=FRAGMENT
// FRAGMENT: fragment.mlir:4:9: error: {{.*}}at most 1024 elements

// RUN: echo '#a = array<index: 1>' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=INDEX
// INDEX: <stdin>:1:12: error: expected an integer or a float type

// RUN: echo 'linalg.reduce dimensions = 1' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=LIST -DAT=28
// RUN: echo 'linalg.reduce dimensions = [?]' | not tile-opt - 2>&1 | FileCheck %s --check-prefix=LIST -DAT=29
// RUN: echo 'linalg.reduce dimensions = [0, 1' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=LIST -DAT=32
// RUN: echo 'linalg.broadcast dimensions = [0,]' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=LIST -DAT=34
// RUN: echo 'linalg.transpose permutation = [99999999999999999999]' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=LIST -DAT=33
// LIST: <stdin>:1:[[AT]]: error: expected a list of dimensions, such as [0, 1]

// RUN: echo '%%dimensions = arith.constant {dimensions = 2, permutation = "none"} 7 : i32' | tile-opt - | FileCheck %s --check-prefix=KEYS
// KEYS: arith.constant {dimensions = 2 : i64, permutation = "none"} 7

// RUN: echo 'scf.if %%c { %%c = arith.constant true }' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=LATE -DAT=8
// RUN: echo 'scf.while (%%i = %%c) : (i1) -> () { %%c = arith.constant true' | not tile-opt - 2>&1 | FileCheck %s --check-prefix=LATE -DAT=17
// RUN: echo 'linalg.reduce ins(%%a : memref<4xf32>) dimensions = [0] (%%a: f32) {}' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=LATE -DAT=19
// LATE: <stdin>:1:[[AT]]: error: use of undeclared SSA value name

//--- head.mlir
func.func @f(%n: index, %y: memref<?xi32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %v0 = tile.load %y[%block] : memref<?xi32>
//--- tail.mlir
  }
  return
}
