"""Passes a traced kernel the arguments that its program cannot take as they are.

Those are `None` for an unused array, an array with leading dimensions, and small floats, which
the program sees as bytes.
"""

import functools
import importlib
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from tilefold._arrays import allocate_like, get_numpy_dtype, is_array, is_torch
from tilefold.language._program import PrimFunc

if TYPE_CHECKING:
    from tilefold._kernel import Kernel

_PAIRED = "float4_e2m1fn"


def _view_as(array: Any, dtype: str) -> Any:
    if is_torch(type(array)):
        return array.view(getattr(importlib.import_module("torch"), dtype))
    return array.view(get_numpy_dtype(dtype))


def _reshape(array: Any, shape: Sequence[int], name: str) -> Any:
    """Never copies, since the kernel may write to it."""
    if not (array.is_contiguous() if is_torch(type(array)) else array.flags.c_contiguous):
        raise ValueError(f"argument '{name}': an array with leading dimensions must be contiguous")
    return array.reshape(shape)


class Adapter:
    def __init__(
        self, kernel: "Kernel", program: PrimFunc, build: Callable[[PrimFunc, list[int]], "Kernel"]
    ) -> None:
        """`build` compiles a program, with these outputs, as the kernel was compiled."""
        self._params, self._outputs = kernel.params, kernel.out_idx
        self._inputs = [at for at in range(len(kernel.params)) if at not in kernel.out_idx]
        self._program, self._build = program, build

    def call(self, launch: Callable[..., Any], args: Sequence[Any]) -> Any:
        if len(args) != len(self._inputs):
            return launch(*args)
        if lean := self.find_lean_call(args):
            return self._call_lean(*lean, args)
        if not self._program._recast:
            return launch(*args)
        given, leading = self.recast(args)
        result = launch(*given)
        if len(self._outputs) == 1:
            return self._restore(self._outputs[0], result, leading)
        outputs = zip(self._outputs, result or (), strict=True)
        return [self._restore(at, each, leading) for at, each in outputs] or None

    def recast(self, args: Sequence[Any]) -> tuple[list[Any], tuple[int, ...] | None]:
        """Return the arguments as the program takes them, and their leading extents."""
        given, leading = list(args), None
        for place, (at, array) in enumerate(zip(self._inputs, args, strict=False)):
            if at not in self._program._recast or not is_array(array):
                continue
            name, (rank, dtype) = self._params[at].name, self._program._recast[at]
            found = str(array.dtype).removeprefix("torch.")
            if dtype and found in ("int8", f"{dtype}_x2" if dtype == _PAIRED else dtype):
                given[place] = array = _view_as(array, "uint8")
            if rank is None or (count := array.ndim - rank) < 0:
                continue
            own = tuple(array.shape[:count])
            if leading not in (None, own):
                raise ValueError(
                    f"argument '{name}': expected leading extents {leading}, got {own}"
                )
            leading = own
            given[place] = _reshape(array, (math.prod(own), *array.shape[count:]), name)
        return given, leading

    def _restore(self, at: int, array: Any, leading: tuple[int, ...] | None) -> Any:
        rank, dtype = self._program._recast.get(at, (None, None))
        if rank is not None and leading is not None:
            array = array.reshape((*leading, *array.shape[1:]))
        return _view_as(array, dtype) if dtype and dtype != _PAIRED else array

    @functools.cached_property
    def _lean(self) -> tuple["Kernel", list[int]]:
        assert self._program._lean
        program, kept = self._program._lean
        return self._build(program, [kept.index(at) for at in self._outputs if at in kept]), kept

    def find_lean_call(self, args: Sequence[Any]) -> "tuple[Kernel, tuple[Any, ...]] | None":
        """If an argument is None, return the kernel without unused arrays, and what that takes."""
        is_whole = len(args) == len(self._inputs)
        if not (self._program._lean and is_whole and any(each is None for each in args)):
            return None
        kernel, kept = self._lean
        given = {at: each for at, each in zip(self._inputs, args, strict=True) if at in kept}
        for at, each in given.items():
            if each is None:
                raise TypeError(
                    f"argument '{self._params[at].name}' is None, but the kernel uses it"
                )
        return kernel, tuple(given.values())

    def _call_lean(self, kernel: "Kernel", used: Sequence[Any], args: Sequence[Any]) -> Any:
        result = kernel(*used)
        if len(kernel.out_idx) == len(self._outputs):
            return result
        given, kept = dict(zip(self._inputs, args, strict=True)), self._lean[1]
        made = iter([result] if len(kernel.out_idx) == 1 else result or ())
        outputs = [next(made) if at in kept else self._allocate(at, given) for at in self._outputs]
        return outputs if len(outputs) > 1 else outputs[0]

    def _allocate(self, at: int, given: dict[int, Any]) -> Any:
        """An output that nothing writes."""
        present = {at: each for at, each in given.items() if each is not None}
        shape = self._program._sizes.get_shape(at, present)
        model = next(filter(is_array, present.values()), None)
        array = allocate_like(model, shape, self._params[at].dtype)
        array[...] = 0
        return array
