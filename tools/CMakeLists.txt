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
