//===- WarpgroupOps.td - Four warps that work together -----*- tablegen -*-===//
//
// Programs do not use these. docs/internals/hopper.md says how they fit
// together.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_DIALECT_WARPGROUPOPS_TD
#define TILE_DIALECT_WARPGROUPOPS_TD

include "tile/Dialect/ThreadOps.td"

def Tile_WgmmaOp : Tile_Op<"wgmma", [Tile_ThreadLevel]> {
  let summary = "Starts to add a 64x16 matrix times a 16xN one to registers (internal)";
  let description = [{
    All 128 threads of a warpgroup run it, and warp `w` has rows `16 * w` on.
    With `g = lane / 4` and `t = lane % 4`, a thread's `columns / 2` registers of
    `c` are row `g` and then row `g + 8`, each at the columns `8 * j + 2 * t`
    and the next. With `clear`, what they held is dropped.

    `b` lies in shared memory, in rows of `b_swizzle` bytes that are
    [swizzled](../internals/layouts.md#matrix-products). Its offset is that of
    the first element before the swizzle, in a row that is a multiple of 8. Each
    row holds the 16 steps of one column. With `b_panel`, each holds one step of
    several columns instead, and further columns lie so many elements on.

    `a` is the same, or else a vector as for `tile.mma`. Products are exact, and
    are summed as by `tile.mma`.

    ```mlir
    tile.wgmma %a[%i], %b[%j] into %c[%k] columns 256
        {a_swizzle = 128, b_swizzle = 128, b_panel = 4096}
        : memref<8192xf16, #gpu.address_space<workgroup>>,
          memref<16384xf16, #gpu.address_space<workgroup>>,
          memref<128xf32, #gpu.address_space<private>>
    ```
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemRead, MemWrite]>:$c,
                       Index:$c_offset,
                       Arg<Tile_FlatBuffer, "", [MemRead]>:$b, Index:$b_offset,
                       Arg<AnyType, "", [MemRead]>:$a, Optional<Index>:$a_offset,
                       I64Attr:$columns, UnitAttr:$clear,
                       OptionalAttr<I64Attr>:$a_swizzle,
                       OptionalAttr<I64Attr>:$a_panel, I64Attr:$b_swizzle,
                       OptionalAttr<I64Attr>:$b_panel);
  let assemblyFormat = [{
    $a (`[` $a_offset^ `]`)? `,` $b `[` $b_offset `]` `into` $c `[` $c_offset `]`
    `columns` $columns (`clear` $clear^)? attr-dict
    `:` type($a) `,` type($b) `,` type($c)
  }];
  let hasVerifier = 1;
}

def Tile_WgmmaFenceOp : Tile_Op<"wgmma_fence", [
    Tile_Volatile, Tile_ThreadLevel]> {
  let summary = "Hands registers to the `tile.wgmma` ops that follow (internal)";
  let description = [{
    It must lie between any other access to an accumulator and the next product
    into it. Back ends keep what computes the named private buffers before it.
  }];
  let arguments = (ins Variadic<Tile_FlatBuffer>:$buffers);
  let assemblyFormat = "attr-dict ($buffers^ `:` type($buffers))?";
  let hasVerifier = 1;
}

def Tile_WgmmaWaitOp : Tile_Op<"wgmma_wait", [
    Tile_Volatile, Tile_ThreadLevel]> {
  let summary = "Waits for the warp's products (internal)";
  let description = [{
    The warp has then read their operands, and may use the accumulator that it
    names.
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemRead, MemWrite]>:$buffer);
  let assemblyFormat = "$buffer attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Tile_ProxyFenceOp : Tile_Op<"proxy_fence", [
    Tile_Volatile, Tile_ThreadLevel]> {
  let summary = "Shows a warp's shared stores to the asynchronous proxy (internal)";
  let description = [{
    `tile.wgmma` and `tile.tensor_store` see a store only if this, and then a
    barrier, lie between the two. All 32 lanes run it.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_PartialBarrierOp : Tile_Op<"partial_barrier", [
    Tile_Volatile, Tile_ThreadLevel, Tile_MayAcquire, Tile_MayRelease]> {
  let summary = "A barrier among the block's first warps (internal)";
  let description = [{
    So many `threads` run it. The others may then only read global memory that
    nothing writes, and use mbarriers and `tile.tensor_load`.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<32>,
                                              IntMaxValue<1024>]>:$threads);
  let assemblyFormat = "$threads attr-dict";
}

def Tile_SetRegistersOp : Tile_Op<"set_registers", [
    Tile_Volatile, Tile_ThreadLevel]> {
  let summary = "Changes how many registers a warpgroup's threads have (internal)";
  let description = [{
    To get `more`, it waits until others of its block have given them up.
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<24>,
                                              IntMaxValue<256>]>:$count,
                       UnitAttr:$more);
  let assemblyFormat = "$count (`more` $more^)? attr-dict";
}

def Tile_ProducerOp : Tile_Op<"producer", [
    HasParent<"LaunchOp">, RecursiveMemoryEffects,
    SingleBlockImplicitTerminator<"YieldOp">]> {
  let summary = "What one thread of an added warpgroup does (internal)";
  let description = [{
    It runs the first region before the launch's own threads start, and the
    second beside them. `tile-outline-kernels` adds the warpgroup, and gives most
    of its registers to the others.
  }];
  let regions = (region SizedRegion<1>:$setup, SizedRegion<1>:$fetches);
  let assemblyFormat = "$setup `then` $fetches attr-dict";
}

#endif // TILE_DIALECT_WARPGROUPOPS_TD
