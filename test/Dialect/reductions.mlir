// RUN: tile-opt %s | tile-opt | FileCheck %s
// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | FileCheck %s
// RUN: tile-opt %s --emit-bytecode | tile-opt | FileCheck %s

!matrix = !tile.fragment<4x96xf32>
!rows = !tile.fragment<4xf32>
!positions = !tile.fragment<4xi64>
!partial = memref<1xf32, #gpu.address_space<private>>

// CHECK-LABEL: tile.reducer @last identity {
// CHECK-NOT: map
// CHECK: } combine {
// CHECK-NEXT: ^bb0(%{{.*}}: f32, %[[LATER:.*]]: f32):
// CHECK-NEXT: tile.yield %[[LATER]] : f32
// CHECK-NEXT: }{{$}}
tile.reducer @last identity {
  %zero = arith.constant 0.0 : f32
  tile.yield %zero : f32
} combine {
^bb0(%earlier: f32, %later: f32):
  tile.yield %later : f32
}

// CHECK-LABEL: tile.reducer @dot commutative monotonic identity {
// CHECK: } map {
// CHECK-NEXT: ^bb0(%{{.*}}: f32, %{{.*}}: f32, %{{.*}}: index):
// CHECK: } combine {
// CHECK: } finish {
// CHECK: math.sqrt
tile.reducer @dot commutative monotonic identity {
  %zero = arith.constant 0.0 : f32
  tile.yield %zero : f32
} map {
^bb0(%x: f32, %y: f32, %position: index):
  %product = arith.mulf %x, %y : f32
  tile.yield %product : f32
} combine {
^bb0(%a: f32, %b: f32):
  %sum = arith.addf %a, %b : f32
  tile.yield %sum : f32
} finish {
^bb0(%sum: f32):
  %root = math.sqrt %sum : f32
  tile.yield %root : f32
}

// CHECK-LABEL: func.func @dims(
func.func @dims(%n: index, %y: memref<f32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !matrix
    %out = tile.alloc : !rows
    %kept = tile.alloc : !tile.fragment<4x1xf32>
    // CHECK: tile.reduce sum %tile into %out : !tile.fragment<4x96xf32>, !tile.fragment<4xf32>
    tile.reduce sum %tile into %out : !matrix, !rows
    // CHECK: tile.reduce sum %tile into %kept dim -1 :
    tile.reduce sum %tile into %kept dim -1 : !matrix, !tile.fragment<4x1xf32>
    // CHECK: tile.reduce sum %tile into %out dim 1 :
    tile.reduce sum %tile into %out dim [1] : !matrix, !rows
    // CHECK: tile.reduce sum %tile into %arg1 dim [1, 0] : !tile.fragment<4x96xf32>, memref<f32>
    tile.reduce sum %tile into %y dim [1, 0] : !matrix, memref<f32>
  }
  return
}

// CHECK-LABEL: func.func @options(
func.func @options(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !matrix
    %out = tile.alloc : !rows
    %variance = tile.alloc : !rows
    %partial = tile.alloc : !partial
    // CHECK: tile.reduce max %tile into %out {clear = false, nan_propagate} :
    tile.reduce max %tile into %out {clear = false, nan_propagate} : !matrix, !rows
    // CHECK: tile.reduce welford %tile into %out, %variance {accumulator = f32, correction = 1 : i64, fast_div} :
    tile.reduce welford %tile into %out, %variance {accumulator = f32, correction = 1, fast_div}
        : !matrix, !rows, !rows
    // CHECK: tile.reduce @dot %tile, %tile into %out :
    tile.reduce @dot %tile, %tile into %out : !matrix, !matrix, !rows
    // CHECK: tile.reduce sum %tile into %out dim 1 partials(%partial : memref<1xf32, #gpu.address_space<private>>) :
    tile.reduce sum %tile into %out dim 1 partials(%partial : !partial) : !matrix, !rows
  }
  return
}

// CHECK-LABEL: func.func @carried(
func.func @carried(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !matrix
    %out = tile.alloc : !rows
    %where = tile.alloc : !positions
    %partial = tile.alloc : !partial
    // CHECK: %[[SUM:.*]] = tile.reduce_begin sum partials(%partial : memref<1xf32, #gpu.address_space<private>>)
    // CHECK: tile.reduce_update %tile into %[[SUM]] : !tile.fragment<4x96xf32>
    // CHECK: tile.reduce_finish %[[SUM]] into %out {clear = false} : !tile.fragment<4xf32>
    %sum = tile.reduce_begin sum partials(%partial : !partial)
    tile.reduce_update %tile into %sum : !matrix
    tile.reduce_finish %sum into %out {clear = false} : !rows
    // CHECK: %[[BEST:.*]] = tile.reduce_begin argmax dim 1 {nan_propagate}
    // CHECK: tile.reduce_update %tile into %[[BEST]] at %arg0 :
    // CHECK: tile.reduce_finish %[[BEST]] into %where, %out : !tile.fragment<4xi64>, !tile.fragment<4xf32>
    %best = tile.reduce_begin argmax dim 1 {nan_propagate}
    tile.reduce_update %tile into %best at %n : !matrix
    tile.reduce_finish %best into %where, %out : !positions, !rows
  }
  return
}

// CHECK-LABEL: func.func @scans(
func.func @scans(%n: index, %y: memref<4x96xf16>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !matrix
    %out = tile.alloc : !rows
    %partial = tile.alloc : !partial
    // CHECK: tile.cumsum %tile : !tile.fragment<4x96xf32>
    tile.cumsum %tile : !matrix
    // CHECK: tile.cumsum %tile into %arg1 dim 1 reverse {accumulator = f64} : !tile.fragment<4x96xf32>, memref<4x96xf16>
    tile.cumsum %tile into %y dim 1 reverse {accumulator = f64} : !matrix, memref<4x96xf16>
    // CHECK: tile.scan @last %tile dim 1 exclusive reverse
    // CHECK-SAME: carry_in(%out : !tile.fragment<4xf32>) carry_out(%out : !tile.fragment<4xf32>) :
    tile.scan @last %tile dim 1 carry_out(%out : !rows) reverse exclusive carry_in(%out : !rows)
        : !matrix
    // CHECK: tile.scan @dot %tile, %tile into %tile at %arg0 partials(%partial :
    tile.scan @dot %tile, %tile into %tile at %n partials(%partial : !partial)
        : !matrix, !matrix, !matrix
  }
  return
}

// CHECK-LABEL: func.func @kinds(
func.func @kinds(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !matrix
    %out = tile.alloc : !rows
    %where = tile.alloc : !positions
    %bits = tile.alloc : !tile.fragment<4x96xi8>
    %spread = tile.alloc : !rows
    // CHECK: tile.reduce sum %
    tile.reduce sum %tile into %out : !matrix, !rows
    // CHECK: tile.reduce prod %
    tile.reduce prod %tile into %out : !matrix, !rows
    // CHECK: tile.reduce max %
    tile.reduce max %tile into %out : !matrix, !rows
    // CHECK: tile.reduce min %
    tile.reduce min %tile into %out : !matrix, !rows
    // CHECK: tile.reduce abssum %
    tile.reduce abssum %tile into %out : !matrix, !rows
    // CHECK: tile.reduce absmax %
    tile.reduce absmax %tile into %out : !matrix, !rows
    // CHECK: tile.reduce sumsquare %
    tile.reduce sumsquare %tile into %out : !matrix, !rows
    // CHECK: tile.reduce l2 %
    tile.reduce l2 %tile into %out : !matrix, !rows
    // CHECK: tile.reduce mean %
    tile.reduce mean %tile into %out : !matrix, !rows
    // CHECK: tile.reduce logsum %
    tile.reduce logsum %tile into %out : !matrix, !rows
    // CHECK: tile.reduce logsumexp %
    tile.reduce logsumexp %tile into %out : !matrix, !rows
    // CHECK: tile.reduce welford %
    tile.reduce welford %tile into %out, %spread, %where : !matrix, !rows, !rows, !positions
    // CHECK: tile.reduce moments %
    tile.reduce moments %tile into %out, %spread, %where : !matrix, !rows, !rows, !positions
    // CHECK: tile.reduce argmax %
    tile.reduce argmax %tile into %where : !matrix, !positions
    // CHECK: tile.reduce argmin %
    tile.reduce argmin %tile into %where : !matrix, !positions
    // CHECK: tile.reduce bitand %
    tile.reduce bitand %bits into %where : !tile.fragment<4x96xi8>, !positions
    // CHECK: tile.reduce bitor %
    tile.reduce bitor %bits into %where : !tile.fragment<4x96xi8>, !positions
    // CHECK: tile.reduce bitxor %
    tile.reduce bitxor %bits into %where : !tile.fragment<4x96xi8>, !positions
    // CHECK: tile.reduce any %
    tile.reduce any %bits into %where : !tile.fragment<4x96xi8>, !positions
    // CHECK: tile.reduce all %
    tile.reduce all %bits into %where : !tile.fragment<4x96xi8>, !positions
  }
  return
}

// CHECK-LABEL: func.func @accumulations(
func.func @accumulations(%n: index, %value: f32, %byte: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %out = tile.alloc : !rows
    %where = tile.alloc : !positions
    %totals = tile.alloc : !tile.fragment<1xf32>
    %partial = tile.alloc : !partial
    // CHECK: tile.accumulate sum %arg2 into %out[%arg0] : ui8, !tile.fragment<4xf32>
    tile.accumulate sum %byte into %out[%n] : ui8, !rows
    // CHECK: tile.accumulate argmax %arg1 at %arg0 into %out, %where[%arg0] {nan_propagate} : f32,
    tile.accumulate argmax %value at %n into %out, %where[%n] {nan_propagate}
        : f32, !rows, !positions
    // CHECK: tile.accumulate @dot %arg1, %arg1 at %arg0 into %out[%arg0] : f32, f32, !tile.fragment<4xf32>
    tile.accumulate @dot %value, %value at %n into %out[%n] : f32, f32, !rows
    // CHECK: into %out[%arg0] totals(%totals : !tile.fragment<1xf32>) partials(%partial :
    tile.accumulate max %value into %out[%n] totals(%totals : !tile.fragment<1xf32>) partials(%partial : !partial)
        : f32, !rows
  }
  return
}

// CHECK-LABEL: func.func @warp_reductions(
func.func @warp_reductions(%n: index, %value: f32, %byte: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.warp_reduce max %arg2 : ui8
    %largest = tile.warp_reduce max %byte : ui8
    // CHECK: tile.warp_reduce mean %arg1 {fast_div} : f32
    %mean = tile.warp_reduce mean %value {fast_div} : f32
    // CHECK: tile.warp_reduce @last %arg1 : f32
    %last = tile.warp_reduce @last %value : f32
  }
  return
}
