# Finds MLIR's folder and its compiler, for a build that names neither, such as
# pip's.

# The last is where Debian puts it, which CMake does not search.
set(TILEFOLD_LLVM_HINTS ${CMAKE_PREFIX_PATH})
foreach(folder "${MLIR_DIR}" "$ENV{MLIR_DIR}")
  if(folder)
    list(APPEND TILEFOLD_LLVM_HINTS "${folder}/../../..")
  endif()
endforeach()
list(APPEND TILEFOLD_LLVM_HINTS /usr/lib/llvm-22)

# MLIR tells traits apart by their names as the compiler spells them, so the
# compiler must be of the family that built MLIR.
foreach(compiler C:CC:clang CXX:CXX:clang++)
  string(REPLACE ":" ";" compiler ${compiler})
  list(POP_FRONT compiler language variable program)
  if(NOT DEFINED ENV{${variable}})
    find_program(CMAKE_${language}_COMPILER ${program}
      HINTS ${TILEFOLD_LLVM_HINTS} PATH_SUFFIXES bin REQUIRED)
  endif()
endforeach()
