//===- Base.td - The dialect, its types and attributes -----*- tablegen -*-===//

#ifndef TILE_DIALECT_BASE_TD
#define TILE_DIALECT_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/BuiltinTypeInterfaces.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"
include "tile/Dialect/Interfaces.td"

def Tile_Dialect : Dialect {
  let name = "tile";
  let cppNamespace = "::mlir::tile";
  let summary = "Tile programs that reduce and scan on a GPU";
  let description = [{
    A launch runs its body once for each block of a grid. The body works on
    whole tiles, in three scopes: global memory (a `memref` argument), shared
    memory (a `memref` in the workgroup address space) and fragments, which are
    spread over the registers of the block. Statements take effect in order; the
    compiler decides which thread does what and where barriers go.
  }];
  let dependentDialects = [
    "::mlir::arith::ArithDialect", "::mlir::cf::ControlFlowDialect",
    "::mlir::gpu::GPUDialect", "::mlir::math::MathDialect",
    "::mlir::memref::MemRefDialect", "::mlir::scf::SCFDialect",
    "::mlir::vector::VectorDialect"
  ];
  let useDefaultAttributePrinterParser = 1;
  let useDefaultTypePrinterParser = 1;
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let extraClassDeclaration = [{
    void registerTypesAndAttributes();
  }];
}

def Tile_LayoutAttr : AttrDef<Tile_Dialect, "Layout"> {
  let mnemonic = "layout";
  let summary = "Which register, lane and warp holds each element of a tile";
  let description = [{
    The number of a register, of a lane and of a warp is read as mixed-radix
    digits, fastest first. A step of the digit `(radix, dN, stride)` moves
    `stride` elements along dimension `N`. Threads that differ in a digit
    `(radix, replica)` hold copies.

    The digits of a dimension, in order of stride, count from 0 without a gap,
    to its extent or past it. The lanes' radices multiply to 32, and the warps'
    to the block's threads divided by 32, rounded up. In a cluster, a last list
    `blocks [...]` reads the block's rank; without it, each block holds a copy.

    Here a 4x96 tile lies on one warp, and a second warp holds a copy. Each lane
    has three runs of four columns, and eight lanes share a row:

    ```mlir
    #tile.layout<registers [(4, d1, 1), (3, d1, 32)],
                 lanes [(8, d1, 4), (4, d0, 1)], warps [(2, replica)]>
    ```
  }];
  let parameters = (ins AttrParameter<"::mlir::tile::Layout", "the digits",
                                      "const ::mlir::tile::Layout &">:$value);
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
}

def Tile_Strategy : I32EnumAttr<"Strategy", "a strategy", [
    I32EnumAttrCase<"Elementwise", 0, "elementwise">,
    I32EnumAttrCase<"Persistent", 1, "persistent">,
    I32EnumAttrCase<"Cluster", 2, "cluster">,
    I32EnumAttrCase<"Looped", 3, "looped">,
    I32EnumAttrCase<"Split", 4, "split">,
    I32EnumAttrCase<"InnerOuter", 5, "inner_outer">,
    I32EnumAttrCase<"LookBack", 6, "look_back">,
    I32EnumAttrCase<"RadixSelect", 7, "radix_select">,
    I32EnumAttrCase<"MergeSort", 8, "merge_sort">]> {
  let cppNamespace = "::mlir::tile";
  let genSpecializedAttr = 0;
}

def Tile_ScheduleAttr : AttrDef<Tile_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How blocks share a fusion";
  let description = [{
    It is the value of `tile.schedule` on a fusion or a whole-tensor op, and on
    the launch that is made of it. Its dimensions are the op's, less those of extent 1, in the
    order that they have in memory, with neighbours merged where they can be.

    | Strategy | A block |
    |---|---|
    | `elementwise` | computes one tile, and nothing is reduced |
    | `persistent` | holds whole rows in its registers |
    | `cluster` | shares whole rows with the others of its `cluster` |
    | `looped` | streams its rows tile by tile, once for each dependent reduction |
    | `split` | reduces a part of dimension `split`; the last merges the parts in order, or for segments a second launch does |
    | `inner_outer` | walks tiles of rows along `split`, and keeps partial results for the columns |
    | `look_back` | scans one tile of dimension `split`, with a decoupled look-back |
    | `radix_select` | streams a row, and keeps the best k so far; with `split`, a part of it, and a second launch selects among the parts |
    | `merge_sort` | sorts one tile of a row; further launches merge the tiles |

    | Key | |
    |---|---|
    | `tile` | What a block takes of each dimension at a time. Slots come just before the row, and have 1. |
    | `threads` | Of a block. |
    | `steps`, `least_blocks`, `most_blocks` | A part is `steps` tiles long, as far as the number of blocks stays between the two. |
    | `bundle` | Unless it is 1, the merge has two levels, and the first takes so many parts. Of a `radix_select`, the most parts of a row. |
    | `piece` | Unless it is 0, the blocks share the merge of their states, and each takes so many columns at a time. |
    | `windows` | How many members each level of a look-back has, the smallest first. |
    | `lookahead` | How many tiles ahead a block prefetches. |
    | `resident_blocks` | How many blocks must fit a multiprocessor together. |
    | `depth`, `stages` | A `tile.dot` takes so many steps of its sum at a time, in a pipeline of so many stages. |
    | `blocks` | Unless it is 0, so many blocks take the work of all in turn. |
    | `band` | Such blocks go down so many tiles of rows before they move along them, to share operands in L2. |

    ```mlir
    #tile.schedule<cluster, tile = [1, 65536], threads = 256, cluster = 8>
    ```
  }];
  let parameters = (ins
      EnumParameter<Tile_Strategy>:$strategy,
      "DenseI64ArrayAttr":$tile, "int64_t":$threads,
      DefaultValuedParameter<"int64_t", "1">:$cluster,
      DefaultValuedParameter<"int64_t", "-1">:$split,
      DefaultValuedParameter<"int64_t", "1">:$steps,
      DefaultValuedParameter<"int64_t", "0">:$least_blocks,
      DefaultValuedParameter<"int64_t", "0">:$most_blocks,
      DefaultValuedParameter<"int64_t", "1">:$bundle,
      DefaultValuedParameter<"int64_t", "0">:$piece,
      OptionalParameter<"DenseI64ArrayAttr">:$windows,
      DefaultValuedParameter<"int64_t", "0">:$lookahead,
      DefaultValuedParameter<"int64_t", "0">:$resident_blocks,
      DefaultValuedParameter<"int64_t", "0">:$depth,
      DefaultValuedParameter<"int64_t", "1">:$stages,
      DefaultValuedParameter<"int64_t", "0">:$blocks,
      DefaultValuedParameter<"int64_t", "1">:$band);
  let assemblyFormat = [{
    `<` $strategy `,` struct($tile, $threads, $cluster, $split, $steps,
        $least_blocks, $most_blocks, $bundle, $piece,
        $windows, $lookahead, $resident_blocks, $depth, $stages, $blocks,
        $band) `>`
  }];
  let genVerifyDecl = 1;
}

def Tile_FragmentType : TypeDef<Tile_Dialect, "Fragment",
                                [ShapedTypeInterface]> {
  let mnemonic = "fragment";
  let summary = "A tile spread over the registers of a block";
  let description = [{
    A fragment is a buffer, and comes from `tile.alloc` or `tile.view`. Its
    layout is inferred unless the type gives one. Only a view has dynamic
    extents, and a view's type has no layout: it shares that of its root.

    ```mlir
    !tile.fragment<16x512xbf16>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$shape,
                        "::mlir::Type":$elementType,
                        OptionalParameter<"LayoutAttr">:$layout);
  let builders = [
    TypeBuilderWithInferredContext<(ins "::llvm::ArrayRef<int64_t>":$shape,
                                        "::mlir::Type":$elementType,
                                        CArg<"LayoutAttr", "{}">:$layout), [{
      return $_get(elementType.getContext(), shape, elementType, layout);
    }]>
  ];
  let hasCustomAssemblyFormat = 1;
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    bool hasRank() const { return true; }
    ShapedType cloneWith(std::optional<ArrayRef<int64_t>> shape,
                         Type elementType) const {
      return get(shape.value_or(getShape()), elementType);
    }
  }];
}

def Tile_ReductionType : TypeDef<Tile_Dialect, "Reduction"> {
  let mnemonic = "reduction";
  let summary = "A reduction in progress, from `tile.reduce_begin`";
}

def Tile_TensorMapType : TypeDef<Tile_Dialect, "TensorMap"> {
  let mnemonic = "tensor_map";
  let summary = "What TMA knows of an array (internal)";
  let description = [{
    It has the extents of the box that one copy moves, the type of the elements,
    and the bytes that the box's swizzle spans, or 0. A kernel takes it by value.

    ```mlir
    !tile.tensor_map<[128, 64], f16, 128>
    ```
  }];
  let parameters = (ins ArrayRefParameter<"int64_t">:$box,
                        "::mlir::Type":$elementType, "int64_t":$swizzle);
  let assemblyFormat = "`<` `[` $box `]` `,` $elementType `,` $swizzle `>`";
  let genVerifyDecl = 1;
  let extraClassDeclaration = [{
    static constexpr size_t kMostDims = 5;
    static constexpr int64_t kLongestSide = 256;
  }];
}

def Tile_Buffer : AnyTypeOf<[Tile_FragmentType, AnyStridedMemRef],
                            "fragment or strided memref", "::mlir::ShapedType">;

class Tile_Op<string mnemonic, list<Trait> traits = []>
    : Op<Tile_Dialect, mnemonic, traits>;

def Tile_InLaunch : NativeOpTrait<"InLaunch"> {
  let cppNamespace = "::mlir::tile";
}

// All threads of the block run the op together.
def Tile_Collective : NativeOpTrait<"Collective"> {
  let cppNamespace = "::mlir::tile";
}

// Keeps an op that writes nothing from being merged, moved or erased.
defvar Tile_Volatile = MemoryEffects<[MemWrite]>;

#endif // TILE_DIALECT_BASE_TD
