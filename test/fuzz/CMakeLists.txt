# Only build-sanitize/ has the counters that this needs. See `make fuzz`.
add_executable(tile-fuzz EXCLUDE_FROM_ALL FuzzCompiler.cpp Mutator.cpp)
target_include_directories(tile-fuzz PRIVATE ${PROJECT_SOURCE_DIR}/lib)
target_compile_options(tile-fuzz PRIVATE
  -fno-sanitize-coverage=inline-8bit-counters,pc-table)
target_link_libraries(tile-fuzz PRIVATE ${TILE_LLVM_LIBRARIES} TileRuntime)
target_link_options(tile-fuzz PRIVATE -fsanitize=fuzzer -static-libasan)
