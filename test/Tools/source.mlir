// RUN: split-file %s %t
// RUN: cd %t

// RUN: not tile-compile undeclared.mlir 2>&1 | FileCheck %s --check-prefix=PARSE
// PARSE:      undeclared.mlir:2:21: error: use of undeclared SSA value name
// PARSE-NEXT: %sum = arith.addi %a, %a : i32
// PARSE-NEXT: ^

// RUN: not tile-compile invalid.mlir 2>&1 | FileCheck %s --check-prefix=VERIFY --implicit-check-not="current operation"
// VERIFY:      invalid.mlir:2:11: error: 'arith.extsi' op operand type 'i32' and result type 'i8'
// VERIFY-NEXT: %wide = arith.extsi

// RUN: not tile-compile no-block.mlir 2>&1 | FileCheck %s --check-prefix=TABLE
// TABLE: no-block.mlir:1:1: error: 'gpu.module' op expected one region of one block

// RUN: not tile-compile two.mlir 2>&1 | FileCheck %s --check-prefix=SEVERAL
// SEVERAL: error: there are several functions; name one of 'first', 'second'
// RUN: not tile-compile two.mlir --function=third 2>&1 | FileCheck %s --check-prefix=UNKNOWN
// UNKNOWN: error: there is no function 'third'; name one of 'first', 'second'
// RUN: tile-compile two.mlir --function=second --emit=mlir | FileCheck %s --check-prefix=SECOND --implicit-check-not=first
// SECOND: @second({{.*}}{tile.name = "count"}, {{.*}}{tile.name = "given"}, %arg2: i32)

// A declaration gets no launcher.
// RUN: tile-compile two.mlir --function=first | FileCheck %s --check-prefix=LAUNCHER --implicit-check-not=declared
// LAUNCHER: first_launch(

// RUN: echo | not tile-compile - 2>&1 | FileCheck %s --check-prefix=EMPTY
// EMPTY: error: expected a func.func with a body, found none

// RUN: printf '\n// caf\351' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=LATIN
// LATIN: <stdin>:2:7: error: expected UTF-8 text, found the byte 0xe9
// RUN: printf 'f\000u\000' | not tile-compile - 2>&1 | FileCheck %s --check-prefix=WIDE
// WIDE: <stdin>:1:2: error: expected UTF-8 text, found the byte 0x00

// A byte-order mark, CRLF, tabs and comments in any script change nothing.
// RUN: printf '\357\273\277' > windows.mlir
// RUN: sed 's|  |\t|g; s|$| // größe 行\r|' %examples/softmax.mlir >> windows.mlir
// RUN: tile-compile windows.mlir -o windows.cu
// RUN: tile-compile %examples/softmax.mlir | diff - windows.cu
// RUN: tile-opt windows.mlir --tile-to-threads -o windows.threads
// RUN: tile-opt %examples/softmax.mlir --tile-to-threads | diff - windows.threads

// RUN: awk 'BEGIN { while (n++ < 30000) print "module {" }' > deep.mlir
// RUN: not tile-compile deep.mlir 2>&1 | FileCheck %s --check-prefix=DEEP
// DEEP: deep.mlir:257:8: error: the text nests more than 256 deep

// RUN: awk 'BEGIN { print "#a0 = 0"; while (n++ < 30000) print "#a" n " = [#a" n - 1 "]" }' > aliases.mlir
// RUN: not tile-compile aliases.mlir 2>&1 | FileCheck %s --check-prefix=ALIASES
// ALIASES: aliases.mlir:258:10: error: the text nests more than 256 deep

// RUN: awk 'BEGIN { print "#m = affine_map<(i) -> ("; while (n++ < 30000) print "-"; print "i)>" }' > affine.mlir
// RUN: not tile-compile affine.mlir 2>&1 | FileCheck %s --check-prefix=AFFINE
// AFFINE: affine.mlir:256:1: error: the text nests more than 256 deep

// Comments, strings, lists of numbers and repeated aliases do not nest.
// RUN: awk 'BEGIN { while (n++ < 300) print "// {\n#a" n " = \"[\"" }' > shallow.mlir
// RUN: awk 'BEGIN { print "#list = array<i32: 0"; while (n++ < 300) print ", -1"; print ">" }' >> shallow.mlir
// RUN: awk 'BEGIN { print "#uses = [0"; while (n++ < 300) print ", [#list]"; print "]" }' >> shallow.mlir
// RUN: cat shallow.mlir two.mlir | tile-compile - --function=first --emit=mlir | grep @first

//--- undeclared.mlir
func.func @f() {
  %sum = arith.addi %a, %a : i32
  return
}

//--- invalid.mlir
func.func @f(%a: i32) {
  %wide = arith.extsi %a : i32 to i8
  return
}

//--- no-block.mlir
"gpu.module"() <{sym_name = "kernels"}> ({}) : () -> ()
func.func @f() attributes {uses = @kernels::@missing} {
  return
}

//--- two.mlir
func.func private @declared(i32)
func.func @first() {
  return
}
func.func @second(%count: i32, %ignored: i32 {tile.name = "given"}, %0: i32) {
  return
}
