//===- SegmentOps.td - Ragged rows, given by offsets -------*- tablegen -*-===//

#ifndef TILE_DIALECT_SEGMENTOPS_TD
#define TILE_DIALECT_SEGMENTOPS_TD

include "tile/Dialect/ReduceOps.td"

defvar Tile_Offsets = (ins Arg<AnyShaped, "", [MemRead]>:$offsets);

def Tile_LocateOp : Tile_Op<"locate"> {
  let summary = "Finds the segment that each position lies in";
  let description = [{
    Segment `s` has the positions from `offsets[s]` up to `offsets[s + 1]`. The
    results are the segment's number, which is -1 before the first offset and
    the number of segments from the last one on; whether an offset is the
    position; and whether one is the next position.

    In a fusion it takes one of the fusion's indices, and a global buffer. On
    tensors it takes the number of positions. Offsets that are negative, fall
    or pass that number fail an assertion.

    ```mlir
    %offsets = tensor.empty() : tensor<5xi64>
    %length = arith.constant 96 : index
    %segment, %first, %last = tile.locate %length in %offsets
        : tensor<5xi64> -> tensor<96xi64>, tensor<96xi1>, tensor<96xi1>
    ```
  }];
  let arguments = !con((ins Index:$index), Tile_Offsets);
  let results = (outs AnyType:$segment, AnyType:$first, AnyType:$last);
  let assemblyFormat = [{
    $index `in` $offsets attr-dict `:` type($offsets) `->` type($segment) `,`
    type($first) `,` type($last)
  }];
  let hasVerifier = 1;
}

def Tile_SegmentOp : Tile_Op<"segment", [
    DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Reduces each segment of one dimension";
  let description = [{
    It is a `tile.fold` of the segments that `tile.locate` finds, and takes any
    reducer. An empty segment gives the result of no elements, and positions
    count from the start of the dimension.

    In a fusion, the index that follows the offsets counts the segments. On
    tensors their number stands there, and replaces the extent along `dim`.

    ```mlir
    %rows = tensor.empty() : tensor<96x8xf32>
    %offsets = tensor.empty() : tensor<5xi64>
    %c4 = arith.constant 4 : index
    %sums = tile.segment sum %rows dim 0 by %offsets[%c4]
        : tensor<5xi64>, tensor<96x8xf32> -> tensor<4x8xf32>
    ```
  }];
  let arguments = !con(
      (ins Tile_ReducerAttr:$reducer, Variadic<AnyType>:$sources), Tile_Offsets,
      (ins Index:$slot, OptionalAttr<DenseI64ArrayAttr>:$dims,
           UnitAttr:$unsigned_sources, UnitAttr:$unsigned_results),
      Tile_ReducerOptions);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat = [{
    custom<Reducer>($reducer) $sources `` custom<Dims>($dims) `by` $offsets
    `[` $slot `]` attr-dict `:` type($offsets) `,` type($sources) `->`
    type($results)
  }];
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_SEGMENTOPS_TD
