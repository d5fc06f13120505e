//===- MemoryOps.td - Buffers and their elements -----------*- tablegen -*-===//

#ifndef TILE_DIALECT_MEMORYOPS_TD
#define TILE_DIALECT_MEMORYOPS_TD

include "mlir/IR/OpAsmInterface.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "mlir/Interfaces/ViewLikeInterface.td"
include "tile/Dialect/Base.td"

class Tile_IsElementOf<string value, string buffer, string match>
    : TypesMatchWith<"the " # value # " has the buffer's element type", buffer,
                     value, "::mlir::tile::getValueType($_self)", match>;
class Tile_Element<string value, string buffer>
    : Tile_IsElementOf<value, buffer, "std::equal_to<>()">;
class Tile_OptionalElement<string value, string buffer>
    : Tile_IsElementOf<value, buffer, "!getPad() || std::equal_to<>()">;

def Tile_AllocOp : Tile_Op<"alloc", [
    DeclareOpInterfaceMethods<OpAsmOpInterface, ["getAsmResultNames"]>,
    Tile_ClusterSafe]> {
  let summary = "A fragment, a shared buffer or a per-thread buffer";
  let description = [{
    The shape is static and the contents start undefined. Generated code and
    diagnostics call the buffer by its name, which is that of the result unless
    one is given.

    ```mlir
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    %staging = tile.alloc : memref<32x64xf16, #gpu.address_space<workgroup>>
    %mine = tile.alloc : memref<4xi32, #gpu.address_space<private>>
    ```

    The compiler adds a shared buffer's byte `offset`, and marks as `scratch`
    those through which warps exchange partial results.

    It also gives `swizzle 32`, `64` or `128` to a shared buffer that is read or
    written down its columns. Within each span of that many bytes along the last
    dimension, the 16-byte chunks are then permuted by the row's number, so that
    eight rows of a column lie in different banks. Each span of all rows is a
    panel, and the panels lie one after another. Only addresses change. A buffer
    that `tile.wgmma` or TMA goes over gets an `alignment` in bytes.
  }];
  let arguments = (ins OptionalAttr<StrAttr>:$name,
                       OptionalAttr<I64Attr>:$offset, UnitAttr:$scratch,
                       OptionalAttr<I64Attr>:$swizzle,
                       OptionalAttr<I64Attr>:$alignment);
  let results = (outs Res<Tile_Buffer, "", [MemAlloc<DefaultResource>]>:$result);
  let builders = [OpBuilder<(ins "Type":$type, "const Twine &":$name), [{
    build($_builder, $_state, type, $_builder.getStringAttr(name), nullptr,
          /*scratch=*/false, nullptr, nullptr);
  }]>];
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

def Tile_ViewOp : Tile_Op<"view", [
    Tile_InLaunch, Pure, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<ViewLikeOpInterface>]> {
  let summary = "A slice of a fragment";
  let description = [{
    It takes an offset and an extent for each dimension, static or dynamic, and
    ends where its source does. Slice a `memref` with `memref.subview`.

    ```mlir
    %head = tile.view %tile[0, 0] [4, %n]
        : !tile.fragment<4x96xf32> to !tile.fragment<4x?xf32>
    ```
  }];
  let arguments = (ins Tile_FragmentType:$source,
                       Variadic<Index>:$dynamic_offsets,
                       Variadic<Index>:$dynamic_extents,
                       DenseI64ArrayAttr:$static_offsets,
                       DenseI64ArrayAttr:$static_extents);
  let results = (outs Tile_FragmentType:$result);
  let builders = [OpBuilder<(ins "Value":$source,
                                 "ArrayRef<OpFoldResult>":$offsets,
                                 "ArrayRef<OpFoldResult>":$extents)>];
  let assemblyFormat = [{
    $source `` custom<DynamicIndexList>($dynamic_offsets, $static_offsets)
    custom<DynamicIndexList>($dynamic_extents, $static_extents) attr-dict
    `:` qualified(type($source)) `to` qualified(type($result))
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    SmallVector<OpFoldResult> getOffsets();
    SmallVector<OpFoldResult> getExtents();
  }];
}

def Tile_StridedViewOp : Tile_Op<"strided_view", [
    Tile_InLaunch, Pure, AttrSizedOperandSegments,
    DeclareOpInterfaceMethods<ViewLikeOpInterface>]> {
  let summary = "Any strided view of a global argument or a shared buffer";
  let description = [{
    The offset and the strides count elements from the buffer's first. All of
    the view must lie in the buffer; nothing checks that. It can merge or
    permute dimensions whose extents are dynamic. Outside a launch, it gives a
    whole-tensor op a permuted or broadcast operand.

    ```mlir
    %columns = tile.strided_view %x offset [0] extents [96, %n] strides [1, 96]
        : memref<?x96xbf16> to memref<96x?xbf16, strided<[1, 96]>>
    ```
  }];
  let arguments = (ins AnyStridedMemRef:$source,
                       Variadic<Index>:$dynamic_offset,
                       Variadic<Index>:$dynamic_extents,
                       Variadic<Index>:$dynamic_strides,
                       DenseI64ArrayAttr:$static_offset,
                       DenseI64ArrayAttr:$static_extents,
                       DenseI64ArrayAttr:$static_strides);
  let results = (outs AnyStridedMemRef:$result);
  let builders = [OpBuilder<(ins "Value":$source, "OpFoldResult":$offset,
                                 "ArrayRef<OpFoldResult>":$extents,
                                 "ArrayRef<OpFoldResult>":$strides)>];
  let assemblyFormat = [{
    $source `offset` custom<DynamicIndexList>($dynamic_offset, $static_offset)
    `extents` custom<DynamicIndexList>($dynamic_extents, $static_extents)
    `strides` custom<DynamicIndexList>($dynamic_strides, $static_strides)
    attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    OpFoldResult getOffset();
    SmallVector<OpFoldResult> getExtents();
    SmallVector<OpFoldResult> getStrides();
  }];
}

def Tile_ReshapeOp : Tile_Op<"reshape", [
    Tile_InLaunch, Pure, DeclareOpInterfaceMethods<ViewLikeOpInterface>]> {
  let summary = "The elements of a buffer, in row-major order, in another shape";
  let description = [{
    The source is a whole, contiguous buffer in any scope, and both shapes are
    static. Nothing is copied.

    ```mlir
    %flat = tile.reshape %tile
        : !tile.fragment<4x96xf32> to !tile.fragment<384xf32>
    ```
  }];
  let arguments = (ins Tile_Buffer:$source);
  let results = (outs Tile_Buffer:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Tile_CopyOp : Tile_Op<"copy", [
    Tile_InLaunch, AttrSizedOperandSegments,
    Tile_OptionalElement<"pad", "source">]> {
  let summary = "Copies a tile between any two buffers, converting its type";
  let description = [{
    An operand with indices names the origin of the tile in a larger buffer. The
    tile has the shape of the other operand, or `shape` if both have indices,
    and lies along the trailing dimensions; if it has too many, it drops those
    of extent 1. Two whole buffers must agree but for dimensions of extent 1. If
    they differ at run time, the tile has the destination's shape, unless only
    the source is a fragment.

    What lies outside the source reads as `pad`, or else as 0. Nothing is
    written outside the destination. If they overlap, it reads first.

    ```mlir
    tile.copy %x[%row, %c0] to %tile
        : memref<?x96xbf16>, !tile.fragment<4x96xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$source,
                       Variadic<Index>:$source_indices,
                       Arg<Tile_Buffer, "", [MemWrite]>:$dest,
                       Variadic<Index>:$dest_indices,
                       Optional<AnyType>:$pad,
                       OptionalAttr<DenseI64ArrayAttr>:$shape);
  let assemblyFormat = [{
    $source (`[` $source_indices^ `]`)? `to` $dest (`[` $dest_indices^ `]`)?
    oilist(`shape` custom<Shape>($shape) | `pad` $pad) attr-dict
    `:` type($source) `,` type($dest)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// One dimension of the tile, and those that it runs along in the operands.
    struct Axis {
      int64_t extent;
      unsigned sourceDim;
      unsigned destDim;
    };
    /// Fails if the shapes do not agree.
    FailureOr<SmallVector<Axis>> getAxes();
    /// Whether dynamic extents are the source's, not the destination's.
    bool takesSourceShape();
  }];
}

def Tile_FillOp : Tile_Op<"fill", [
    Tile_InLaunch, Tile_Element<"value", "buffer">]> {
  let summary = "Sets every element of a buffer";
  let description = [{
    ```mlir
    tile.fill %tile with %zero : !tile.fragment<4x96xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemWrite]>:$buffer,
                       AnyType:$value);
  let assemblyFormat = "$buffer `with` $value attr-dict `:` type($buffer)";
  let hasVerifier = 1;
}

def Tile_LoadOp : Tile_Op<"load", [
    Tile_InLaunch, AttrSizedOperandSegments, Tile_Element<"result", "buffer">,
    Tile_OptionalElement<"pad", "buffer">, Tile_ClusterSafe,
    Tile_AccessOpInterface]> {
  let summary = "Reads one element";
  let description = [{
    Outside the buffer it gives `pad`, or else 0. Values are signless: an
    element of type `ui8` is read as an `i8`.

    ```mlir
    %first = tile.load %x[%row, %c0] : memref<?x96xbf16>
    ```
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$buffer,
                       Variadic<Index>:$indices, Optional<AnyType>:$pad);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    $buffer `[` $indices `]` (`pad` $pad^)? attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_StoreOp : Tile_Op<"store", [
    Tile_InLaunch, Tile_Element<"value", "buffer">, Tile_ClusterSafe,
    Tile_AccessOpInterface]> {
  let summary = "Writes one element";
  let description = [{
    Outside the buffer it does nothing.

    ```mlir
    tile.store %zero, %sum[%c0] : !tile.fragment<4xf32>
    ```
  }];
  let arguments = (ins AnyType:$value,
                       Arg<Tile_Buffer, "", [MemWrite]>:$buffer,
                       Variadic<Index>:$indices);
  let assemblyFormat = [{
    $value `,` $buffer `[` $indices `]` attr-dict `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_AtomicOp : Tile_Op<"atomic", [
    Tile_InLaunch, Tile_Element<"value", "buffer">,
    Tile_Element<"result", "buffer">, Tile_ClusterSafe, Tile_AccessOpInterface,
    Tile_VariesByThread]> {
  let summary = "Updates one element of shared or global memory indivisibly";
  let description = [{
    The kind is `add`, `max`, `min` or `exchange` on integers and floats of 32
    or 64 bits; `and`, `or` or `xor` on those integers; or `add`, `max` or `min`
    on `f16` and `bf16`. `max` and `min` skip NaN. The result is the old value.
    Outside the buffer it does nothing and gives 0.

    A parallel loop performs it once for each iteration. Anywhere else, each
    thread of the block does. A float sum depends on the order in which the
    threads arrive.

    With `release`, what the block did in earlier statements comes before it.
    With `acquire`, later statements see all that came before the releases that
    it reads. With neither, it orders no other access.

    ```mlir
    %old = tile.atomic add %zero, %y[%row] : memref<?xf32>
    ```
  }];
  let arguments = (ins StrAttr:$kind, AnyType:$value,
                       Arg<AnyStridedMemRef, "", [MemRead, MemWrite]>:$buffer,
                       Variadic<Index>:$indices, UnitAttr:$acquire,
                       UnitAttr:$release);
  let results = (outs AnyType:$result);
  let assemblyFormat = [{
    custom<Keyword>($kind) (`acquire` $acquire^)? (`release` $release^)? $value `,` $buffer `[` $indices `]` attr-dict
    `:` type($buffer)
  }];
  let hasVerifier = 1;
}

def Tile_StorageOp : Tile_Op<"storage", [
    Pure, DeclareOpInterfaceMethods<ViewLikeOpInterface>]> {
  let summary = "The flat memory behind a buffer (internal)";
  let description = [{
    For a fragment, the registers of the running thread. For a `memref`, the
    memory from its first element on.
  }];
  let arguments = (ins Tile_Buffer:$buffer);
  let results = (outs MemRefRankOf<[AnyType], [1]>:$result);
  let builders = [OpBuilder<(ins "Value":$buffer), [{
    build($_builder, $_state, getFlatType(buffer), buffer);
  }]>];
  let assemblyFormat = "$buffer attr-dict `:` type($buffer) `to` type($result)";
  let hasVerifier = 1;
}

#endif // TILE_DIALECT_MEMORYOPS_TD
