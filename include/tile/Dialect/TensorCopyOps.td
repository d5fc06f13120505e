//===- TensorCopyOps.td - Copies of whole boxes, by TMA ----*- tablegen -*-===//
//
// Programs do not use these. docs/internals/hopper.md says how they fit
// together.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_DIALECT_TENSORCOPYOPS_TD
#define TILE_DIALECT_TENSORCOPYOPS_TD

include "tile/Dialect/ThreadOps.td"

def Tile_TensorMapOp : Tile_Op<"tensor_map", [
    HasParent<"func::FuncOp">, Pure, AttrSizedOperandSegments]> {
  let summary = "Describes a strided view of a global array, for a kernel (internal)";
  let description = [{
    The offset and the strides count elements, and make multiples of 16 bytes.
    The last dimension has stride 1, which is not listed. Extents are from 1 to
    2³¹ - 1.

    ```mlir
    %map = tile.tensor_map %x offset %c0 extents [%m, %k] strides [%k]
        : memref<?xf16> to !tile.tensor_map<[128, 64], f16, 128>
    ```
  }];
  let arguments = (ins Tile_FlatBuffer:$array, Index:$offset,
                       Variadic<Index>:$extents, Variadic<Index>:$strides);
  let results = (outs Tile_TensorMapType:$result);
  let assemblyFormat = [{
    $array `offset` $offset `extents` `[` $extents `]` `strides` `[` $strides `]`
    attr-dict `:` type($array) `to` qualified(type($result))
  }];
  let hasVerifier = 1;
}

def Tile_TensorLoadOp : Tile_Op<"tensor_load", [Tile_ThreadLevel]> {
  let summary = "Starts to copy a box from global to shared memory (internal)";
  let description = [{
    The coordinates are those of the box's first element, and fit 32 bits. The
    last makes a multiple of 16 bytes. What lies outside the map's extents
    arrives as zeros. The box is laid out in row-major order with the map's
    swizzle, from a multiple of 128 bytes, or of eight swizzled rows.

    The mbarrier counts the box's bytes. Only a wait for that phase orders the
    copy before anything.

    ```mlir
    tile.tensor_load %map[%i, %k] of %x to %tiles[%at] signal %full[%slot]
        : !tile.tensor_map<[128, 64], f16, 128>, memref<?xf16>,
          memref<32768xf16, #gpu.address_space<workgroup>>,
          memref<4xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemWrite]>:$buffer,
                       Index:$offset,
                       Arg<Tile_FlatBuffer, "", [MemRead]>:$array,
                       Tile_TensorMapType:$map,
                       Arg<Tile_FlatBuffer, "", [MemRead]>:$barriers,
                       Index:$barrier, Variadic<Index>:$coordinates);
  let assemblyFormat = [{
    $map `[` $coordinates `]` `of` $array `to` $buffer `[` $offset `]`
    `signal` $barriers `[` $barrier `]` attr-dict
    `:` qualified(type($map)) `,` type($array) `,` type($buffer) `,`
    type($barriers)
  }];
  let hasVerifier = 1;
}

def Tile_TensorStoreOp : Tile_Op<"tensor_store", [Tile_ThreadLevel]> {
  let summary = "Starts to copy a box from shared to global memory (internal)";
  let description = [{
    It is the reverse of `tile.tensor_load`, and leaves out what lies past the
    map's extents. No coordinate is negative.
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemRead]>:$buffer,
                       Index:$offset,
                       Arg<Tile_FlatBuffer, "", [MemWrite]>:$array,
                       Tile_TensorMapType:$map, Variadic<Index>:$coordinates);
  let assemblyFormat = [{
    $buffer `[` $offset `]` `to` $map `[` $coordinates `]` `of` $array attr-dict
    `:` type($buffer) `,` qualified(type($map)) `,` type($array)
  }];
  let hasVerifier = 1;
}

def Tile_TensorWaitOp : Tile_Op<"tensor_wait", [
    Tile_Volatile, Tile_ThreadLevel]> {
  let summary = "Waits for the thread's `tile.tensor_store` ops (internal)";
  let description = [{
    Every store is waited for before its thread ends. The buffer is their
    source, which tells `tile-insert-barriers` what the wait stands for.
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemRead]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
}

def Tile_SlotOp : Tile_Op<"slot", [
    Tile_InLaunch, Pure, DeclareOpInterfaceMethods<ViewLikeOpInterface>]> {
  let summary = "One of the tiles that a shared buffer holds in turn (internal)";
  let description = [{
    The source has one more dimension than the result, in front. Each of its
    tiles is laid out as a buffer of its own would be.
  }];
  let arguments = (ins AnyStaticShapeMemRef:$source, Index:$number);
  let results = (outs AnyStaticShapeMemRef:$result);
  let assemblyFormat = [{
    $source `[` $number `]` attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_TENSORCOPYOPS_TD
