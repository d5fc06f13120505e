"""Lets a test hold only NumPy arrays, whatever the back end."""

import contextlib
import math

import numpy as np

import tilefold

_GUARD_BYTES = 256
_GUARD = 0xA5


def random(shape, dtype, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(dtype)


def integers(shape, dtype=np.float32, low=-9, high=10, seed=0):
    """Small whole numbers, whose sums are exact in any order."""
    return np.random.default_rng(seed).integers(low, high, shape).astype(dtype)


def guarded(shape, dtype, offset=0):
    """An array with guard values in and around it, `offset` elements past a 16-byte boundary."""
    dtype = np.dtype(dtype)
    start = _GUARD_BYTES + offset * dtype.itemsize
    end = start + math.prod(shape) * dtype.itemsize
    storage = np.full(end + _GUARD_BYTES, _GUARD, np.uint8)
    assert storage.ctypes.data % 16 == 0
    return np.ndarray(shape, dtype, storage, start)


def guarded_copy(values, offset=0):
    array = guarded(values.shape, values.dtype, offset)
    array[...] = values
    return array


def assert_guards_intact(array):
    """Nothing was written around a `guarded` array, nor between the elements of a view of one."""
    storage = _get_storage(array).copy()
    inside = (*array.shape, array.itemsize), np.uint8, storage, _get_offset(array)
    np.ndarray(*inside, strides=(*array.strides, 1))[...] = _GUARD
    np.testing.assert_array_equal(storage, _GUARD, "written outside the array")


def assert_same_bits(actual, expected):
    assert actual.dtype == expected.dtype
    bits = f"u{actual.itemsize}"
    np.testing.assert_array_equal(actual.view(bits), expected.view(bits))


@contextlib.contextmanager
def on_backend(backend, *arguments):
    """Gives the arguments as `backend` takes them, and at the end copies back what was written.

    On the GPU, views keep their strides, alignment and overlaps, and what lies around them.
    """
    if backend == "sim":
        yield arguments
        return
    import cupy

    twins = {}

    def move(array):
        host = _get_storage(array)
        if host.ctypes.data not in twins:
            # Not from CuPy's pool, so that compute-sanitizer sees where it ends.
            memory = cupy.cuda.MemoryPointer(cupy.cuda.Memory(max(host.size, 1)), 0)
            device = cupy.ndarray(host.shape, host.dtype, memory)
            device.set(host)
            twins[host.ctypes.data] = host, device
        _, device = twins[host.ctypes.data]
        first = device.data + _get_offset(array)
        return cupy.ndarray(array.shape, array.dtype, first, array.strides)

    moved = [move(each) if isinstance(each, np.ndarray) else each for each in arguments]
    cupy.cuda.runtime.deviceSynchronize()
    try:
        yield moved
    finally:
        cupy.cuda.runtime.deviceSynchronize()
        for host, device in twins.values():
            host[...] = device.get()


def run(program, backend, *arguments, arch=None):
    """Compiles and calls a program as though `backend` could read and write NumPy arrays."""
    kernel = tilefold.compile(program, backend=backend, arch=arch)
    with on_backend(backend, *arguments) as moved:
        kernel(*moved)
    return kernel


def evaluate(program, backend, *arguments):
    """The same for a function on tensors. Gives its results, as a list if there are several."""
    kernel = tilefold.compile(program, backend=backend)
    with on_backend(backend, *arguments) as moved:
        results = kernel(*moved)
    return list(map(to_numpy, results)) if isinstance(results, list) else to_numpy(results)


def to_numpy(array):
    return array if isinstance(array, np.ndarray) else array.get()


def _get_storage(array):
    """The bytes of the allocation that an array views."""
    while isinstance(array.base, np.ndarray):
        array = array.base
    return array.ravel(order="K").view(np.uint8)


def _get_offset(array):
    return array.ctypes.data - _get_storage(array).ctypes.data
