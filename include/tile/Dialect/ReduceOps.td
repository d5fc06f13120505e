//===- ReduceOps.td - Reductions and scans -----------------*- tablegen -*-===//

#ifndef TILE_DIALECT_REDUCEOPS_TD
#define TILE_DIALECT_REDUCEOPS_TD

include "mlir/IR/SymbolInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/Base.td"

def Tile_ReducerAttr : AnyAttrOf<[StrAttr, FlatSymbolRefAttr],
                                 "a named kind, or the symbol of a reducer">;

defvar Tile_ReducerOptions = (ins OptionalAttr<TypeAttr>:$accumulator,
                                  UnitAttr:$nan_propagate,
                                  OptionalAttr<I64Attr>:$correction,
                                  UnitAttr:$fast_div);

// How a result reaches its destination. `tile-merge-blocks` expands these.
defvar Tile_MergeOptions = (ins OptionalAttr<DenseI64ArrayAttr>:$across,
                                UnitAttr:$atomic,
                                OptionalAttr<I64Attr>:$write_width);

defvar Tile_Sources = (ins Arg<Variadic<Tile_Buffer>, "", [MemRead]>:$sources);
defvar Tile_Dests =
    (ins Arg<Variadic<Tile_Buffer>, "", [MemRead, MemWrite]>:$dests);
defvar Tile_Partials =
    (ins Arg<Variadic<AnyMemRef>, "", [MemRead, MemWrite]>:$partials);

// These are verified with their symbol uses, when a reducer that they name is
// known to be sound.
class Tile_ReducingOp<string mnemonic, list<Trait> traits = []>
    : Tile_Op<mnemonic, !listconcat(traits, [
        Tile_InLaunch, Tile_Collective, Tile_ClusterSafe, Tile_ReductionRoot,
        Tile_ConstrainsLayouts,
        DeclareOpInterfaceMethods<SymbolUserOpInterface>])>;

def Tile_ReducerOp : Tile_Op<"reducer", [
    IsolatedFromAbove, Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A reducer of the user's own";
  let description = [{
    Its state is a tuple of scalars, which `identity` gives. `map` makes a state
    from one element of each source, and may take the element's position, an
    `index`, last. `combine` takes two states, the earlier first; it must be
    associative, and the order is kept unless the reducer is `commutative`.
    `finish` gives a value for each destination. Without `map` the elements are
    the state, and without `finish` the state is the result.

    A scan with a `monotonic` reducer combines outer prefixes last, as a float
    `sum` does. Rounding then cannot undo what an element added, at the price of
    about ten combines for each element in place of two.

    Reports call it by its `label`, and the parts of its state by their names in
    `parts`, if it has these attributes.

    ```mlir
    tile.reducer @affine identity {
      %one = arith.constant 1.0 : f32
      %zero = arith.constant 0.0 : f32
      tile.yield %one, %zero : f32, f32
    } combine {
    ^bb0(%a0: f32, %b0: f32, %a1: f32, %b1: f32):
      %a = arith.mulf %a0, %a1 : f32
      %b = math.fma %a1, %b0, %b1 : f32
      tile.yield %a, %b : f32, f32
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name, UnitAttr:$commutative,
                       UnitAttr:$monotonic, OptionalAttr<StrAttr>:$label,
                       OptionalAttr<StrArrayAttr>:$parts);
  let regions = (region SizedRegion<1>:$identity, MaxSizedRegion<1>:$map,
                        SizedRegion<1>:$combine, MaxSizedRegion<1>:$finish);
  let assemblyFormat = [{
    $sym_name (`commutative` $commutative^)? (`monotonic` $monotonic^)?
    `identity` custom<Body>($identity)
    (`map` custom<Body>($map)^)? `combine` custom<Body>($combine)
    (`finish` custom<Body>($finish)^)? attr-dict
  }];
  let hasRegionVerifier = 1;
}

def Tile_ReduceOp : Tile_ReducingOp<"reduce", [
    AttrSizedOperandSegments, Tile_TakesWholeTensors]> {
  let summary = "Reduces along one or more dimensions";
  let description = [{
    The reducer is a named kind or the symbol of a `tile.reducer`. Operands lie
    in any scope; a source in memory streams through registers, whatever its
    length. `dim` is a number or a list, counts from the end if negative, and is
    the last dimension by default. A destination drops the reduced dimensions or
    keeps them with extent 1.

    With `clear = false`, the destination's old value is combined in, once. With
    `keep_state`, no finish is applied, and there is a destination for each part
    of the state. `at` is the position of the first element, for a reducer that
    uses positions.

    Blocks can share a global destination. `across` lists dimensions of the grid:
    the blocks that differ only along them merge their states in order, and the
    finish runs once, on the total. With `atomic`, each block combines its result
    into the destination, and a finish that this would get wrong is refused.

    `threads` gives the number of threads along each dimension of the source.
    Each takes `read_width` neighbouring elements at a time, and writes
    `write_width` neighbouring results. All three are inferred unless given.

    Outside a launch it takes global buffers, and the compiler chooses the kernel.

    ```mlir
    tile.reduce sum %tile into %sum dim 1
        : !tile.fragment<4x96xf32>, !tile.fragment<4xf32>
    tile.reduce max %tile into %sum {clear = false, nan_propagate}
        : !tile.fragment<4x96xf32>, !tile.fragment<4xf32>
    ```
  }];
  let arguments = !con((ins Tile_ReducerAttr:$reducer), Tile_Sources,
                       Tile_Dests, (ins Optional<Index>:$position), Tile_Partials,
                       (ins OptionalAttr<DenseI64ArrayAttr>:$dims,
                            DefaultValuedOptionalAttr<BoolAttr, "true">:$clear,
                            UnitAttr:$keep_state),
                       Tile_ReducerOptions, Tile_MergeOptions,
                       (ins OptionalAttr<DenseI64ArrayAttr>:$threads,
                            OptionalAttr<I64Attr>:$read_width));
  let builders = [OpBuilder<(ins "Attribute":$reducer, "ValueRange":$sources,
                                 "ValueRange":$dests, "DenseI64ArrayAttr":$dims), [{
    $_state.addOperands(sources);
    $_state.addOperands(dests);
    Properties &properties = $_state.getOrAddProperties<Properties>();
    properties.reducer = reducer;
    properties.dims = dims;
    properties.operandSegmentSizes = {static_cast<int32_t>(sources.size()),
                                      static_cast<int32_t>(dests.size()), 0, 0};
  }]>];
  let assemblyFormat = [{
    custom<Reducer>($reducer) $sources `into` $dests `` custom<Dims>($dims)
    (`at` $position^)? oilist(`across` custom<Shape>($across) | `atomic` $atomic)
    (`partials` `(` $partials^ `:` type($partials) `)`)? attr-dict `:`
    custom<BufferTypes>(ref($sources), type($sources), type($dests))
  }];
}

def Tile_ReduceBeginOp : Tile_ReducingOp<"reduce_begin"> {
  let summary = "Starts a reduction that takes its input tile by tile";
  let description = [{
    Each thread carries its own partial results from one `tile.reduce_update` to
    the next, and they cross threads once, at `tile.reduce_finish`. A reducer
    that does not commute takes the tiles in order, and crosses threads at each.

    ```mlir
    %state = tile.reduce_begin logsumexp dim 1
    scf.for %column = %c0 to %n step %c96 {
      tile.copy %x[%row, %column] to %tile
          : memref<?x96xbf16>, !tile.fragment<4x96xf32>
      tile.reduce_update %tile into %state : !tile.fragment<4x96xf32>
    }
    tile.reduce_finish %state into %sum : !tile.fragment<4xf32>
    ```
  }];
  let arguments = !con((ins Tile_ReducerAttr:$reducer), Tile_Partials,
                       (ins OptionalAttr<DenseI64ArrayAttr>:$dims),
                       Tile_ReducerOptions);
  let results = (outs Res<Tile_ReductionType, "",
                          [MemAlloc<DefaultResource>]>:$state);
  let builders = [OpBuilder<(ins "Attribute":$reducer, "DenseI64ArrayAttr":$dims), [{
    build($_builder, $_state, ReductionType::get($_builder.getContext()), reducer,
          ValueRange(), dims, TypeAttr(), UnitAttr(), IntegerAttr(), UnitAttr());
  }]>];
  let assemblyFormat = [{
    custom<Reducer>($reducer) `` custom<Dims>($dims)
    (`partials` `(` $partials^ `:` type($partials) `)`)? attr-dict
  }];
}

def Tile_ReduceUpdateOp : Tile_Op<"reduce_update", [
    Tile_InLaunch, Tile_Collective, AttrSizedOperandSegments,
    Tile_ClusterSafe]> {
  let summary = "Adds a tile to a reduction in progress";
  let description = [{
    Tiles may differ along the reduced dimensions; the others are static and the
    same for all. `at` is the position of the tile's first element, for a
    reducer that uses positions, such as `argmax`.
  }];
  let arguments = !con(Tile_Sources,
      (ins Arg<Tile_ReductionType, "", [MemRead, MemWrite]>:$state,
           Optional<Index>:$position));
  let assemblyFormat = [{
    $sources `into` $state (`at` $position^)? attr-dict `:` type($sources)
  }];
  let hasVerifier = 1;
}

def Tile_ReduceFinishOp : Tile_Op<"reduce_finish", [
    Tile_InLaunch, Tile_Collective, Tile_ClusterSafe]> {
  let summary = "Writes the result of a reduction in progress";
  let description = [{
    The reduction can go on afterwards. `clear`, `keep_state`, `across`, `atomic`
    and `write_width` are as for `tile.reduce`.
  }];
  let arguments = !con((ins Arg<Tile_ReductionType, "", [MemRead]>:$state),
                       Tile_Dests,
                       (ins DefaultValuedOptionalAttr<BoolAttr, "true">:$clear,
                            UnitAttr:$keep_state),
                       Tile_MergeOptions);
  let builders = [OpBuilder<(ins "Value":$state, "ValueRange":$dests, "bool":$clear,
                                 "bool":$keepState), [{
    build($_builder, $_state, state, dests, clear, keepState, DenseI64ArrayAttr(),
          /*atomic=*/false, IntegerAttr());
  }]>];
  let assemblyFormat = [{
    $state `into` $dests oilist(`across` custom<Shape>($across) | `atomic` $atomic)
    attr-dict `:` type($dests)
  }];
  let hasVerifier = 1;
}

def Tile_AccumulateOp : Tile_Op<"accumulate", [
    Tile_InLaunch, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<SymbolUserOpInterface>, Tile_ClusterSafe]> {
  let summary = "A reduction written as a loop: `acc[index] op= value`";
  let description = [{
    It maps its values and combines them into one element of the accumulators,
    of which there is one for each part of the reducer's state. No finish is
    applied. It may stand in any nest of parallel and serial loops, and each
    iteration counts once, in the order of the indices. `at` gives the position
    to a reducer that uses one. The types are the values', with their
    signedness, and then the accumulators'.

    Within a parallel loop the index must be affine, outputs must not overlap,
    and nothing else may use the accumulators, except in the same way.

    ```mlir
    tile.parallel (%i, %j) in (4, 96) {
      %element = tile.load %tile[%i, %j] : !tile.fragment<4x96xf32>
      tile.accumulate sum %element into %sum[%i] : f32, !tile.fragment<4xf32>
    }
    ```

    The compiler adds `totals`. These fragments take the result of the loop that
    follows their allocation, and a later loop adds them to the accumulators.
    If it cannot, it says why in `unsupported`.
  }];
  let arguments = !con(
      (ins Tile_ReducerAttr:$reducer, Variadic<AnyType>:$values,
           Optional<Index>:$position,
           Arg<Variadic<Tile_Buffer>, "", [MemRead, MemWrite]>:$accumulators,
           Variadic<Index>:$indices,
           Arg<Variadic<Tile_FragmentType>, "", [MemWrite]>:$totals),
      Tile_Partials, 
      (ins TypeArrayAttr:$element_types, OptionalAttr<StrAttr>:$unsupported),
      Tile_ReducerOptions);
  let assemblyFormat = [{
    custom<Reducer>($reducer) $values (`at` $position^)? `into` $accumulators
    `[` $indices `]`
    oilist(`totals` `(` $totals `:` type($totals) `)`
           | `partials` `(` $partials `:` type($partials) `)`)
    attr-dict `:`
    custom<AccumulatedTypes>(ref($values), $element_types, type($values),
                             type($accumulators))
  }];
}

def Tile_WarpReduceOp : Tile_Op<"warp_reduce", [
    Tile_InLaunch, DeclareOpInterfaceMethods<SymbolUserOpInterface>,
    Tile_ClusterSafe, Tile_VariesByThread]> {
  let summary = "Reduces one value from each thread of a warp";
  let description = [{
    Every thread gets its warp's result, over the threads that reach the op and,
    with `if`, for which that holds. It cannot stand in a parallel loop.

    ```mlir
    %total = tile.warp_reduce sum %zero : f32
    ```
  }];
  let arguments = !con((ins Tile_ReducerAttr:$reducer, AnyType:$value,
                            Optional<I1>:$counts, TypeAttr:$element_type),
                       Tile_ReducerOptions);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    custom<Reducer>($reducer) $value (`if` $counts^)? attr-dict `:`
    custom<ElementType>($element_type, type($value), type($result))
  }];
}

class Tile_ScanningOp<string mnemonic, dag reducer, string reducerFormat>
    : Tile_ReducingOp<mnemonic, [AttrSizedOperandSegments,
                                 Tile_TakesWholeTensors]> {
  let arguments = !con(reducer, Tile_Sources, Tile_Dests,
      (ins Arg<Variadic<Tile_Buffer>, "", [MemRead]>:$carry_in,
           Arg<Variadic<Tile_Buffer>, "", [MemWrite]>:$carry_out,
           Optional<Index>:$position),
      Tile_Partials,
      (ins OptionalAttr<DenseI64ArrayAttr>:$dims, UnitAttr:$exclusive,
           UnitAttr:$reverse),
      Tile_ReducerOptions);
  let assemblyFormat = reducerFormat # [{
    $sources (`into` $dests^)? `` custom<Dims>($dims)
    oilist(`exclusive` $exclusive | `reverse` $reverse | `at` $position
           | `carry_in` `(` $carry_in `:` type($carry_in) `)`
           | `carry_out` `(` $carry_out `:` type($carry_out) `)`
           | `partials` `(` $partials `:` type($partials) `)`)
    attr-dict `:`
    custom<BufferTypes>(ref($sources), type($sources), type($dests))
  }];
}

def Tile_ScanOp : Tile_ScanningOp<"scan", (ins Tile_ReducerAttr:$reducer),
                                  "custom<Reducer>($reducer)"> {
  let summary = "Reduces every prefix along one dimension";
  let description = [{
    It takes the reducers and options of `tile.reduce`, and may stand outside a
    launch as that may. `dim` is 0 by default,
    and without `into` the scan is in place. An `exclusive` scan leaves each
    element out of its own result. A `reverse` one is the scan of the flipped
    source, flipped back.

    `carry_in` is a state to start from and `carry_out` receives the state after
    the last element, so a loop over tiles scans a long row. Each has a buffer,
    shaped like the result of a reduction, for each part of the state.

    ```mlir
    tile.scan max %tile dim 1 exclusive reverse
        carry_in(%sum : !tile.fragment<4xf32>)
        carry_out(%sum : !tile.fragment<4xf32>) : !tile.fragment<4x96xf32>
    ```
  }];
}

def Tile_CumsumOp : Tile_ScanningOp<"cumsum", (ins), ""> {
  let summary = "Short for `tile.scan sum`";
  let description = [{
    ```mlir
    tile.cumsum %tile dim 1 : !tile.fragment<4x96xf32>
    ```
  }];
  let extraClassDeclaration = [{
    Attribute getReducer() { return StringAttr::get(getContext(), "sum"); }
  }];
}

#endif // TILE_DIALECT_REDUCEOPS_TD
