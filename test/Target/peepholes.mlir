// RUN: tile-compile %s --function=round --emit=ptx | FileCheck %s --check-prefix=ROUND
// RUN: tile-compile %s --function=find --emit=ptx | FileCheck %s --check-prefix=FIND --implicit-check-not=setp.eq.b64

!eights = !tile.fragment<512xf32, #tile.layout<registers [(8, d0, 1), (2, d0, 256)], lanes [(32, d0, 8)], warps []>>

// The instruction takes the upper element of a pair first.
// ROUND:     ld.global.nc.v4.b32 {[[A:%r[0-9]+]], [[B:%r[0-9]+]], [[C:%r[0-9]+]], [[D:%r[0-9]+]]}
// ROUND-DAG: cvt.rn.satfinite.e4m3x2.f32 {{.*}}, [[B]], [[A]];
// ROUND-DAG: cvt.rn.satfinite.e4m3x2.f32 {{.*}}, [[D]], [[C]];
func.func @round(%n: index, %x: memref<512xf32>, %y: memref<512xf8E4M3FN>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !eights
    tile.copy %x to %tile : memref<512xf32>, !eights
    tile.copy %tile to %y : !eights, memref<512xf8E4M3FN>
  }
  return
}

// FIND-COUNT-3: add.s32
// FIND:         setp.eq.b32
func.func @find(%n: index, %wanted: i32, %y: memref<128xf32>, %x: memref<128xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %place = arith.index_cast %wanted : i32 to index
    %zero = arith.constant 0.0 : f32
    tile.parallel (%j) in (128) {
      %found = arith.cmpi eq, %j, %place : index
      %value = tile.load %x[%j] : memref<128xf32>
      %kept = arith.select %found, %zero, %value : f32
      tile.store %kept, %y[%j] : memref<128xf32>
    }
  }
  return
}
