foreach(tool tile-opt tile-compile tile-run)
  add_executable(${tool} ${tool}.cpp)
  target_include_directories(${tool} PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(${tool} PRIVATE tilefold)
  # One RUNPATH serves both trees, so that CMake pads none with empty entries.
  set_target_properties(${tool} PROPERTIES
    BUILD_WITH_INSTALL_RPATH ON
    INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR};$ORIGIN/../lib")
  install(TARGETS ${tool})
endforeach()

# mlir-opt has MLIR in a shared library, and a second copy would not know its
# dialects. So this takes our archives without what they link.
if(TARGET MLIR AND TARGET LLVM)
  set(components TileConversion TileTransforms TileAnalysis TileDialect TileLayout)
  add_library(TilefoldPlugin MODULE Plugin.cpp)
  add_dependencies(TilefoldPlugin ${components})
  list(TRANSFORM components REPLACE ".+" "$<TARGET_FILE:\\0>")
  target_link_libraries(TilefoldPlugin PRIVATE TileOptions ${components} MLIR LLVM)
  target_link_options(TilefoldPlugin PRIVATE LINKER:--no-undefined)
  target_compile_definitions(TilefoldPlugin PRIVATE TILEFOLD_VERSION="${PROJECT_VERSION}")
  set_target_properties(TilefoldPlugin PROPERTIES PREFIX "" SKIP_BUILD_RPATH ON)
  install(TARGETS TilefoldPlugin DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
