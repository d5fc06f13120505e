#map = affine_map<(d0, d1) -> (d0, d1)>
#map1 = affine_map<(d0, d1) -> (0, d1)>
#map2 = affine_map<(d0, d1) -> (d0, 0)>
module {
  func.func @main(%arg0: tensor<6x300xf32>, %arg1: tensor<300xf32>, %arg2: tensor<300xf32>) -> tensor<6x300xf32> {
    %cst = arith.constant 0.000000e+00 : f32
    %cst_0 = arith.constant 0.000000e+00 : f64
    %cst_1 = arith.constant dense<0.0033333333333333335> : tensor<1x1xf64>
    %cst_2 = arith.constant dense<0.00333333341> : tensor<1x1xf32>
    %cst_3 = arith.constant dense<9.99999974E-6> : tensor<1x1xf32>
    %0 = tensor.empty() : tensor<6x300xf64>
    %1 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0 : tensor<6x300xf32>) outs(%0 : tensor<6x300xf64>) {
    ^bb0(%in: f32, %out: f64):
      %32 = arith.extf %in : f32 to f64
      linalg.yield %32 : f64
    } -> tensor<6x300xf64>
    %2 = tensor.empty() : tensor<6xf64>
    %3 = linalg.fill ins(%cst_0 : f64) outs(%2 : tensor<6xf64>) -> tensor<6xf64>
    %reduced = linalg.reduce ins(%1 : tensor<6x300xf64>) outs(%3 : tensor<6xf64>) dimensions = [1] 
      (%in: f64, %init: f64) {
        %32 = arith.addf %in, %init : f64
        linalg.yield %32 : f64
      }
    %expanded = tensor.expand_shape %reduced [[0, 1]] output_shape [6, 1] : tensor<6xf64> into tensor<6x1xf64>
    %4 = tensor.empty() : tensor<6x1xf64>
    %5 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded, %cst_1 : tensor<6x1xf64>, tensor<1x1xf64>) outs(%4 : tensor<6x1xf64>) {
    ^bb0(%in: f64, %in_10: f64, %out: f64):
      %32 = arith.mulf %in, %in_10 : f64
      linalg.yield %32 : f64
    } -> tensor<6x1xf64>
    %6 = tensor.empty() : tensor<6x300xf64>
    %7 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%1, %5 : tensor<6x300xf64>, tensor<6x1xf64>) outs(%6 : tensor<6x300xf64>) {
    ^bb0(%in: f64, %in_10: f64, %out: f64):
      %32 = arith.subf %in, %in_10 : f64
      linalg.yield %32 : f64
    } -> tensor<6x300xf64>
    %8 = tensor.empty() : tensor<6x300xf64>
    %9 = linalg.generic {indexing_maps = [#map, #map, #map], iterator_types = ["parallel", "parallel"]} ins(%7, %7 : tensor<6x300xf64>, tensor<6x300xf64>) outs(%8 : tensor<6x300xf64>) {
    ^bb0(%in: f64, %in_10: f64, %out: f64):
      %32 = arith.mulf %in, %in_10 : f64
      linalg.yield %32 : f64
    } -> tensor<6x300xf64>
    %10 = tensor.empty() : tensor<6xf64>
    %11 = linalg.fill ins(%cst_0 : f64) outs(%10 : tensor<6xf64>) -> tensor<6xf64>
    %reduced_4 = linalg.reduce ins(%9 : tensor<6x300xf64>) outs(%11 : tensor<6xf64>) dimensions = [1] 
      (%in: f64, %init: f64) {
        %32 = arith.addf %in, %init : f64
        linalg.yield %32 : f64
      }
    %expanded_5 = tensor.expand_shape %reduced_4 [[0, 1]] output_shape [6, 1] : tensor<6xf64> into tensor<6x1xf64>
    %12 = tensor.empty() : tensor<6x1xf64>
    %13 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded_5, %cst_1 : tensor<6x1xf64>, tensor<1x1xf64>) outs(%12 : tensor<6x1xf64>) {
    ^bb0(%in: f64, %in_10: f64, %out: f64):
      %32 = arith.mulf %in, %in_10 : f64
      linalg.yield %32 : f64
    } -> tensor<6x1xf64>
    %14 = tensor.empty() : tensor<6x1xf32>
    %15 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%13 : tensor<6x1xf64>) outs(%14 : tensor<6x1xf32>) {
    ^bb0(%in: f64, %out: f32):
      %32 = arith.truncf %in : f64 to f32
      linalg.yield %32 : f32
    } -> tensor<6x1xf32>
    %16 = tensor.empty() : tensor<6xf32>
    %17 = linalg.fill ins(%cst : f32) outs(%16 : tensor<6xf32>) -> tensor<6xf32>
    %reduced_6 = linalg.reduce ins(%arg0 : tensor<6x300xf32>) outs(%17 : tensor<6xf32>) dimensions = [1] 
      (%in: f32, %init: f32) {
        %32 = arith.addf %in, %init : f32
        linalg.yield %32 : f32
      }
    %expanded_7 = tensor.expand_shape %reduced_6 [[0, 1]] output_shape [6, 1] : tensor<6xf32> into tensor<6x1xf32>
    %18 = tensor.empty() : tensor<6x1xf32>
    %19 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%expanded_7, %cst_2 : tensor<6x1xf32>, tensor<1x1xf32>) outs(%18 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %32 = arith.mulf %in, %in_10 : f32
      linalg.yield %32 : f32
    } -> tensor<6x1xf32>
    %20 = tensor.empty() : tensor<6x1xf32>
    %21 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%15, %cst_3 : tensor<6x1xf32>, tensor<1x1xf32>) outs(%20 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %32 = arith.addf %in, %in_10 : f32
      linalg.yield %32 : f32
    } -> tensor<6x1xf32>
    %22 = tensor.empty() : tensor<6x1xf32>
    %23 = linalg.generic {indexing_maps = [#map, #map], iterator_types = ["parallel", "parallel"]} ins(%21 : tensor<6x1xf32>) outs(%22 : tensor<6x1xf32>) {
    ^bb0(%in: f32, %out: f32):
      %32 = math.rsqrt %in : f32
      linalg.yield %32 : f32
    } -> tensor<6x1xf32>
    %24 = tensor.empty() : tensor<6x300xf32>
    %25 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%arg0, %19 : tensor<6x300xf32>, tensor<6x1xf32>) outs(%24 : tensor<6x300xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %32 = arith.subf %in, %in_10 : f32
      linalg.yield %32 : f32
    } -> tensor<6x300xf32>
    %26 = tensor.empty() : tensor<6x300xf32>
    %27 = linalg.generic {indexing_maps = [#map, #map2, #map], iterator_types = ["parallel", "parallel"]} ins(%25, %23 : tensor<6x300xf32>, tensor<6x1xf32>) outs(%26 : tensor<6x300xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %32 = arith.mulf %in, %in_10 : f32
      linalg.yield %32 : f32
    } -> tensor<6x300xf32>
    %expanded_8 = tensor.expand_shape %arg1 [[0, 1]] output_shape [1, 300] : tensor<300xf32> into tensor<1x300xf32>
    %28 = tensor.empty() : tensor<6x300xf32>
    %29 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%27, %expanded_8 : tensor<6x300xf32>, tensor<1x300xf32>) outs(%28 : tensor<6x300xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %32 = arith.mulf %in, %in_10 : f32
      linalg.yield %32 : f32
    } -> tensor<6x300xf32>
    %expanded_9 = tensor.expand_shape %arg2 [[0, 1]] output_shape [1, 300] : tensor<300xf32> into tensor<1x300xf32>
    %30 = tensor.empty() : tensor<6x300xf32>
    %31 = linalg.generic {indexing_maps = [#map, #map1, #map], iterator_types = ["parallel", "parallel"]} ins(%29, %expanded_9 : tensor<6x300xf32>, tensor<1x300xf32>) outs(%30 : tensor<6x300xf32>) {
    ^bb0(%in: f32, %in_10: f32, %out: f32):
      %32 = arith.addf %in, %in_10 : f32
      linalg.yield %32 : f32
    } -> tensor<6x300xf32>
    return %31 : tensor<6x300xf32>
  }
}

