# What `cmake --install` gives besides the components and the tools: headers,
# and the package that find_package(Tilefold) reads.

include(CMakePackageConfigHelpers)

install(TARGETS tilefold)
install(
  DIRECTORY ${PROJECT_SOURCE_DIR}/include/tile ${PROJECT_BINARY_DIR}/include/tile
  TYPE INCLUDE
  FILES_MATCHING PATTERN *.h PATTERN *.h.inc PATTERN *.td
  PATTERN CMakeFiles EXCLUDE)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Tilefold)
install(EXPORT TilefoldTargets NAMESPACE Tilefold:: DESTINATION ${package_folder})
configure_file(cmake/TilefoldConfig.cmake.in TilefoldConfig.cmake @ONLY)
write_basic_package_version_file(TilefoldConfigVersion.cmake
  COMPATIBILITY SameMajorVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/TilefoldConfig.cmake
  ${PROJECT_BINARY_DIR}/TilefoldConfigVersion.cmake
  DESTINATION ${package_folder})
