// A reduction and a scan that blocks share, and rows that go through a staging buffer.
func.func @whole_tensors(%x: memref<?xf32>, %y: memref<?xf32>, %norm: memref<f32>,
                         %odd: memref<?x7xf32>, %where: memref<?xi64>) {
  tile.reduce l2 %x into %norm : memref<?xf32>, memref<f32>
  tile.cumsum %x into %y : memref<?xf32>, memref<?xf32>
  tile.reduce argmax %odd into %where : memref<?x7xf32>, memref<?xi64>
  return
}
