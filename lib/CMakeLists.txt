add_subdirectory(Layout)
add_subdirectory(Dialect)
add_subdirectory(Simulator)
add_subdirectory(Analysis)
add_subdirectory(Transforms)
add_subdirectory(Conversion)
add_subdirectory(Target)
add_subdirectory(Runtime)

# The one library that ships. It exports only what its own sources define.
add_library(tilefold SHARED
  Tools/CommandLine.cpp
  Tools/Compile.cpp
  Tools/Elements.cpp
  Tools/HostArray.cpp
  Tools/Inputs.cpp
  Tools/Opt.cpp
  Tools/Run.cpp)
set_source_files_properties(Tools/CommandLine.cpp PROPERTIES
  COMPILE_DEFINITIONS TILEFOLD_VERSION="${PROJECT_VERSION}")
# CMake would pad its RUNPATH with an empty entry, which means the working
# directory, and the wheel ships this very file.
set_target_properties(tilefold PROPERTIES SKIP_BUILD_RPATH ON)
target_precompile_headers(tilefold REUSE_FROM TilePrecompiled)
target_link_libraries(tilefold PRIVATE
  ${TILE_LLVM_LIBRARIES}
  TileTarget
  TileRuntime
  TileTransforms
  MLIROptLib)
target_link_options(tilefold PRIVATE
  LINKER:--exclude-libs,ALL LINKER:--no-undefined)
