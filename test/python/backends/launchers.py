"""Builds the CUDA C of programs into a library, to call their launchers as a C++ user would."""

import ctypes
import re
import subprocess

import tilefold

CUDA_SUCCESS = 0
CUDA_INVALID_VALUE = 1


def build_library(nvcc, folder, arch, *programs):
    """Uses no option that the source could rely on, and takes any warning for an error."""
    sources = [folder / f"kernel{number}.cu" for number in range(len(programs))]
    for source, program in zip(sources, programs, strict=True):
        source.write_text(tilefold.compile(program, arch=arch).get_kernel_source())
    # The first line says how to compile.
    (flags,) = {re.search("with nvcc (.*?),? without", each.read_text())[1] for each in sources}
    options = [*flags.split(), "-Werror=all-warnings", "-shared", "-Xcompiler=-fPIC"]
    subprocess.run([nvcc, *options, *sources, "-o", folder / "kernels.so"], check=True)
    return ctypes.CDLL(str(folder / "kernels.so"))


def get_row_launcher(library, name):
    """That of a program from the rows of x to those of y. It takes x, y, rows and a stream."""
    launcher = getattr(library, f"{name}_launch")
    launcher.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_int64, ctypes.c_void_p]
    return launcher
