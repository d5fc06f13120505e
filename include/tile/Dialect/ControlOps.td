//===- ControlOps.td - Launches, loops and threads ---------*- tablegen -*-===//

#ifndef TILE_DIALECT_CONTROLOPS_TD
#define TILE_DIALECT_CONTROLOPS_TD

include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/Base.td"

def Tile_LaunchOp : Tile_Op<"launch", [
    HasParent<"::mlir::func::FuncOp">, SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Runs its body once for each block of a grid";
  let description = [{
    The grid has one to three dimensions, and nothing runs if one is 0. A block
    has from 1 to 1024 threads. Blocks run in any order, and the launches of a
    function run one after another.

    With a `cluster` of up to 16, that many blocks run the body together for
    each point of the grid, and fragments span them. This changes no meaning,
    and one block does the work where the target or the body allows no more.

    ```mlir
    tile.launch blocks(%row) in (%rows) threads(128) {
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$grid, I64Attr:$threads,
                       DefaultValuedOptionalAttr<I64Attr, "1">:$cluster);
  let regions = (region SizedRegion<1>:$region);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// The block is launched as whole warps.
    int64_t getWarpCount() { return llvm::divideCeil(getThreads(), kWarpSize); }
    /// The threads that a fragment can be spread over.
    int64_t getSpanThreads() { return getWarpCount() * kWarpSize * getCluster(); }
    /// One element, held by all of those.
    Layout getReplicatedLayout() {
      return Layout::getReplicated(getWarpCount(), getCluster());
    }
  }];
}

def Tile_ParallelOp : Tile_Op<"parallel", [
    Tile_InLaunch, Tile_Collective, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "A loop whose iterations the threads of a block share";
  let description = [{
    Iterations are independent: none may touch an element that another writes.
    The body computes on single elements, with `tile.load`, `tile.store` and the
    `arith`, `math` and `scf` dialects. Extents may be dynamic.

    The layout says which thread runs which iteration. It is inferred unless
    given.

    ```mlir
    tile.parallel (%i, %j) in (4, 96) {
      %x = tile.load %tile[%i, %j] : !tile.fragment<4x96xf32>
      %total = tile.load %sum[%i] : !tile.fragment<4xf32>
      %share = arith.divf %x, %total : f32
      tile.store %share, %tile[%i, %j] : !tile.fragment<4x96xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$dynamic_extents,
                       DenseI64ArrayAttr:$static_extents,
                       OptionalAttr<Tile_LayoutAttr>:$layout);
  let regions = (region SizedRegion<1>:$region);
  let builders = [OpBuilder<(ins "ArrayRef<OpFoldResult>":$extents)>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    SmallVector<OpFoldResult> getExtents();
    /// For each extent, a constant that it cannot pass, or else kDynamic.
    SmallVector<int64_t> getBounds();
    Block::BlockArgListType getIndices() { return getBody()->getArguments(); }
  }];
}

def Tile_ThreadIdOp : Tile_Op<"thread_id", [
    Tile_InLaunch, Pure, Tile_VariesByThread]> {
  let summary = "The number of the running thread in its block";
  let description = [{
    Loads, stores and control flow that depend on it run in each thread on its
    own. Ops that the block runs together must not depend on it.

    ```mlir
    %thread = tile.thread_id
    ```
  }];
  let results = (outs Index:$result);
  let assemblyFormat = "attr-dict";
}

def Tile_BarrierOp : Tile_Op<"barrier", [
    Tile_InLaunch, Tile_Collective, Tile_ClusterSafe, Tile_MayRelease]> {
  let summary = "Waits for the threads of the block that reach it";
  let description = [{
    No program needs one, since the compiler orders statements itself. Threads
    meet only at one and the same op. With `among`, it asserts that those that
    reach it make whole groups of that size.

    ```mlir
    tile.barrier
    tile.barrier among 64
    ```
  }];
  let arguments = (ins OptionalAttr<ConfinedAttr<I64Attr, [IntPositive]>>:$among);
  let builders = [OpBuilder<(ins), [{}]>];
  let assemblyFormat = "(`among` $among^)? attr-dict";
}

def Tile_ShuffleOp : Tile_Op<"shuffle", [
    Tile_InLaunch, AllTypesMatch<["value", "result"]>, Tile_ClusterSafe,
    Tile_VariesByThread]> {
  let summary = "Gives each thread the value of another in its warp";
  let description = [{
    The lane counts modulo 32. One that does not reach the op gives an
    unspecified value. The op cannot stand in a parallel loop.

    ```mlir
    %first = tile.shuffle %zero from %c0 : f32
    ```
  }];
  let arguments = (ins AnyTypeOf<[AnySignlessInteger, AnyFloat]>:$value,
                       Index:$lane);
  let results = (outs AnyType:$result);
  let assemblyFormat = "$value `from` $lane attr-dict `:` type($value)";
}

def Tile_AssertOp : Tile_Op<"assert", [
    Tile_Volatile, Tile_ThreadLevel, Tile_ClusterSafe]> {
  let summary = "Stops the kernel unless a condition holds";
  let description = [{
    It stands in a launch, and is checked by each thread or iteration that
    reaches it. A GPU fails as for CUDA's `assert`, with the message and the
    op's file and line. The simulator reports an error there.

    ```mlir
    %inside = arith.cmpi ult, %row, %rows : index
    tile.assert %inside, "the row is out of range"
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message);
  let assemblyFormat = "$condition `,` $message attr-dict";
  let hasVerifier = 1;
  let hasCanonicalizeMethod = 1;
}

def Tile_StepOp : Tile_Op<"step", [
    Tile_InLaunch, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "Per-thread code that needs no barrier inside (internal)";
  let description = [{
    The lowering wraps what it makes of each statement in a step.
    `tile-insert-barriers` puts barriers between steps, and
    `tile-outline-kernels` unwraps them. If a step `varies`, its results may
    differ by thread.

    An `async` step copies to one shared buffer, and is done only at the next
    `tile.async_wait` for its group. If it is `whole`, it leaves nothing of what
    the buffer held.
  }];
  let arguments = (ins UnitAttr:$varies, UnitAttr:$async, UnitAttr:$whole);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`varies` $varies^)? (`async` $async^)? (`whole` $whole^)?
    (`->` type($results)^)? custom<StepBody>($region) attr-dict
  }];
  let hasVerifier = 1;
}

def Tile_LocalIndexOp : Tile_Op<"local_index", [Tile_InLaunch, Pure]> {
  let summary = "Where an iteration lies in its thread's share (internal)";
  let description = [{
    It takes an index of a parallel loop, and counts the values of that index
    that the running thread has below it.
  }];
  let arguments = (ins Index:$index);
  let results = (outs Index:$result);
  let assemblyFormat = "$index attr-dict";
  let hasVerifier = 1;
}

def Tile_YieldOp : Tile_Op<"yield", [
    Pure, Terminator,
    ParentOneOf<["FusionOp", "LaunchOp", "ParallelOp", "ProducerOp", "StepOp",
                 "ReducerOp"]>]> {
  let summary = "Ends a region, and gives its results";
  let arguments = (ins Variadic<AnyType>:$values);
  let builders = [OpBuilder<(ins), [{ build($_builder, $_state, ValueRange()); }]>];
  let assemblyFormat = "attr-dict ($values^ `:` type($values))?";
}

#endif // TILE_DIALECT_CONTROLOPS_TD
