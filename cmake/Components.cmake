# How the parts of the compiler are built: one static library per folder of
# lib/, all on one precompiled header.

# Distributions' MLIR targets link libLLVM.so. Naming the static components
# first, with --as-needed, keeps it out of what we ship.
llvm_map_components_to_libnames(TILE_LLVM_LIBRARIES
  NVPTXCodeGen NVPTXDesc NVPTXInfo Passes Linker IRReader BitWriter
  FrontendOpenMP)
# That needs lld: GNU ld does not go back to an archive, so it links both copies.
find_program(TILEFOLD_LLD ld.lld HINTS ${LLVM_TOOLS_BINARY_DIR} REQUIRED)
add_link_options(--ld-path=${TILEFOLD_LLD})

add_library(TileOptions INTERFACE)
target_include_directories(TileOptions INTERFACE ${PROJECT_SOURCE_DIR}/include)
target_include_directories(TileOptions SYSTEM INTERFACE
  ${PROJECT_BINARY_DIR}/include ${LLVM_INCLUDE_DIRS} ${MLIR_INCLUDE_DIRS})
target_compile_options(TileOptions INTERFACE
  -Wall -Wextra -Wno-unused-parameter -ffunction-sections -fdata-sections
  -fvisibility-inlines-hidden
  # The simulator must round every operation as the GPU does.
  -ffp-contract=off)
target_link_options(TileOptions INTERFACE
  LINKER:--as-needed LINKER:--gc-sections)

add_library(TilePrecompiled OBJECT ${PROJECT_SOURCE_DIR}/cmake/Precompiled.cpp)
target_link_libraries(TilePrecompiled PRIVATE TileOptions)
target_precompile_headers(TilePrecompiled PRIVATE
  <llvm/ADT/TypeSwitch.h>
  <llvm/Support/FormatVariadic.h>
  <mlir/Dialect/Arith/IR/Arith.h>
  <mlir/Dialect/Func/IR/FuncOps.h>
  <mlir/Dialect/GPU/IR/GPUDialect.h>
  <mlir/Dialect/Math/IR/Math.h>
  <mlir/Dialect/MemRef/IR/MemRef.h>
  <mlir/Dialect/SCF/IR/SCF.h>
  <mlir/Dialect/Vector/IR/VectorOps.h>
  <mlir/IR/PatternMatch.h>
  <mlir/Pass/Pass.h>
  <mlir/Pass/PassManager.h>)

add_custom_target(TileGenerated)

# An outside project links LLVM as MLIR's own targets do, or it would get two.
if(LLVM_LINK_LLVM_DYLIB)
  set(TILE_LLVM_INTERFACE
    "$<BUILD_INTERFACE:${TILE_LLVM_LIBRARIES}>" $<INSTALL_INTERFACE:LLVM>)
else()
  set(TILE_LLVM_INTERFACE ${TILE_LLVM_LIBRARIES})
endif()

# tile_component(Tile<Name> SOURCES ... LINK ... [NO_PCH]) is installed as
# Tilefold::<Name>.
function(tile_component name)
  cmake_parse_arguments(ARG "NO_PCH" "" "SOURCES;LINK" ${ARGN})
  add_library(${name} STATIC ${ARG_SOURCES})
  target_link_libraries(${name} PUBLIC $<BUILD_INTERFACE:TileOptions> ${ARG_LINK})
  target_compile_features(${name} INTERFACE cxx_std_20)
  string(REGEX REPLACE "^Tile" "" export_name ${name})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${export_name})
  install(TARGETS ${name} EXPORT TilefoldTargets
    INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  add_dependencies(${name} TileGenerated)
  if(NOT ARG_NO_PCH)
    target_precompile_headers(${name} REUSE_FROM TilePrecompiled)
  endif()
endfunction()

# tile_tablegen(<output> <source> <flags>...)
function(tile_tablegen output source)
  set(path ${CMAKE_CURRENT_BINARY_DIR}/${output})
  get_filename_component(folder ${path} DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  list(TRANSFORM MLIR_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE includes)
  add_custom_command(
    OUTPUT ${path}
    COMMAND ${MLIR_TABLEGEN_EXE} ${ARGN} ${includes}
            -I${PROJECT_SOURCE_DIR}/include
            ${CMAKE_CURRENT_SOURCE_DIR}/${source}
            --write-if-changed -o ${path} -d ${path}.d
    DEPENDS ${source}
    DEPFILE ${path}.d
    COMMENT "Generating ${output}")
  string(MAKE_C_IDENTIFIER "generate_${output}" target)
  add_custom_target(${target} DEPENDS ${path})
  add_dependencies(TileGenerated ${target})
endfunction()
