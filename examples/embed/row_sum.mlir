// The sum of each row, as another compiler would hand it over.

func.func @row_sum(%x: memref<?x4096xf32>, %sums: memref<?xf32> {tile.name = "sums"}) {
  %zero = arith.constant 0.0 : f32
  linalg.fill ins(%zero : f32) outs(%sums : memref<?xf32>)
  linalg.reduce { arith.addf } ins(%x : memref<?x4096xf32>) outs(%sums : memref<?xf32>)
      dimensions = [1]
  return
}
