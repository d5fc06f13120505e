// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-form-fusions

func.func @tensor_argument(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4xf32>, %given: tensor<4x96xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  // expected-error @below {{is not ready for this pass; run 'convert-linalg-to-tile' first}}
  %y = tile.fold sum %given dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @unknown_op(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4xf32>, %value: f32, %at: index) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %sums = tile.fold sum %x dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  // expected-error @below {{is not among the ops on tensors that Tilefold takes}}
  %y = tensor.insert %value into %sums[%at] : tensor<4xf32>
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @not_associative(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %first = tile.fold max %x dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  // expected-error @below {{is not ready for this pass; run 'convert-linalg-to-tile' first}}
  %y = linalg.reduce ins(%x : tensor<4x96xf32>) outs(%first : tensor<4xf32>) dimensions = [1] (%element: f32, %so_far: f32) {
    %next = math.powf %so_far, %element : f32
    linalg.yield %next : f32
  }
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @effect_between(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %y = tile.fold sum %x dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  tile.cumsum %x_buffer dim 1 : memref<4x96xf32>
  // expected-error @below {{is not ready for this pass; run 'convert-linalg-to-tile' first}}
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}

// -----

func.func @reads_a_result(%x_buffer: memref<4x96xf32>, %y_buffer: memref<4xf32>, %other: memref<4xf32>) {
  %x = bufferization.to_tensor %x_buffer restrict : memref<4x96xf32> to tensor<4x96xf32>
  %sums = tile.fold sum %x dim 1 : tensor<4x96xf32> -> tensor<4xf32>
  bufferization.materialize_in_destination %sums in writable %other : (tensor<4xf32>, memref<4xf32>) -> ()
  // expected-error @below {{reads a result's memref; use the tensor instead}}
  %y = bufferization.to_tensor %other restrict : memref<4xf32> to tensor<4xf32>
  bufferization.materialize_in_destination %y in writable %y_buffer : (tensor<4xf32>, memref<4xf32>) -> ()
  return
}
