find_program(TILEFOLD_NVCC nvcc HINTS ENV CUDA_HOME PATH_SUFFIXES bin
  DOC "The CUDA compiler, beside which libdevice is looked for")
file(REAL_PATH "${TILEFOLD_NVCC}" nvcc)
get_filename_component(nvcc_folder "${nvcc}" DIRECTORY)
find_file(TILEFOLD_LIBDEVICE libdevice.10.bc
  HINTS "${nvcc_folder}/.." /usr/local/cuda /usr/lib/cuda
  PATH_SUFFIXES nvvm/libdevice nvidia/cu13/nvvm/libdevice
  DOC "NVIDIA's libdevice.10.bc, which is embedded in the compiler")
if(NOT EXISTS "${TILEFOLD_LIBDEVICE}")
  message(FATAL_ERROR
    "Tilefold embeds NVIDIA's libdevice.10.bc, and cannot find it. Install a CUDA "
    "toolkit or the Python package nvidia-nvvm, and set TILEFOLD_LIBDEVICE to that file.")
endif()
set_source_files_properties(Libdevice.cpp PROPERTIES
  COMPILE_DEFINITIONS "TILEFOLD_LIBDEVICE=\"${TILEFOLD_LIBDEVICE}\""
  OBJECT_DEPENDS "${TILEFOLD_LIBDEVICE}")

tile_component(TileTarget
  SOURCES
    Backend.cpp
    CUDA/Assembly.cpp
    CUDA/EmitCUDA.cpp
    CUDA/Expression.cpp
    CUDA/Floats.cpp
    CUDA/Helpers.cpp
    CUDA/Integers.cpp
    CUDA/KernelPrinter.cpp
    CUDA/LauncherPrinter.cpp
    CUDA/Source.cpp
    CUDA/ValueFacts.cpp
    CUDA/Values.cpp
    ElementType.cpp
    EmitCubin.cpp
    EmitPTX.cpp
    EvaluatePlan.cpp
    IntegerOps.cpp
    Kernels.cpp
    Libdevice.cpp
    Peepholes.cpp
    PlanArithmetic.cpp
    PlanBuilder.cpp
    ReadPlan.cpp
  LINK
    ${TILE_LLVM_INTERFACE} TileAnalysis TileConversion
    MLIRGPUToLLVMIRTranslation MLIRLLVMToLLVMIRTranslation
    MLIRNVVMToLLVMIRTranslation MLIRTargetLLVMIRExport)
