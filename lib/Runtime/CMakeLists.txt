tile_component(TileRuntime
  SOURCES
    Cache.cpp
    CachedSteps.cpp
    DeviceBuffer.cpp
    Diagnostics.cpp
    Driver.cpp
    Executable.cpp
    Gpu.cpp
    Kernel.cpp
    NVRTC.cpp
    Overlaps.cpp
    Presets.cpp
    ReusedRows.cpp
    Screening.cpp
    Signature.cpp
    Source.cpp
    Specializer.cpp
    StreamedPairs.cpp
    Workspaces.cpp
  LINK
    TileSimulator TileTarget TileTransforms MLIRBytecodeWriter MLIRParser
    ${CMAKE_DL_LIBS})
# The cache tells one build of the compiler from another by this.
target_link_options(TileRuntime INTERFACE LINKER:--build-id)
