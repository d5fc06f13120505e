cmake_minimum_required(VERSION 3.24)
include(cmake/Toolchain.cmake)
project(Tilefold VERSION 0.1.0 LANGUAGES C CXX)

option(TILEFOLD_BUILD_TESTS "Build the unit tests and configure lit" ON)
option(TILEFOLD_BUILD_PYTHON "Put the Python binding into the library" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_package(MLIR CONFIG HINTS ${TILEFOLD_LLVM_HINTS})
if(NOT MLIR_FOUND)
  message(FATAL_ERROR
    "Tilefold needs MLIR 22. Install it, or set MLIR_DIR to its lib/cmake/mlir "
    "folder. On Debian:\n"
    "  apt-get install libmlir-22-dev mlir-22-tools llvm-22-dev clang-22 lld-22 "
    "libzstd-dev zlib1g-dev nlohmann-json3-dev")
endif()
if(NOT LLVM_VERSION_MAJOR EQUAL 22)
  message(FATAL_ERROR "Tilefold needs MLIR 22, but ${MLIR_DIR} is ${LLVM_VERSION}")
endif()

if(NOT CMAKE_CXX_COMPILER_ID STREQUAL "Clang")
  message(FATAL_ERROR
    "Tilefold needs clang, but the compiler is ${CMAKE_CXX_COMPILER}. "
    "Unset CC and CXX, and it takes the clang beside MLIR.")
endif()

include(GNUInstallDirs)
include(cmake/Components.cmake)

add_subdirectory(include/tile)
add_subdirectory(lib)
add_subdirectory(tools)
if(TILEFOLD_BUILD_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)
if(TILEFOLD_BUILD_TESTS)
  enable_testing()
  add_subdirectory(test)
endif()
