#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (0, 0)>
#map2 = affine_map<(d0, d1) -> (0, d1)>
#map3 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @main(%arg0: tensor<6x300xf32>, %arg1: tensor<300xf32>) -> tensor<6x300xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant dense<2.000000e+00> : tensor<1x1xf32>
    %cst_1 = arith.constant dense<0.00333333341> : tensor<1x1xf32>
    %cst_2 = arith.constant dense<9.99999997E-7> : tensor<1x1xf32>
    %0 = tensor.empty() : tensor<6x300xf32>
    %1 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %cst_0 : tensor<6x300xf32>, tensor<1x1xf32>) outs(%0 : tensor<6x300xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %14 = math.powf %in, %in_4 : f32
      linalg.yield %14 : f32
    } -> tensor<6x300xf32>
    %2 = tensor.empty() : tensor<6xf32>
    %3 = linalg.fill ins(%cst : f32) outs(%2 : tensor<6xf32>) -> tensor<6xf32>
    %reduced = linalg.reduce ins(%1 : tensor<6x300xf32>) outs(%3 : tensor<6xf32>) dimensions = [1] 
      (%in: f32, %init: f32) {
        %14 = arith.addf %in, %init : f32
        linalg.yield %14 : f32
      }
    %expanded = tensor.expand_shape %reduced [[0, 1]] output_shape [6, 1] : tensor<6xf32> into tensor<6x1xf32>
    %4 = tensor.empty() : tensor<6x1xf32>
    %5 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded, %cst_1 : tensor<6x1xf32>, tensor<1x1xf32>) outs(%4 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %14 = arith.mulf %in, %in_4 : f32
      linalg.yield %14 : f32
    } -> tensor<6x1xf32>
    %6 = tensor.empty() : tensor<6x1xf32>
    %7 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%5, %cst_2 : tensor<6x1xf32>, tensor<1x1xf32>) outs(%6 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %14 = arith.addf %in, %in_4 : f32
      linalg.yield %14 : f32
    } -> tensor<6x1xf32>
    %8 = tensor.empty() : tensor<6x1xf32>
    %9 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%7 : tensor<6x1xf32>) outs(%8 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %14 = math.rsqrt %in : f32
      linalg.yield %14 : f32
    } -> tensor<6x1xf32>
    %10 = tensor.empty() : tensor<6x300xf32>
    %11 = linalg.generic {indexing_maps = [#map, #map3, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %9 : tensor<6x300xf32>, tensor<6x1xf32>) outs(%10 : tensor<6x300xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %14 = arith.mulf %in, %in_4 : f32
      linalg.yield %14 : f32
    } -> tensor<6x300xf32>
    %expanded_3 = tensor.expand_shape %arg1 [[0, 1]] output_shape [1, 300] : tensor<300xf32> into tensor<1x300xf32>
    %12 = tensor.empty() : tensor<6x300xf32>
    %13 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%11, %expanded_3 : tensor<6x300xf32>, tensor<1x300xf32>) outs(%12 : tensor<6x300xf32>) {
    ^bb0(%in: f32, %in_4: f32, %out: f32):
      %14 = arith.mulf %in, %in_4 : f32
      linalg.yield %14 : f32
    } -> tensor<6x300xf32>
    return %13 : tensor<6x300xf32>
  }
}

