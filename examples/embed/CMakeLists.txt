# A project of its own, which uses an installed Tilefold:
#
#   cmake -S examples/embed -B embed-build -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build embed-build
#   embed-build/embed examples/embed/row_sum.mlir

cmake_minimum_required(VERSION 3.24)
project(Embed LANGUAGES CXX)

find_package(Tilefold 0.1 REQUIRED)

add_executable(embed embed.cpp)
target_link_libraries(embed PRIVATE Tilefold::Tilefold)

add_executable(my-opt my-opt.cpp)
target_link_libraries(my-opt PRIVATE Tilefold::Tilefold MLIROptLib)
