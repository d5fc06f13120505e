// RUN: tile-opt %s --convert-linalg-to-tile --split-input-file --verify-diagnostics | FileCheck %s

// A fill with the identity is part of the reduction.
// CHECK-LABEL: func @row_sum
// CHECK-NOT: tile.fusion
// CHECK: tile.fusion
// CHECK-NEXT: %[[X:.*]] = tile.load
// CHECK-NEXT: %[[SUM:.*]] = tile.fold sum %[[X]] dim 1 :
// CHECK-NEXT: tile.store %[[SUM]]
// CHECK-NOT: tile.fusion
func.func @row_sum(%x: memref<?x4096xf32>, %y: memref<?xf32>) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%y : memref<?xf32>)
  linalg.reduce { arith.addf } ins(%x : memref<?x4096xf32>) outs(%y : memref<?xf32>) dimensions = [1]
  return
}

// -----

// Without one, the result joins what the output held.
// CHECK-LABEL: func @column_max
// CHECK: %[[MAX:.*]] = tile.fold max {{.*}} dim 0 {nan_propagate}
// CHECK: %[[OLD:.*]] = tile.load {{.*}} : memref<8xf32
// CHECK: arith.maximumf %[[OLD]], %[[MAX]]
func.func @column_max(%x: memref<100x8xf32>, %y: memref<8xf32>) {
  linalg.reduce { arith.maximumf } ins(%x : memref<100x8xf32>) outs(%y : memref<8xf32>) dimensions = [0]
  return
}

// -----

// A broadcast input lacks an index.
// CHECK-LABEL: func @gemv
// CHECK: tile.fusion (%[[I:.*]], %[[J:.*]]) in (64, 512)
// CHECK-NEXT: tile.load %{{.*}}[%[[I]], %[[J]]]
// CHECK-NEXT: tile.load %{{.*}}[%[[J]]]
// CHECK-NEXT: %[[TERM:.*]] = arith.mulf
// CHECK: tile.fold sum %[[TERM]] dim 1
func.func @gemv(%a: memref<64x512xf32>, %x: memref<512xf32>, %y: memref<64xf32>) {
  linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (j)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%a, %x : memref<64x512xf32>, memref<512xf32>) outs(%y : memref<64xf32>) {
  ^body(%left: f32, %right: f32, %sum: f32):
    %term = arith.mulf %left, %right : f32
    %next = arith.addf %sum, %term : f32
    linalg.yield %next : f32
  }
  return
}

// -----

// Selects that keep the first of the largest are an argmax.
// CHECK-LABEL: func @argmax
// CHECK: tile.fold argmax
func.func @argmax(%x: memref<4x999xf32>, %best: memref<4xf32>, %at: memref<4xi32>) {
  linalg.generic {
      indexing_maps = [affine_map<(i, j) -> (i, j)>, affine_map<(i, j) -> (i)>, affine_map<(i, j) -> (i)>],
      iterator_types = ["parallel", "reduction"]}
      ins(%x : memref<4x999xf32>) outs(%best, %at : memref<4xf32>, memref<4xi32>) {
  ^body(%value: f32, %largest: f32, %where: i32):
    %j = linalg.index 1 : index
    %here = arith.index_cast %j : index to i32
    %wins = arith.cmpf ogt, %value, %largest : f32
    %new_largest = arith.select %wins, %value, %largest : f32
    %new_where = arith.select %wins, %here, %where : i32
    linalg.yield %new_largest, %new_where : f32, i32
  }
  return
}

// -----

// CHECK-LABEL: func @scaled_sum
// CHECK: tile.fusion {{.*}} in (6, 700)
// CHECK: %[[TERM:.*]] = arith.mulf %{{.*}}, %arg1
// CHECK: tile.fold sum %[[TERM]] dim 1
func.func @scaled_sum(%x: memref<6x700xf32>, %scale: f32, %y: memref<6xf32>) {
  linalg.reduce ins(%x : memref<6x700xf32>) outs(%y : memref<6xf32>) dimensions = [1]
    (%value: f32, %sum: f32) {
      %term = arith.mulf %value, %scale : f32
      %next = arith.addf %sum, %term : f32
      linalg.yield %next : f32
    }
  return
}

// -----

// CHECK-LABEL: func @alternating
// CHECK: tile.parallel
// CHECK: scf.for
// CHECK: arith.subf
func.func @alternating(%x: memref<6x700xf32>, %y: memref<6xf32>) {
  // expected-warning @below {{this body is not known to be associative, because of its 'arith.subf', so one thread computes each result, in order}}
  linalg.reduce ins(%x : memref<6x700xf32>) outs(%y : memref<6xf32>) dimensions = [1]
    (%value: f32, %old: f32) {
      // expected-note @below {{threads can share a sum}}
      %next = arith.subf %value, %old : f32
      linalg.yield %next : f32
    }
  return
}

// -----

// A sum of counters is a view whose rows overlap.
// CHECK-LABEL: func @convolution
// CHECK: tile.strided_view %arg0 offset [0] extents [96, 5] strides [1, 1]
// CHECK: tile.fold sum
func.func @convolution(%x: memref<100xf32>, %taps: memref<5xf32>, %y: memref<96xf32>) {
  linalg.conv_1d ins(%x, %taps : memref<100xf32>, memref<5xf32>) outs(%y : memref<96xf32>)
  return
}

// -----

// CHECK-LABEL: func @softmax_of_any_length
// CHECK: tile.fusion
// CHECK: tile.fold max
// CHECK: math.exp
// CHECK: tile.fold sum
// CHECK-NOT: tile.fusion
func.func @softmax_of_any_length(%x: memref<8x?xf32>, %y: memref<8x?xf32>) {
  linalg.softmax dimension(1) ins(%x : memref<8x?xf32>) outs(%y : memref<8x?xf32>)
  return
}

// -----

// CHECK-LABEL: func @temporary
// CHECK-NOT: {{tile.workspace|memref.alloc}}
// CHECK: tile.fusion
// CHECK-NEXT: tile.load
// CHECK-NEXT: math.exp
// CHECK-NEXT: tile.store
// CHECK-NOT: {{tile.fusion|memref.dealloc}}
func.func @temporary(%x: memref<64xf32>, %y: memref<64xf32>) {
  %between = memref.alloc() : memref<64xf32>
  linalg.exp ins(%x : memref<64xf32>) outs(%between : memref<64xf32>)
  memref.copy %between, %y : memref<64xf32> to memref<64xf32>
  memref.dealloc %between : memref<64xf32>
  return
}

// -----

// Another element than the one just stored goes through memory.
// CHECK-LABEL: func @shifted_temporary
// CHECK: tile.workspace
// CHECK-COUNT-2: tile.fusion
func.func @shifted_temporary(%x: memref<64xf32>, %y: memref<63xf32>) {
  %between = memref.alloc() : memref<64xf32>
  linalg.exp ins(%x : memref<64xf32>) outs(%between : memref<64xf32>)
  %rest = memref.subview %between[1] [63] [1] : memref<64xf32> to memref<63xf32, strided<[1], offset: 1>>
  memref.copy %rest, %y : memref<63xf32, strided<[1], offset: 1>> to memref<63xf32>
  return
}

// -----

// CHECK-LABEL: func @reshaped
// CHECK-NOT: {{memref.(collapse|expand)_shape|affine.apply}}
// CHECK: tile.fold sum
func.func @reshaped(%x: memref<?x4x50xf32>, %y: memref<?x2xf32>) {
  %c0 = arith.constant 0 : index
  %flat = memref.collapse_shape %x [[0], [1, 2]] : memref<?x4x50xf32> into memref<?x200xf32>
  %rows = memref.dim %flat, %c0 : memref<?x200xf32>
  %half = affine.apply affine_map<()[n] -> (n floordiv 2)>()[%rows]
  %pairs = memref.expand_shape %flat [[0, 1], [2]] output_shape [%half, 2, 200]
      : memref<?x200xf32> into memref<?x2x200xf32>
  linalg.reduce { arith.addf } ins(%pairs : memref<?x2x200xf32>) outs(%y : memref<?x2xf32>) dimensions = [2]
  return
}

// -----

memref.global "private" constant @threes : memref<4xf32> = dense<3.0>

// CHECK-LABEL: func @constant_and_stack
// CHECK-NOT: {{memref.(get_global|alloca)|linalg\.}}
// CHECK: arith.constant 3.0
// CHECK-NOT: {{memref.(get_global|alloca)|linalg\.}}
func.func @constant_and_stack(%x: memref<8x4xf32>, %y: memref<4x8xf32>) {
  %threes = memref.get_global @threes : memref<4xf32>
  %wide = memref.alloca() : memref<4x8xf32>
  linalg.broadcast ins(%threes : memref<4xf32>) outs(%wide : memref<4x8xf32>) dimensions = [1]
  linalg.transpose ins(%x : memref<8x4xf32>) outs(%y : memref<4x8xf32>) permutation = [1, 0]
  linalg.map { arith.mulf } ins(%y, %wide : memref<4x8xf32>, memref<4x8xf32>) outs(%y : memref<4x8xf32>)
  return
}

// -----

// CHECK-LABEL: func @no_linalg
// CHECK: memref.alloc
func.func @no_linalg() -> memref<4xf32> {
  %kept = memref.alloc() : memref<4xf32>
  return %kept : memref<4xf32>
}
