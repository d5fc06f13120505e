# A test that links the mock finds it already loaded when it opens libcuda.so.1.
# It has a folder to itself, where nothing else looks for libraries.
add_library(MockCuda SHARED MockCuda.cpp)
set_target_properties(MockCuda PROPERTIES
  OUTPUT_NAME cuda
  SOVERSION 1
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mock)
# Like the real driver, it has types of its own for what the runtime passes as
# integers and void pointers.
target_compile_options(MockCuda PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

tile_unit_test(RuntimeTest
  SOURCES
    CacheTest.cpp CallTest.cpp DriverTest.cpp SharedLibraryTest.cpp
    SourceTest.cpp SpecializerTest.cpp WorkspaceTest.cpp
  LINK TileRuntime MockCuda)
target_include_directories(RuntimeTest PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_definitions(RuntimeTest PRIVATE
  TOOL_INPUTS="${PROJECT_SOURCE_DIR}/test/Tools/Inputs")
# LD_LIBRARY_PATH often names the real driver, and only DT_RPATH outranks it.
target_link_options(RuntimeTest PRIVATE LINKER:--disable-new-dtags)
set_target_properties(RuntimeTest PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test/unit/bin)
