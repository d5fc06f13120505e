//===- Interfaces.td - What an op declares about itself ----*- tablegen -*-===//

#ifndef TILE_DIALECT_INTERFACES_TD
#define TILE_DIALECT_INTERFACES_TD

include "mlir/IR/OpBase.td"

// Interfaces.h says what each trait means.
class Tile_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::mlir::tile";
}

def Tile_ClusterSafe : Tile_Trait<"ClusterSafe">;
def Tile_ReductionRoot : Tile_Trait<"ReductionRoot">;
def Tile_TakesWholeTensors : Tile_Trait<"TakesWholeTensors">;
def Tile_VariesByThread : Tile_Trait<"VariesByThread">;
def Tile_ThreadLevel : Tile_Trait<"ThreadLevel">;
def Tile_NeedsCluster : Tile_Trait<"NeedsCluster">;
def Tile_MayAcquire : Tile_Trait<"MayAcquire">;
def Tile_MayRelease : Tile_Trait<"MayRelease">;

def Tile_AccessOpInterface : OpInterface<"AccessOpInterface"> {
  let cppNamespace = "::mlir::tile";
  let description = [{
    The op reads or writes one element of a buffer, if it is in bounds.
  }];
  let methods = [
    InterfaceMethod<"The buffer.", "::mlir::OpOperand &", "getBufferMutable">,
    InterfaceMethod<"One for each dimension.", "::mlir::OperandRange",
                    "getIndices">
  ];
}

def Tile_LayoutConstraintOpInterface
    : OpInterface<"LayoutConstraintOpInterface"> {
  let cppNamespace = "::mlir::tile";
  let description = [{
    The op works on whole fragments, and has a layout of its own that theirs
    must fit. An operand that does not fit gets a conversion.
  }];
  let methods = [
    InterfaceMethod<"Adds a constraint for each such operand.", "void",
        "getLayoutConstraints",
        (ins "::llvm::SmallVectorImpl<::mlir::tile::LayoutConstraint> &":$constraints)>
  ];
}

defvar Tile_ConstrainsLayouts =
    DeclareOpInterfaceMethods<Tile_LayoutConstraintOpInterface>;

#endif // TILE_DIALECT_INTERFACES_TD
