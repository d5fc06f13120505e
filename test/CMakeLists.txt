configure_file(lit.site.cfg.py.in lit.site.cfg.py @ONLY)
add_subdirectory(unit)
add_subdirectory(fuzz)

# This gives clang-tidy its flags. A test builds it as a project of its own.
add_library(TileEmbedExample OBJECT EXCLUDE_FROM_ALL
  ${PROJECT_SOURCE_DIR}/examples/embed/embed.cpp
  ${PROJECT_SOURCE_DIR}/examples/embed/my-opt.cpp)
target_link_libraries(TileEmbedExample PRIVATE TileOptions)
