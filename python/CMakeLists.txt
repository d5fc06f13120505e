# The binding is part of the one shared library, which the wheel ships under the
# name of an extension module.
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)

add_library(TilePython OBJECT
  binding/CallArguments.cpp
  binding/CallKey.cpp
  binding/Caller.cpp
  binding/Handle.cpp
  binding/Module.cpp
  binding/PyTorch.cpp)
target_include_directories(TilePython SYSTEM PRIVATE ${Python_INCLUDE_DIRS})
target_link_libraries(TilePython PRIVATE TileOptions)
add_dependencies(TilePython TileGenerated)
target_link_libraries(tilefold PRIVATE TilePython)

if(SKBUILD)
  install(FILES $<TARGET_FILE:tilefold> DESTINATION tilefold
    RENAME _native.abi3.so COMPONENT python)
endif()
