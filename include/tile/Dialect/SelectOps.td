//===- SelectOps.td - Sorting and selection ----------------*- tablegen -*-===//

#ifndef TILE_DIALECT_SELECTOPS_TD
#define TILE_DIALECT_SELECTOPS_TD

include "tile/Dialect/ReduceOps.td"

def Tile_SelectionOp : Tile_Op<"select", [Pure]> {
  let summary = "The elements of one dimension in sorted order, and their positions";
  let description = [{
    NaN counts as largest, the two zeros tie, and the lower position wins a tie
    in either direction. Integers are signed, unless `unsigned_sources` says
    otherwise.

    In a fusion it takes the index that counts the ranks. On tensors it takes
    their number, k, which replaces the extent along `dim` and must not pass it.

    ```mlir
    %rows = tensor.empty() : tensor<4x96xf32>
    %c8 = arith.constant 8 : index
    %values, %positions = tile.select %c8 of %rows dim 1 descending
        : tensor<4x96xf32> -> tensor<4x8xf32>, tensor<4x8xi64>
    ```
  }];
  let arguments = (ins AnyType:$source, Index:$slot,
                       OptionalAttr<DenseI64ArrayAttr>:$dims,
                       UnitAttr:$descending, UnitAttr:$unsigned_sources);
  let results = (outs AnyType:$value, AnyType:$position);
  let assemblyFormat = [{
    $slot `of` $source `` custom<Dims>($dims) (`descending` $descending^)?
    attr-dict `:` type($source) `->` type($value) `,` type($position)
  }];
  let hasVerifier = 1;
}

def Tile_CutoffOp : Tile_Op<"cutoff", [Pure]> {
  let summary = "The element at which the largest ones reach a count or a share";
  let description = [{
    It gives the value and the position of one element along `dim`, in the
    order of a `descending` `tile.select`, and does not sort. Without `weights`,
    the target is an `i64` count, and this is the last of so many largest
    elements. With `i64` weights, which must not be negative or add up to 0 or
    past 2⁶³, the target is a float: this is the first element at which their
    running sum is positive and reaches that share of their total. A target is
    clamped to what the row has, and does not change along it.

    ```mlir
    %rows = tensor.empty() : tensor<4x96xf32>
    %weights = tensor.empty() : tensor<4x96xi64>
    %shares = tensor.empty() : tensor<4xf32>
    %value, %position = tile.cutoff %rows weights %weights at %shares dim 1
        : tensor<4x96xf32>, tensor<4xf32>, tensor<4x96xi64>
        -> tensor<4xf32>, tensor<4xi64>
    ```
  }];
  let arguments = (ins AnyType:$source, AnyType:$target,
                       Optional<AnyType>:$weights,
                       OptionalAttr<DenseI64ArrayAttr>:$dims,
                       UnitAttr:$unsigned_sources);
  let results = (outs AnyType:$value, AnyType:$position);
  let assemblyFormat = [{
    $source (`weights` $weights^)? `at` $target `` custom<Dims>($dims) attr-dict
    `:` type($source) `,` type($target) (`,` type($weights)^)? `->` type($value)
    `,` type($position)
  }];
  let hasVerifier = 1;
}

def Tile_SortOp : Tile_Op<"sort", [Tile_InLaunch, Tile_Collective]> {
  let summary = "Sorts a tile along one dimension, or takes its first k in order";
  let description = [{
    The order is that of `tile.select`. The first destination gets the values,
    and a second one their positions. They have the source's shape, but may be
    shorter along `dim`, which is the last dimension by default. Operands are
    fragments, shared or global buffers or slices of those, with bounded
    extents, and may overlap.

    ```mlir
    %best = tile.alloc : !tile.fragment<4x8xf32>
    %where = tile.alloc : !tile.fragment<4x8xi32>
    tile.sort %tile into %best, %where dim 1 descending
        : !tile.fragment<4x96xf32>, !tile.fragment<4x8xf32>, !tile.fragment<4x8xi32>
    ```
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$source,
                       Arg<Variadic<Tile_Buffer>, "", [MemWrite]>:$dests,
                       OptionalAttr<DenseI64ArrayAttr>:$dims,
                       UnitAttr:$descending);
  let assemblyFormat = [{
    $source `into` $dests `` custom<Dims>($dims) (`descending` $descending^)?
    attr-dict `:` type($source) `,` type($dests)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Counted from the front.
    int getDim();
  }];
}

#endif // TILE_DIALECT_SELECTOPS_TD
