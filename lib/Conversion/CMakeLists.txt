tile_component(TileConversion
  SOURCES
    Arithmetic.cpp
    Assembly.cpp
    Assertions.cpp
    Flags.cpp
    HopperPTX.cpp
    Host.cpp
    InlinePTX.cpp
    Memory.cpp
    ThreadsToNVVM.cpp
  LINK
    TileTransforms MLIRArithToLLVM MLIRControlFlowToLLVM
    MLIRGPUToNVVMTransforms MLIRSCFToControlFlow MLIRVectorToLLVM)
