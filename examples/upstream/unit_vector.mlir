// x / |x|, for a vector of any length. Its blocks meet in a workspace.

#each = affine_map<(i) -> (i)>
#all = affine_map<(i) -> ()>

func.func @unit_vector(%x: tensor<?xf32>) -> tensor<?xf32> attributes {llvm.emit_c_interface} {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %squares = linalg.reduce ins(%x : tensor<?xf32>) outs(%zero : tensor<f32>) dimensions = [0]
    (%element: f32, %sum: f32) {
      %square = arith.mulf %element, %element : f32
      %next = arith.addf %sum, %square : f32
      linalg.yield %next : f32
    }
  %unit = linalg.generic {indexing_maps = [#all, #each], iterator_types = ["parallel"]}
      ins(%squares : tensor<f32>) outs(%x : tensor<?xf32>) {
  ^bb0(%sum: f32, %element: f32):
    %norm = math.sqrt %sum : f32
    %scaled = arith.divf %element, %norm : f32
    linalg.yield %scaled : f32
  } -> tensor<?xf32>
  return %unit : tensor<?xf32>
}
