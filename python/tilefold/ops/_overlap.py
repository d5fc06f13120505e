"""Whether two arrays of any of the libraries have a byte in common."""

import functools
from types import SimpleNamespace
from typing import Any, TypeAlias

import numpy as np

from tilefold.formula._libraries import Library

#: The bytes of an element, the shape, and the strides in bytes.
_Geometry: TypeAlias = tuple[int, tuple[int, ...], tuple[int, ...]]

#: Far enough from 0 that no stride leads below it.
_ORIGIN = 1 << 60


def _get_geometry(library: Library, array: Any) -> _Geometry:
    width = array.itemsize
    if library.has_byte_strides:
        return width, array.shape, array.strides
    return width, tuple(array.shape), tuple(step * width for step in array.stride())


def _stand_in(address: int, geometry: _Geometry) -> Any:
    """A NumPy array with these addresses, which is never read."""
    width, shape, strides = geometry
    interface = {"data": (address, True), "typestr": f"u{width}", "shape": shape}
    return np.asarray(SimpleNamespace(__array_interface__={**interface, "strides": strides}))


@functools.lru_cache(256)
def _meet(distance: int, first: _Geometry, second: _Geometry) -> bool:
    return np.shares_memory(_stand_in(_ORIGIN, first), _stand_in(_ORIGIN + distance, second))


def share_memory(library: Library, first: Any, second: Any) -> bool:
    """This is exact: two columns of a matrix share nothing."""
    distance = library.get_address(second) - library.get_address(first)
    return _meet(distance, _get_geometry(library, first), _get_geometry(library, second))
