//===- HostOps.td - What a function holds beside launches --*- tablegen -*-===//

#ifndef TILE_DIALECT_HOSTOPS_TD
#define TILE_DIALECT_HOSTOPS_TD

include "tile/Dialect/Base.td"

def Tile_TableOp : Tile_Op<"table", [Pure]> {
  let summary = "Constants in global memory";
  let description = [{
    It stands in a function, or in a kernel of the thread IR. Its elements are
    part of the compiled code, and nothing may write them.

    ```mlir
    %weights = tile.table dense<[0.25, 0.5, 0.25]> : tensor<3xf32> -> memref<3xf32>
    ```
  }];
  let arguments = (ins ElementsAttr:$elements);
  let results = (outs MemRefRankOf<[AnyType], [1]>:$result);
  let assemblyFormat = "attr-dict $elements `->` type($result)";
  let hasVerifier = 1;
}

// These have no traits of memory effects, so nothing moves or drops them.

def Tile_LoopBeginOp : Tile_Op<"loop_begin", [HasParent<"func::FuncOp">]> {
  let summary = "Starts a loop of the host (internal)";
  let description = [{
    The ops from here to its `tile.loop_end` run once for each value of the
    induction variable, as those of an `scf.for` do. They stay in their function's
    own block, where every pass looks for launches. Only memory carries anything
    to the next iteration, or out of the loop.

    ```mlir
    %step = tile.loop_begin %c0 to %n step %c1
    tile.loop_end %step
    ```
  }];
  let arguments = (ins Index:$first, Index:$end, Index:$step);
  let results = (outs Index:$induction_var);
  let assemblyFormat = "$first `to` $end `step` $step attr-dict";
  let hasVerifier = 1;
}

def Tile_LoopEndOp : Tile_Op<"loop_end", [HasParent<"func::FuncOp">]> {
  let summary = "Ends a loop of the host (internal)";
  let description = [{
    Loops nest.

    ```mlir
    %step = tile.loop_begin %c0 to %n step %c1
    tile.loop_end %step
    ```
  }];
  let arguments = (ins Index:$induction_var);
  let assemblyFormat = "$induction_var attr-dict";
  let hasVerifier = 1;
}

def Tile_ResultExtentOp : Tile_Op<"result_extent", [HasParent<"func::FuncOp">]> {
  let summary = "Says how long a result is along a dimension (internal)";
  let description = [{
    A caller that allocates the function's `argument` computes its extent from
    this. A call with another extent is refused.

    ```mlir
    tile.result_extent %n of 1 dim 0
    ```
  }];
  let arguments = (ins Index:$extent, ConfinedAttr<I64Attr, [IntNonNegative]>:$argument,
                       ConfinedAttr<I64Attr, [IntNonNegative]>:$dim);
  let assemblyFormat = "$extent `of` $argument `dim` $dim attr-dict";
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_HOSTOPS_TD
