#map = affine_map<() -> ()>
#map1 = affine_map<(d0, d1) -> (d0, d1)>
#map2 = affine_map<(d0, d1) -> (d0)>
module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<6x300xf32>, %arg1: tensor<i32>) -> (tensor<6xf32> {jax.result_info = "result"}) {
    %cst = arith.constant dense<0> : tensor<i32>
    %0 = tensor.empty() : tensor<i1>
    %c0_i32 = arith.constant 0 : i32
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = []} ins(%arg1 : tensor<i32>) outs(%0 : tensor<i1>) {
    ^bb0(%in: i32, %out: i1):
      %15 = arith.cmpi slt, %in, %c0_i32 : i32
      linalg.yield %15 : i1
    } -> tensor<i1>
    %cst_0 = arith.constant dense<300> : tensor<i32>
    %2 = tensor.empty() : tensor<i32>
    %c300_i32 = arith.constant 300 : i32
    %3 = linalg.generic {indexing_maps = [#map, #map], iterator_types = []} ins(%arg1 : tensor<i32>) outs(%2 : tensor<i32>) {
    ^bb0(%in: i32, %out: i32):
      %15 = arith.addi %in, %c300_i32 : i32
      linalg.yield %15 : i32
    } -> tensor<i32>
    %4 = tensor.empty() : tensor<i32>
    %5 = linalg.generic {indexing_maps = [#map, #map, #map, #map], iterator_types = []} ins(%1, %3, %arg1 : tensor<i1>, tensor<i32>, tensor<i32>) outs(%4 : tensor<i32>) {
    ^bb0(%in: i1, %in_9: i32, %in_10: i32, %out: i32):
      %15 = arith.select %in, %in_9, %in_10 : i32
      linalg.yield %15 : i32
    } -> tensor<i32>
    %cst_1 = arith.constant dense<0> : tensor<i32>
    %extracted = tensor.extract %cst_1[] : tensor<i32>
    %6 = arith.index_cast %extracted : i32 to index
    %c0 = arith.constant 0 : index
    %c0_2 = arith.constant 0 : index
    %c6 = arith.constant 6 : index
    %c6_3 = arith.constant 6 : index
    %c0_4 = arith.constant 0 : index
    %7 = arith.maxsi %6, %c0 : index
    %8 = arith.minsi %7, %c0_4 : index
    %extracted_5 = tensor.extract %5[] : tensor<i32>
    %9 = arith.index_cast %extracted_5 : i32 to index
    %c0_6 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c300 = arith.constant 300 : index
    %c50 = arith.constant 50 : index
    %c250 = arith.constant 250 : index
    %10 = arith.maxsi %9, %c0_6 : index
    %11 = arith.minsi %10, %c250 : index
    %extracted_slice = tensor.extract_slice %arg0[%8, %11] [6, 50] [1, 1] : tensor<6x300xf32> to tensor<6x50xf32>
    %cst_7 = arith.constant dense<0.000000e+00> : tensor<f32>
    %cst_8 = arith.constant 0.000000e+00 : f32
    %12 = tensor.empty() : tensor<6xf32>
    %13 = linalg.fill ins(%cst_8 : f32) outs(%12 : tensor<6xf32>) -> tensor<6xf32>
    %14 = linalg.generic {indexing_maps = [#map1, #map2], iterator_types = ["parallel", "reduction"]} ins(%extracted_slice : tensor<6x50xf32>) outs(%13 : tensor<6xf32>) {
    ^bb0(%in: f32, %out: f32):
      %from_elements = tensor.from_elements %in : tensor<f32>
      %from_elements_9 = tensor.from_elements %out : tensor<f32>
      %extracted_10 = tensor.extract %from_elements_9[] : tensor<f32>
      %extracted_11 = tensor.extract %from_elements[] : tensor<f32>
      %15 = arith.addf %extracted_10, %extracted_11 : f32
      %from_elements_12 = tensor.from_elements %15 : tensor<f32>
      %extracted_13 = tensor.extract %from_elements_12[] : tensor<f32>
      linalg.yield %extracted_13 : f32
    } -> tensor<6xf32>
    return %14 : tensor<6xf32>
  }
}

