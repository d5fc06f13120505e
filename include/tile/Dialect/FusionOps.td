//===- FusionOps.td - Formulas, before they are scheduled --*- tablegen -*-===//

#ifndef TILE_DIALECT_FUSIONOPS_TD
#define TILE_DIALECT_FUSIONOPS_TD

include "tile/Dialect/ReduceOps.td"

def Tile_FusionOp : Tile_Op<"fusion", [
    HasParent<"::mlir::func::FuncOp">, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "A formula over an iteration space, for the compiler to schedule";
  let description = [{
    The body computes on scalars, each of which stands for an array along the
    dimensions that it depends on. `tile.load` reads an operand: its indices
    broadcast or transpose it, and any that is computed makes it a gather.
    `tile.fold` reduces a value along dimensions of the space, and `tile.prefix`
    scans it. `tile.store` writes a result, once for each value of its indices.
    All loads see what memory held before the fusion. An `scf` op on scalars may
    hold arithmetic, and counts as one op.

    Folds and prefixes may use each other's results if they all run along the
    same dimensions, the *row*. Folds along one other set of dimensions, the
    *column*, may join them, if their results are only computed with and stored.
    Every store has an index for each dimension, except that it may lack those
    of the row, those of the column, or both.

    A `tile.segment` or a `tile.select` trades the row for another dimension,
    whose indices are its *slots*. Nothing depends on both, and there is no
    column. A selection may use folds along the row, and be used by folds along
    its slots. Beside segments there is no fold and no prefix.

    ```mlir
    tile.fusion (%i, %j) in (%n, 96) {
      %element = tile.load %x[%i, %j] : memref<?x96xbf16>
      %wide = arith.extf %element : bf16 to f32
      %norm = tile.fold l2 %wide dim 1 : f32 -> f32
      tile.store %norm, %y[%i] : memref<?xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$dynamic_extents,
                       DenseI64ArrayAttr:$static_extents);
  let regions = (region SizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "ArrayRef<OpFoldResult>":$extents)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    SmallVector<OpFoldResult> getExtents();
    Block::BlockArgListType getIndices() { return getBody()->getArguments(); }
  }];
}

class Tile_FormulaOp<string mnemonic, dag options, string keywords>
    : Tile_Op<mnemonic, [Pure, DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let arguments = !con(
      (ins Tile_ReducerAttr:$reducer, Variadic<AnyType>:$sources,
           OptionalAttr<DenseI64ArrayAttr>:$dims, UnitAttr:$unsigned_sources,
           UnitAttr:$unsigned_results),
      Tile_ReducerOptions, options);
  let results = (outs Variadic<AnyType>:$results);
  let assemblyFormat =
      "custom<Reducer>($reducer) $sources `` custom<Dims>($dims)" # keywords #
      "attr-dict `:` type($sources) `->` type($results)";
  let hasVerifier = 1;
}

def Tile_FoldOp : Tile_FormulaOp<"fold", (ins UnitAttr:$keep_state), ""> {
  let summary = "Reduces a tensor, or a value of a fusion";
  let description = [{
    It takes the reducers and options of `tile.reduce`, `keep_state` among
    them, and gives what that would write to buffers of its result types.
    Integers are signed, unless `unsigned_sources` or `unsigned_results`
    says otherwise. A tensor loses the reduced dimensions. In a `tile.fusion`,
    `dim` counts those of the iteration space.

    ```mlir
    %rows = tensor.empty() : tensor<4x96xf32>
    %mean, %variance = tile.fold welford %rows dim 1
        : tensor<4x96xf32> -> tensor<4xf32>, tensor<4xf32>
    ```
  }];
}

def Tile_PrefixOp : Tile_FormulaOp<"prefix",
    (ins UnitAttr:$exclusive, UnitAttr:$reverse, UnitAttr:$segmented),
    [{oilist(`exclusive` $exclusive | `reverse` $reverse
             | `segmented` $segmented)}]> {
  let summary = "Scans a tensor, or a value of a fusion";
  let description = [{
    It is to `tile.scan` what `tile.fold` is to `tile.reduce`. If it is `segmented`, a last source of `i1` marks the
    elements at which it starts afresh: from `tile.locate`, the first of each
    segment, or for a `reverse` scan the last.

    ```mlir
    %rows = tensor.empty() : tensor<4x96xf32>
    %sums = tile.prefix sum %rows dim 1 reverse
        : tensor<4x96xf32> -> tensor<4x96xf32>
    ```
  }];
}

def Tile_DotOp : Tile_Op<"dot", [AttrSizedOperandSegments]> {
  let summary = "A matrix product of tensors, or an element of one in a fusion";
  let description = [{
    It sums products along the last dimension of both operands, on the tensor
    cores and [as `tile.gemm` does](../guide/gemm.md#operands). They are both
    `f16` or both `bf16`, and the result is `f32`.

    On tensors, `a` is MxK, `b` is NxK and the result is MxN. `a` may have
    further dimensions in front, which the result has too, and `b` the last few
    of those.

    In a fusion the operands are memrefs, and distinct indices of the fusion
    pick a row of each. With `part %p of 4`, the sum is cut into so many parts,
    at places that the schedule chooses, and it takes that one.

    ```mlir
    %a = tensor.empty() : tensor<512x96xbf16>
    %b = tensor.empty() : tensor<768x96xbf16>
    %product = tile.dot %a, %b
        : tensor<512x96xbf16>, tensor<768x96xbf16> -> tensor<512x768xf32>
    ```
  }];
  let arguments = (ins Arg<AnyShaped, "", [MemRead]>:$a,
                       Variadic<Index>:$a_indices,
                       Arg<AnyShaped, "", [MemRead]>:$b,
                       Variadic<Index>:$b_indices, Optional<Index>:$part,
                       OptionalAttr<I64Attr>:$parts);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $a (`[` $a_indices^ `]`)? `,` $b (`[` $b_indices^ `]`)?
    (`part` $part^ `of` $parts)? attr-dict
    `:` type($a) `,` type($b) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Tile_CheckedOp : Tile_Op<"checked", [
    HasParent<"FusionOp">, NoMemoryEffect, AllTypesMatch<["value", "result"]>]> {
  let summary = "Gives a value of a fusion, and asserts a condition on the way";
  let description = [{
    A fusion computes only what its stores need, so its assertions are values.
    Each element of the result that is computed takes a `tile.assert`.

    ```mlir
    tile.fusion (%i) in (%n) {
      %inside = arith.cmpi ult, %i, %rows : index
      %at = tile.checked %i, %inside, "the row is out of range" : index
      %element = tile.load %y[%at] : memref<?xf32>
      tile.store %element, %y[%i] : memref<?xf32>
    }
    ```
  }];
  let arguments = (ins AnyTypeOf<[AnySignlessIntegerOrIndex, AnyFloat]>:$value,
                       I1:$condition, StrAttr:$message);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $value `,` $condition `,` $message attr-dict `:` type($value)
  }];
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_FUSIONOPS_TD
