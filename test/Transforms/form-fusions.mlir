// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-form-fusions \
// RUN:   | FileCheck %s --implicit-check-not=tile.fusion --implicit-check-not=tile.workspace \
// RUN:       --implicit-check-not=linalg --implicit-check-not='tensor<'

// A producer, a fold, a broadcast and a consumer, with two results.

// CHECK-LABEL: func.func @normalize
// CHECK: tile.fusion (%[[I:.*]], %[[J:.*]]) in (4, 96)
// CHECK: arith.mulf
// CHECK: %[[SUM:[0-9]+]] = tile.fold sum {{.*}} dim 1
// CHECK-DAG: tile.store %[[SUM]], %{{.*}}[%[[I]]]
// CHECK-DAG: %[[Y:[0-9]+]] = arith.divf %{{.*}}, %[[SUM]]
// CHECK-DAG: tile.store %[[Y]], %{{.*}}[%[[I]], %[[J]]]
func.func @normalize(%x_buffer: memref<4x96xf32>, %sum_buffer: memref<4xf32>, %y_buffer: memref<4x96xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %empty = tensor.empty() : tensor<4x96xf32>
  %squares = linalg.mul ins(%x, %x : tensor<4x96xf32>, tensor<4x96xf32>) outs(%empty : tensor<4x96xf32>) -> tensor<4x96xf32>
  %sum = tile.fold sum %squares dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  %spread = linalg.broadcast ins(%sum : tensor<4xf32>) outs(%empty : tensor<4x96xf32>) dimensions = [1]
  %y = linalg.div ins(%x, %spread : tensor<4x96xf32>, tensor<4x96xf32>) outs(%empty : tensor<4x96xf32>) -> tensor<4x96xf32>
  bufferization.materialize_in_destination %sum in writable %sum_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4x96xf32>, memref<4x96xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @softmax
// CHECK: tile.fusion
// CHECK: tile.fold max {{.*}} dim 1
// CHECK: math.exp
// CHECK: tile.fold sum {{.*}} dim 1
// CHECK: arith.divf
func.func @softmax(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4x96xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %empty = tensor.empty() : tensor<4x96xf32>
  %y = linalg.softmax dimension(1) ins(%x : tensor<4x96xf32>) outs(%empty : tensor<4x96xf32>) -> tensor<4x96xf32>
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4x96xf32>, memref<4x96xf32>) -> ()
  return
}

// -----

// A slice and a reshape become strides, and split the iteration space.

// CHECK-LABEL: func.func @views
// CHECK: tile.strided_view %arg0
// CHECK: tile.fusion {{.*}} in (4, 6, 8)
// CHECK: tile.fold max {{.*}} dim 2
func.func @views(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4x6xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %odd = tensor.extract_slice %x[0, 1] [4, 48] [1, 2] : tensor<4x96xf32> to tensor<4x48xf32>
  %groups = tensor.expand_shape %odd [[0], [1, 2]] output_shape [4, 6, 8] : tensor<4x48xf32> into tensor<4x6x8xf32>
  %y = tile.fold max %groups dim 2 : tensor<4x6x8xf32> -> tensor<4x6xf32>
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4x6xf32>, memref<4x6xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @gather
// CHECK: tile.fusion
// CHECK: %[[LABEL:[0-9]+]] = tile.load {{.*}} : memref<4xi32
// CHECK: %[[AT:[0-9]+]] = arith.index_cast %[[LABEL]]
// CHECK: tile.load {{.*}}%[[AT]]]
func.func @gather(%table_buffer: memref<96xf32>, %labels_buffer: memref<4xi32>, %y_buffer: memref<4xf32>) {
  %table = bufferization.to_tensor %table_buffer restrict : memref<96xf32> to tensor<96xf32>
  %labels = bufferization.to_tensor %labels_buffer restrict : memref<4xi32> to tensor<4xi32>
  %empty = tensor.empty() : tensor<4xf32>
  %y = linalg.map ins(%labels : tensor<4xi32>) outs(%empty : tensor<4xf32>) (%label: i32, %old: f32) {
    %at = arith.index_cast %label : i32 to index
    %found = tensor.extract %table[%at] : tensor<96xf32>
    linalg.yield %found : f32
  }
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @scan_then_fold
// CHECK: tile.fusion
// CHECK: tile.prefix sum {{.*}} dim 1 reverse
// CHECK: tile.fold max {{.*}} dim 1
func.func @scan_then_fold(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %sums = tile.prefix sum %x dim 1 reverse : tensor<4x96xf32> -> tensor<4x96xf32>
  %y = tile.fold max %sums dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @rows_and_columns
// CHECK: tile.fusion
// CHECK-DAG: tile.fold sum {{.*}} dim 1
// CHECK-DAG: tile.fold max {{.*}} dim 0
func.func @rows_and_columns(%x_buffer: memref<4x96xf32>, %rows_buffer: memref<4xf32>, %columns_buffer: memref<96xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %rows = tile.fold sum %x dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  %columns = tile.fold max %x dim 0 : tensor<4x96xf32> -> tensor<96xf32>
  bufferization.materialize_in_destination %rows in writable %rows_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  bufferization.materialize_in_destination %columns in writable %columns_buffer : (tensor<96xf32>, memref<96xf32>) -> ()
  return
}

// -----

// Beside a fold of the rows, a fold of everything goes along them and then down.

// CHECK-LABEL: func.func @rows_and_total
// CHECK: tile.fusion
// CHECK: %[[ROW:[0-9]+]] = tile.fold sumsquare {{.*}} dim 1
// CHECK: tile.fold sum %[[ROW]] dim 0
func.func @rows_and_total(%x_buffer: memref<4x96xf32>, %rows_buffer: memref<4xf32>, %total_buffer: memref<f32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %rows = tile.fold max %x dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  %total = tile.fold sumsquare %x dim [0, 1] : tensor<4x96xf32> -> tensor<f32>
  bufferization.materialize_in_destination %rows in writable %rows_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  bufferization.materialize_in_destination %total in writable %total_buffer : (tensor<f32>, memref<f32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @needs_rows_and_columns
// CHECK: tile.workspace
// CHECK: tile.fusion
// CHECK: tile.reason = "what follows needs its whole result, and runs along other dimensions"
// CHECK: tile.fusion
// CHECK: arith.addf
func.func @needs_rows_and_columns(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4x96xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %empty = tensor.empty() : tensor<4x96xf32>
  %rows = tile.fold sum %x dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  %columns = tile.fold sum %x dim 0 : tensor<4x96xf32> -> tensor<96xf32>
  %across = linalg.broadcast ins(%rows : tensor<4xf32>) outs(%empty : tensor<4x96xf32>) dimensions = [1]
  %down = linalg.broadcast ins(%columns : tensor<96xf32>) outs(%empty : tensor<4x96xf32>) dimensions = [0]
  %y = linalg.add ins(%across, %down : tensor<4x96xf32>, tensor<4x96xf32>) outs(%empty : tensor<4x96xf32>) -> tensor<4x96xf32>
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4x96xf32>, memref<4x96xf32>) -> ()
  return
}

// -----

// CHECK-LABEL: func.func @unrelated_results
// CHECK: tile.fusion
// CHECK: tile.reason = "the next result has another iteration space"
// CHECK: tile.fusion
func.func @unrelated_results(%x_buffer: memref<4xf32>, %y_buffer: memref<96xf32>, %first_buffer: memref<4xf32>, %second_buffer: memref<96xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4xf32> to tensor<4xf32>
  %y = bufferization.to_tensor %y_buffer restrict : memref<96xf32> to tensor<96xf32>
  %first = tile.prefix sum %x dim 0 : tensor<4xf32> -> tensor<4xf32>
  %second = tile.prefix sum %y dim 0 : tensor<96xf32> -> tensor<96xf32>
  bufferization.materialize_in_destination %first in writable %first_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  bufferization.materialize_in_destination %second in writable %second_buffer : (tensor<96xf32>, memref<96xf32>) -> ()
  return
}
