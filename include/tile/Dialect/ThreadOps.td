//===- ThreadOps.td - Our own ops of the thread IR ---------*- tablegen -*-===//
//
// Programs do not use these. docs/internals/thread-ir.md says how they order
// memory.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_DIALECT_THREADOPS_TD
#define TILE_DIALECT_THREADOPS_TD

include "mlir/IR/EnumAttr.td"
include "tile/Dialect/MemoryOps.td"

def Tile_AtomicKind : I32EnumAttr<"AtomicKind", "an atomic update", [
    I32EnumAttrCase<"Add", 0, "add">,
    I32EnumAttrCase<"MaxS", 1, "maxs">, I32EnumAttrCase<"MinS", 2, "mins">,
    I32EnumAttrCase<"MaxU", 3, "maxu">, I32EnumAttrCase<"MinU", 4, "minu">,
    I32EnumAttrCase<"MaxF", 5, "maxf">, I32EnumAttrCase<"MinF", 6, "minf">,
    I32EnumAttrCase<"And", 7, "and">, I32EnumAttrCase<"Or", 8, "or">,
    I32EnumAttrCase<"Xor", 9, "xor">,
    I32EnumAttrCase<"Exchange", 10, "exchange">]> {
  let cppNamespace = "::mlir::tile";
}

def Tile_Ordering : I32EnumAttr<"Ordering", "a memory ordering", [
    I32EnumAttrCase<"Relaxed", 0, "relaxed">,
    I32EnumAttrCase<"Acquire", 1, "acquire">,
    I32EnumAttrCase<"Release", 2, "release">,
    I32EnumAttrCase<"AcqRel", 3, "acq_rel">]> {
  let cppNamespace = "::mlir::tile";
}

defvar Tile_FlatBuffer = MemRefRankOf<[AnyType], [1]>;

//===----------------------------------------------------------------------===//
// Atomics
//===----------------------------------------------------------------------===//

def Tile_RmwOp : Tile_Op<"rmw", [
    Tile_Element<"value", "buffer">, Tile_Element<"result", "buffer">,
    Tile_ThreadLevel, Tile_MayAcquire, Tile_MayRelease]> {
  let summary = "Updates an element atomically, and gives the old one (internal)";
  let description = [{
    The buffer is global or shared. `i32` and `i64` take every kind but `maxf`
    and `minf`, which skip NaN. Those two and `add` are for `f16`, `bf16`, `f32`
    and `f64`; the last two also take `exchange`.

    ```mlir
    %ticket = tile.rmw add acq_rel %one, %tickets[%row] : memref<?xi32>
    ```
  }];
  let arguments = (ins Tile_AtomicKind:$kind, Tile_Ordering:$ordering,
                       AnyType:$value,
                       Arg<Tile_FlatBuffer, "", [MemRead, MemWrite]>:$buffer,
                       Index:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $kind $ordering $value `,` $buffer `[` $offset `]` attr-dict
    `:` type($buffer)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static bool supports(AtomicKind kind, Type element);
  }];
}

def Tile_AtomicLoadOp : Tile_Op<"atomic_load", [
    Tile_Volatile, Tile_Element<"result", "buffer">, Tile_ThreadLevel,
    Tile_MayAcquire]> {
  let summary = "Reads a global `i32` or `i64` atomically (internal)";
  let description = [{
    The ordering is `relaxed` or `acquire`.

    ```mlir
    %flag = tile.atomic_load acquire %flags[%above] : memref<?xi32>
    ```
  }];
  let arguments = (ins Tile_Ordering:$ordering,
                       Arg<Tile_FlatBuffer, "", [MemRead]>:$buffer,
                       Index:$offset);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $ordering $buffer `[` $offset `]` attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_AtomicStoreOp : Tile_Op<"atomic_store", [
    Tile_Element<"value", "buffer">, Tile_ThreadLevel, Tile_MayRelease]> {
  let summary = "Writes a global `i32` or `i64` atomically (internal)";
  let description = [{
    The ordering is `relaxed` or `release`.

    ```mlir
    tile.atomic_store release %one, %flags[%mine] : memref<?xi32>
    ```
  }];
  let arguments = (ins Tile_Ordering:$ordering, AnyType:$value,
                       Arg<Tile_FlatBuffer, "", [MemWrite]>:$buffer,
                       Index:$offset);
  let assemblyFormat = [{
    $ordering $value `,` $buffer `[` $offset `]` attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_FenceOp : Tile_Op<"fence", [
    Tile_Volatile, Tile_ThreadLevel, Tile_MayAcquire, Tile_MayRelease]> {
  let summary = "Acquires and releases, across the GPU (internal)";
  let description = [{
    It acquires for the thread's earlier atomic reads, and releases for its
    later atomic writes.
  }];
  let assemblyFormat = "attr-dict";
}

//===----------------------------------------------------------------------===//
// Global memory
//===----------------------------------------------------------------------===//

def Tile_PrefetchOp : Tile_Op<"prefetch", [
    Tile_Volatile, Tile_ThreadLevel, Tile_ClusterSafe]> {
  let summary = "Starts to bring a global element's line into L2 (internal)";
  let description = [{
    The element must be in bounds.

    ```mlir
    tile.prefetch %x[%ahead] : memref<?xf32>
    ```
  }];
  let arguments = (ins Tile_FlatBuffer:$buffer, Index:$offset);
  let assemblyFormat = "$buffer `[` $offset `]` attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Tile_WorkspaceOp : Tile_Op<"workspace", [HasParent<"func::FuncOp">]> {
  let summary = "Global memory that lasts for one call (internal)";
  let description = [{
    It has `count` elements, which start undefined. If it is `zeroed`, each
    launch finds it all zeros instead, and must leave it so.

    ```mlir
    %tickets = tile.workspace %rows zeroed : memref<?xi32>
    ```
  }];
  let arguments = (ins Index:$count, UnitAttr:$zeroed);
  let results = (outs Res<Tile_FlatBuffer, "",
                          [MemAlloc<DefaultResource>]>:$result);
  let assemblyFormat = "$count (`zeroed` $zeroed^)? attr-dict `:` type($result)";
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Asynchronous copies
//===----------------------------------------------------------------------===//

def Tile_AsyncCopyOp : Tile_Op<"async_copy", [Tile_ThreadLevel]> {
  let summary = "Starts a copy from global to shared memory (internal)";
  let description = [{
    It moves `count` elements, of 4, 8 or 16 bytes in all, and both addresses
    are multiples of that size. It reads and writes them at any time until its
    thread has waited for it.

    `valid` says how many of the elements exist: an `index` from 0 to `count`,
    or an `i1` for none or all. The others are not read, and arrive as zeros.

    ```mlir
    tile.async_copy 8 from %x[%from] to %staging[%to] valid %inside : i1
        : memref<?xf16>, memref<4096xf16, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<1>,
                                              IntMaxValue<16>]>:$count,
                       Arg<Tile_FlatBuffer, "", [MemRead]>:$source,
                       Index:$source_offset,
                       Arg<Tile_FlatBuffer, "", [MemWrite]>:$dest,
                       Index:$dest_offset,
                       Optional<AnyTypeOf<[I1, Index]>>:$valid);
  let assemblyFormat = [{
    $count `from` $source `[` $source_offset `]` `to` $dest `[` $dest_offset `]`
    (`valid` $valid^ `:` type($valid))? attr-dict
    `:` type($source) `,` type($dest)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether one copy can move this many bytes.
    static bool supports(int64_t bytes);
    int64_t getBytes();
  }];
}

def Tile_AsyncCommitOp : Tile_Op<"async_commit", [
    Tile_Volatile, Tile_ThreadLevel]> {
  let summary = "Makes a group of the thread's latest copies (internal)";
  let description = [{
    The group has the copies that it has started since its last commit, and may
    be empty.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_AsyncWaitOp : Tile_Op<"async_wait", [
    Tile_Volatile, Tile_ThreadLevel, Tile_MayAcquire]> {
  let summary = "Waits for all but the thread's newest groups (internal)";
  let description = [{
    Up to `pending` groups stay in flight. The copies of the others are then as
    if the thread had made them here, so another thread needs a barrier too.

    The buffers are the sources and destinations of those copies. They tell
    `tile-insert-barriers` what the wait stands for, and back ends ignore them.

    ```mlir
    tile.async_wait 1 for %x, %staging
        : memref<?xf16>, memref<4096xf16, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins ConfinedAttr<I64Attr, [IntMinValue<0>,
                                              IntMaxValue<63>]>:$pending,
                       Variadic<Tile_FlatBuffer>:$buffers);
  let assemblyFormat = "$pending (`for` $buffers^ `:` type($buffers))? attr-dict";
}

//===----------------------------------------------------------------------===//
// Tensor cores
//===----------------------------------------------------------------------===//

defvar Tile_Half = [F16, BF16];

def Tile_LdMatrixOp : Tile_Op<"ldmatrix", [Tile_ThreadLevel]> {
  let summary = "Spreads 8x8 matrices from shared memory over a warp (internal)";
  let description = [{
    All 32 lanes run it, and each gets two elements of each of 1, 2 or 4
    matrices. Lane `8 * i + r` gives the offset of row `r` of matrix `i`, which
    is aligned to 16 bytes; the offsets of further lanes are ignored.

    Element `2 * i + e` of the result is in matrix `i`, at row `lane / 4` and
    column `2 * (lane % 4) + e`, or the other way round if `transposed`.

    ```mlir
    %a = tile.ldmatrix %staging[%row]
        : memref<4096xf16, #gpu.address_space<workgroup>>, vector<8xf16>
    ```
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemRead]>:$buffer,
                       Index:$offset, UnitAttr:$transposed);
  let results = (outs FixedVectorOfLengthAndType<[2, 4, 8], Tile_Half>:$result);
  let assemblyFormat = [{
    (`transposed` $transposed^)? $buffer `[` $offset `]` attr-dict
    `:` type($buffer) `,` type($result)
  }];
  let hasVerifier = 1;
}

class Tile_SumsOfA<string name>
    : TypesMatchWith<"sums are i32 for integers, and otherwise f32", "a", name,
                     "MmaOp::getSumsType($_self)">;

// Not `Pure`: it must not move to where some lanes would miss it.
def Tile_MmaOp : Tile_Op<"mma", [
    NoMemoryEffect, AllElementTypesMatch<["a", "b"]>,
    Tile_SumsOfA<"c">, Tile_SumsOfA<"result">, Tile_ThreadLevel]> {
  let summary = "A 16xK matrix times a Kx8 one, plus a 16x8 one (internal)";
  let description = [{
    All 32 lanes run it. With `g = lane / 4` and `t = lane % 4`, element `e` of
    a lane's vector is at:

    | | Row | Column |
    |---|---|---|
    | `a` | `g + 8 * (e / r % 2)` | `r * t + e % r + 4 * r * (e / r / 2)` |
    | `b` | `r * t + e % r + 4 * r * (e / r)` | `g` |
    | `c` and the result | `g + 8 * (e / 2)` | `2 * t + e % 2` |

    Here `r` elements fill a register. K is 8 for `f32`, of which it takes the
    19 high bits, and 16 for `f16`, `bf16` and `i8`. The products are exact.
    Floats are summed with at least the precision of `f32`, in an order and with
    a rounding that the GPU chooses. Integers are summed in `i32`, and wrap.

    ```mlir
    %d = tile.mma %a, %b, %c : vector<8xf16>, vector<4xf16>
    ```
  }];
  let arguments = (ins FixedVectorOfRankAndType<[1], [F16, BF16, F32, I8]>:$a,
                       FixedVectorOfRank<[1]>:$b, FixedVectorOfRank<[1]>:$c);
  let results = (outs FixedVectorOfRank<[1]>:$result);
  let assemblyFormat = "$a `,` $b `,` $c attr-dict `:` type($a) `,` type($b)";
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    static Type getSumsType(Type operand);
    int64_t getK() { return getA().getType().getElementType().isF32() ? 8 : 16; }
  }];
}

//===----------------------------------------------------------------------===//
// Clusters
//===----------------------------------------------------------------------===//

def Tile_ClusterArriveOp : Tile_Op<"cluster_arrive", [
    Tile_Volatile, Tile_ThreadLevel, Tile_NeedsCluster, Tile_MayRelease]> {
  let summary = "The first half of a cluster's barrier (internal)";
  let description = [{
    Every thread of the cluster runs it, a warp at a time. It releases unless it
    is `relaxed`.
  }];
  let arguments = (ins UnitAttr:$relaxed);
  let assemblyFormat = "(`relaxed` $relaxed^)? attr-dict";
}

def Tile_ClusterWaitOp : Tile_Op<"cluster_wait", [
    Tile_Volatile, Tile_ThreadLevel, Tile_NeedsCluster, Tile_MayAcquire]> {
  let summary = "The second half of a cluster's barrier (internal)";
  let description = [{
    It waits until every thread of the cluster has arrived, and acquires. A
    thread arrives and waits by turns.
  }];
  let assemblyFormat = "attr-dict";
}

def Tile_ClusterStoreOp : Tile_Op<"cluster_store", [
    Tile_ThreadLevel, Tile_NeedsCluster]> {
  let summary = "Writes to the shared memory of a block of the cluster (internal)";
  let description = [{
    The value is an element or a vector of them, of 4, 8 or 16 bytes. Block
    `rank` must be known to have started, and must not end before it has
    acquired the store.

    ```mlir
    tile.cluster_store %sum, %sums[%me], %c0
        : memref<8xf32, #gpu.address_space<workgroup>>, f32
    ```
  }];
  let arguments = (ins AnyType:$value,
                       Arg<Tile_FlatBuffer, "", [MemWrite]>:$buffer,
                       Index:$offset, Index:$rank);
  let assemblyFormat = [{
    $value `,` $buffer `[` $offset `]` `,` $rank attr-dict
    `:` type($buffer) `,` type($value)
  }];
  let hasVerifier = 1;
}

def Tile_ClusterSendOp : Tile_Op<"cluster_send", [
    Tile_ThreadLevel, Tile_NeedsCluster]> {
  let summary = "A `tile.cluster_store` that an mbarrier counts (internal)";
  let description = [{
    The mbarrier is that of block `rank`. Only waiting on it orders the store
    before anything, even in the sender.

    ```mlir
    tile.cluster_send %sum, %sums[%me], %peer signal %arrivals[%c0]
        : memref<16xf32, #gpu.address_space<workgroup>>, f32,
          memref<1xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins AnyType:$value,
                       Arg<Tile_FlatBuffer, "", [MemWrite]>:$buffer,
                       Index:$offset, Index:$rank,
                       Arg<Tile_FlatBuffer, "", [MemRead]>:$barriers,
                       Index:$barrier);
  let assemblyFormat = [{
    $value `,` $buffer `[` $offset `]` `,` $rank
    `signal` $barriers `[` $barrier `]` attr-dict
    `:` type($buffer) `,` type($value) `,` type($barriers)
  }];
  let hasVerifier = 1;
}

//===----------------------------------------------------------------------===//
// Mbarriers
//===----------------------------------------------------------------------===//

defvar Tile_ByteCount = ConfinedAttr<I64Attr, [IntMinValue<1>,
                                               IntMaxValue<1048575>]>;

def Tile_MBarrierInitOp : Tile_Op<"mbarrier_init", [
    Tile_ThreadLevel, Tile_NeedsCluster]> {
  let summary = "Makes a shared `i64` an mbarrier (internal)";
  let description = [{
    A phase of it ends once it has had so many `arrivals`, by default one, and
    all the bytes that those expect. With `expect`, the thread arrives at once.

    One thread runs it, once, and the memory is not reused. Others may use it
    after a barrier, or a cluster's, even a `relaxed` one.

    ```mlir
    tile.mbarrier_init %arrivals[%c0] expect 64
        : memref<1xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemWrite]>:$buffer,
                       Index:$offset, OptionalAttr<Tile_ByteCount>:$bytes,
                       DefaultValuedAttr<Tile_ByteCount, "1">:$arrivals);
  let assemblyFormat = [{
    $buffer `[` $offset `]` oilist(`expect` $bytes | `arrivals` $arrivals)
    attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_MBarrierArriveOp : Tile_Op<"mbarrier_arrive", [
    Tile_Volatile, Tile_ThreadLevel, Tile_NeedsCluster]> {
  let summary = "Counts one arrival at an mbarrier (internal)";
  let description = [{
    All 32 lanes run it together, and arrive as one. What the warp has done with
    shared memory then comes before a `tile.tensor_load` that follows the wait.
    With `expect`, one thread runs it, and the phase needs so many more bytes.

    ```mlir
    tile.mbarrier_arrive %empty[%slot]
        : memref<4xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemRead]>:$buffer,
                       Index:$offset, OptionalAttr<Tile_ByteCount>:$bytes);
  let assemblyFormat = [{
    $buffer `[` $offset `]` (`expect` $bytes^)? attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_MBarrierWaitOp : Tile_Op<"mbarrier_wait", [
    Tile_Volatile, Tile_ThreadLevel, Tile_NeedsCluster, Tile_MayAcquire]> {
  let summary = "Waits for a phase of an mbarrier to end (internal)";
  let description = [{
    The thread may then read the bytes that it counted. Any threads of the block
    may wait. `phase` is 0 or 1, the parity of the phase's number, and the one
    before the first counts as ended. Without it, the wait is for the first
    phase, and also acquires what other blocks have sent.

    ```mlir
    tile.mbarrier_wait %arrivals[%c0]
        : memref<1xi64, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins Arg<Tile_FlatBuffer, "", [MemRead]>:$buffer,
                       Index:$offset, Optional<Index>:$phase);
  let assemblyFormat = [{
    $buffer `[` $offset `]` (`phase` $phase^)? attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_THREADOPS_TD
