//===- GemmOps.td - Matrix products ------------------------*- tablegen -*-===//

#ifndef TILE_DIALECT_GEMMOPS_TD
#define TILE_DIALECT_GEMMOPS_TD

include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/Base.td"

def Tile_GemmOp : Tile_Op<"gemm", [
    Tile_InLaunch, Tile_Collective, Tile_ConstrainsLayouts]> {
  let summary = "Adds a matrix product to a tile, on the tensor cores";
  let description = [{
    `a` is MxK and `b` is KxN, or the other way round under `transpose_a` and
    `transpose_b`. Both are `f16`, `bf16`, `f32`, `i8` or 8-bit floats. Of an
    `f32` it takes the 19 high bits, as TF32. `c` is MxN, and is `i32` for `i8`
    and otherwise `f32`, `f16` or `bf16`. With `clear` its old contents are dropped. Extents are static, and need not
    be multiples of anything.

    It is fastest with `a` in shared memory or a fragment, `b` in shared memory
    and `c` a whole fragment. Any other operand is copied there.

    The `policy` says how the warps share `c`, unless its layout does: `square`,
    the default, gives each a part that is as square as can be, `full_row` gives
    each whole rows, and `full_col` whole columns.

    ```mlir
    %a = tile.alloc : !tile.fragment<64x32xf16>
    %b = tile.alloc : memref<48x32xf16, #gpu.address_space<workgroup>>
    %c = tile.alloc : !tile.fragment<64x48xf32>
    tile.gemm %a, %b into %c transpose_b clear policy full_row
        : !tile.fragment<64x32xf16>,
          memref<48x32xf16, #gpu.address_space<workgroup>>,
          !tile.fragment<64x48xf32>
    ```
  }];
  let arguments = (ins Arg<Tile_Buffer, "", [MemRead]>:$a,
                       Arg<Tile_Buffer, "", [MemRead]>:$b,
                       Arg<Tile_Buffer, "", [MemRead, MemWrite]>:$c,
                       UnitAttr:$transpose_a, UnitAttr:$transpose_b,
                       UnitAttr:$clear, OptionalAttr<StrAttr>:$policy);
  let assemblyFormat = [{
    $a `,` $b `into` $c
    oilist(`transpose_a` $transpose_a | `transpose_b` $transpose_b |
           `clear` $clear | `policy` custom<Keyword>($policy))
    attr-dict `:` type($a) `,` type($b) `,` type($c)
  }];
  let hasVerifier = 1;
  let extraClassDeclaration = [{
    /// The extent that the product sums over.
    int64_t getK() { return getShape(getA())[getTransposeA() ? 0 : 1]; }
  }];
}

#endif // TILE_DIALECT_GEMMOPS_TD
