// RUN: tile-opt %s --split-input-file --tile-form-fusions --tile-split-fusions --tile-choose-schedule \
// RUN:   -o %t.chosen
// RUN: FileCheck %s < %t.chosen
// RUN: tile-opt %t.chosen --split-input-file --tile-apply-schedule | FileCheck %s --check-prefix=NEST

// L2 cannot keep an operand, so blocks go down a band of rows.
// CHECK-LABEL: func.func @large(
// CHECK:       #tile.schedule<elementwise, tile = [128, 256], threads = 256, depth = 64, stages = 4, blocks = 132, band = 16>
// NEST-LABEL:  func.func @large(
// NEST:        tile.launch blocks({{.*}}) in (%c132{{.*}})
// NEST:          scf.for
// NEST:            scf.for
// NEST:              tile.gemm
// NEST:            } {tile.stages = 4
!a = tensor<4096x4096xbf16>
!c = tensor<4096x4096xf32>
func.func @large(%x: memref<4096x4096xbf16>, %y: memref<4096x4096xf32>) {
  %a = bufferization.to_tensor %x restrict : memref<4096x4096xbf16> to !a
  %c = tile.dot %a, %a : !a, !a -> !c
  bufferization.materialize_in_destination %c in writable %y : (!c, memref<4096x4096xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @many_rows(
// CHECK:       tile.dot
// CHECK:       tile.fold max
// CHECK:       #tile.schedule<looped, tile = [128, 256]
// CHECK-NOT:   tile.fusion
!a = tensor<67584x128xf16>
!b = tensor<1024x128xf16>
!c = tensor<67584x1024xf32>
func.func @many_rows(%x: memref<67584x128xf16>, %w: memref<1024x128xf16>, %y: memref<67584xf32>) {
  %a = bufferization.to_tensor %x restrict : memref<67584x128xf16> to !a
  %b = bufferization.to_tensor %w restrict : memref<1024x128xf16> to !b
  %c = tile.dot %a, %b : !a, !b -> !c
  %peaks = tile.fold max %c dim 1 : !c -> tensor<67584xf32>
  bufferization.materialize_in_destination %peaks in writable %y
      : (tensor<67584xf32>, memref<67584xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @few_rows(
// CHECK:       tile.fold max
// CHECK:       #tile.schedule<split
!a = tensor<256x512xf16>
!b = tensor<65536x512xf16>
!c = tensor<256x65536xf32>
func.func @few_rows(%x: memref<256x512xf16>, %w: memref<65536x512xf16>, %y: memref<256xf32>) {
  %a = bufferization.to_tensor %x restrict : memref<256x512xf16> to !a
  %b = bufferization.to_tensor %w restrict : memref<65536x512xf16> to !b
  %c = tile.dot %a, %b : !a, !b -> !c
  %peaks = tile.fold max %c dim 1 : !c -> tensor<256xf32>
  bufferization.materialize_in_destination %peaks in writable %y
      : (tensor<256xf32>, memref<256xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @long_sum(
// CHECK:       tile.dot {{.*}} part %{{.*}} of 16
// CHECK:       tile.reason = "the product is small, so blocks share its sum"
// CHECK-COUNT-15: arith.addf
!a = tensor<64x65536xf16>
!c = tensor<64x64xf32>
func.func @long_sum(%x: memref<64x65536xf16>, %y: memref<64x64xf32>) {
  %a = bufferization.to_tensor %x restrict : memref<64x65536xf16> to !a
  %c = tile.dot %a, %a : !a, !a -> !c
  bufferization.materialize_in_destination %c in writable %y : (!c, memref<64x64xf32>) -> ()
  return
}
