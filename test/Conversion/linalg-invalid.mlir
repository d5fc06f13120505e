// RUN: tile-opt %s --convert-linalg-to-tile --split-input-file --verify-diagnostics

// expected-error @below {{has no rank; refine the shapes first}}
func.func @unranked(%x: tensor<*xf32>) -> tensor<8xf32> {
  %ranked = tensor.cast %x : tensor<*xf32> to tensor<8xf32>
  %y = linalg.exp ins(%ranked : tensor<8xf32>) outs(%ranked : tensor<8xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}

// -----

func.func @in_a_branch(%x: memref<8xf32>, %y: memref<f32>, %wanted: i1) {
  scf.if %wanted {
    // expected-error @below {{stands in 'scf.if', but only a function and its 'scf.for' loops can launch a kernel}}
    linalg.reduce { arith.addf } ins(%x : memref<8xf32>) outs(%y : memref<f32>) dimensions = [0]
  }
  return
}

// -----

func.func @softmax_of_integers(%x: memref<8xi32>, %y: memref<8xi32>) {
  // expected-error @below {{cannot be converted with 'memref<8xi32>'}}
  linalg.softmax dimension(0) ins(%x : memref<8xi32>) outs(%y : memref<8xi32>)
  return
}

// -----

func.func @strided_temporary(%x: memref<8xf32>) {
  // expected-error @below {{cannot become a workspace with 'memref<8xf32, strided<[2]>>'}}
  %spread = memref.alloc() : memref<8xf32, strided<[2]>>
  linalg.copy ins(%x : memref<8xf32>) outs(%spread : memref<8xf32, strided<[2]>>)
  return
}

// -----

!five = memref<2x2x2x2x2xf32>
func.func @too_many_loops(%x: !five, %y: !five) {
  // expected-error @below {{has 10 loops, but at most 8 are converted}}
  linalg.generic {
      indexing_maps = [affine_map<(a, b, c, d, e, f, g, h, i, j) -> (a, b, c, d, e)>,
                       affine_map<(a, b, c, d, e, f, g, h, i, j) -> (f, g, h, i, j)>],
      iterator_types = ["reduction", "reduction", "reduction", "reduction", "reduction",
                        "parallel", "parallel", "parallel", "parallel", "parallel"]}
      ins(%x : !five) outs(%y : !five) {
  ^body(%value: f32, %old: f32):
    linalg.yield %value : f32
  }
  return
}

// -----

// expected-error @below {{a function cannot return a memref; return a tensor, or make it an argument}}
func.func @returns(%x: memref<8xf32>) -> memref<8xf32> {
  %y = memref.alloc() : memref<8xf32>
  linalg.copy ins(%x : memref<8xf32>) outs(%y : memref<8xf32>)
  return %y : memref<8xf32>
}

// -----

memref.global "private" @weights : memref<2xf32> = dense<[1.0, 2.0]>
func.func @table(%y: memref<2xf32>) {
  // expected-error @below {{pass it as an argument}}
  %weights = memref.get_global @weights : memref<2xf32>
  linalg.copy ins(%weights : memref<2xf32>) outs(%y : memref<2xf32>)
  return
}

// -----

func.func @on_the_host(%x: memref<f32>, %y: memref<8xf32>) {
  // expected-error @below {{would touch the GPU's memory from the host}}
  %value = memref.load %x[] : memref<f32>
  linalg.fill ins(%value : f32) outs(%y : memref<8xf32>)
  return
}

// -----

func.func @indices(%x: memref<8xindex>, %y: memref<8xindex>) {
  // expected-error @below {{store indices as i64}}
  linalg.copy ins(%x : memref<8xindex>) outs(%y : memref<8xindex>)
  return
}

// -----

func.func @sines(%x: memref<800xf32>, %y: memref<f32>) {
  linalg.reduce ins(%x : memref<800xf32>) outs(%y : memref<f32>) dimensions = [0]
    (%value: f32, %sum: f32) {
      // expected-error @below {{is not among the ops that a body may hold}}
      %sine, %cosine = math.sincos %value : f32
      %next = arith.addf %sum, %sine : f32
      linalg.yield %next : f32
    }
  return
}
