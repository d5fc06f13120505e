"""A user's layouts, turned into the compiler's digits where they can be."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from tilefold.language._builder import get_launch_builder
from tilefold.language._diagnostics import error, warn
from tilefold.language._indices import format_shape, read_shape, to_static
from tilefold.language._launch import WARP_SIZE, get_launch
from tilefold.language._memory import Array, read_buffer_map
from tilefold.language._scalars import Index

#: The digits are compared with the user's function on this many elements. Any digits give the same
#: values, so a difference that goes unseen can only cost time.
_SAMPLES = 509
#: No block has more threads, and no thread more elements of a fragment.
_LARGEST_RADIX = 1024


class _Digit(NamedTuple):
    """A step moves `unit` threads, and `stride` elements along `dim`, which a replica lacks."""

    unit: int
    radix: int
    dim: int | None = None
    stride: int = 0

    def __str__(self) -> str:
        place = "replica" if self.dim is None else f"d{self.dim}, {self.stride}"
        return f"({self.radix}, {place})"


class Layout:
    """Where a shared buffer keeps each element. The compiler decides that, so this is a hint."""

    def __init__(self, shape: Any, forward_fn: Callable[..., Any] | None = None) -> None:
        self.shape = tuple(to_static(extent, "a layout's shape") for extent in read_shape(shape))


class Fragment(Layout):
    """Which thread holds each element of a fragment.

    `forward_thread_fn` gives the thread for an element's indices, and `forward_fn` gives the thread
    and the register. With `replicate` above 1, they take the number of the copy last.
    """

    def __init__(
        self,
        shape: Any,
        forward_fn: Callable[..., Any] | None = None,
        forward_thread_fn: Callable[..., Any] | None = None,
        replicate: int = 1,
        forward_index_fn: Callable[..., Any] | None = None,
    ) -> None:
        super().__init__(shape)
        copy = (0,) if replicate > 1 else ()
        self._get_thread: Callable[[list[int]], int]
        if forward_fn is not None:
            self._get_thread = lambda indices: int(forward_fn(*indices, *copy)[0])
        elif forward_thread_fn is not None:
            self._get_thread = lambda indices: int(forward_thread_fn(*indices, *copy))
        else:
            raise error("T.Fragment needs forward_fn or forward_thread_fn")

    def reshape(self, shape: Any) -> "Fragment":
        """Return the layout of the same elements, in row-major order, with another shape."""
        extents = Layout(shape).shape

        def get_thread(*indices: int) -> int:
            position = np.ravel_multi_index(indices, extents)
            return self._get_thread(list(map(int, np.unravel_index(position, self.shape))))

        return Fragment(extents, forward_thread_fn=get_thread)

    def fit(self, shape: Sequence[Index]) -> str | None:
        """Return the layout's attribute, or warn that there is none."""
        threads = get_launch(get_launch_builder("a layout")).thread_count
        if not all(isinstance(extent, int) for extent in shape) or tuple(shape) != self.shape:
            raise error(f"the layout is for {format_shape(self.shape)}, not {format_shape(shape)}")
        digits = [digit for dim in range(len(shape)) for digit in self._find_digits(dim)]
        spread = _fill_with_replicas(digits, math.ceil(threads / WARP_SIZE) * WARP_SIZE)
        if spread is None or not self._agrees_with(digits):
            warn("this layout cannot be written in mixed-radix digits, so the compiler chooses one")
            return None
        levels = {
            "registers": [digit for digit in digits if digit.unit == 0],
            "lanes": [digit for digit in spread if digit.unit < WARP_SIZE],
            "warps": [digit for digit in spread if digit.unit >= WARP_SIZE],
        }
        listed = (f"{level} [{', '.join(map(str, each))}]" for level, each in levels.items())
        return f"#tile.layout<{', '.join(listed)}>"

    def _find_digits(self, dim: int) -> list[_Digit]:
        def get_thread(position: int) -> int:
            return self._get_thread([position * (each == dim) for each in range(len(self.shape))])

        digits, stride = [], 1
        while stride < self.shape[dim]:
            unit, radix = get_thread(stride), 2
            end = min(self.shape[dim], _LARGEST_RADIX * stride)
            while radix * stride < end and get_thread(radix * stride) == radix * unit:
                radix += 1
            digits.append(_Digit(unit, radix, dim, stride))
            stride *= radix
        return digits

    def _agrees_with(self, digits: list[_Digit]) -> bool:
        count = math.prod(self.shape)
        for position in range(0, count, max(count // _SAMPLES, 1) | 1):
            indices = [
                position // math.prod(self.shape[dim + 1 :]) % extent
                for dim, extent in enumerate(self.shape)
            ]
            thread = sum(indices[d.dim or 0] // d.stride % d.radix * d.unit for d in digits)
            if thread != self._get_thread(indices):
                return False
        return True


def _fill_with_replicas(digits: list[_Digit], threads: int) -> list[_Digit] | None:
    """Return digits that count through all threads, none of them crossing from lanes to warps."""
    spread, covered = [], 1
    for digit in [*sorted(digit for digit in digits if digit.unit), _Digit(threads, 1)]:
        if digit.unit < covered or digit.unit % covered:
            return None
        spread += [_Digit(covered, digit.unit // covered), digit]
        covered = digit.unit * digit.radix
    split = []
    for digit in spread:
        if digit.unit < WARP_SIZE < digit.unit * digit.radix:
            low = WARP_SIZE // digit.unit
            if WARP_SIZE % digit.unit or digit.radix % low:
                return None
            high = _Digit(WARP_SIZE, digit.radix // low, digit.dim, digit.stride * low)
            split += [digit._replace(radix=low), high]
        elif digit.radix > 1:
            split.append(digit)
    return split


def annotate_layout(layout_map: Mapping[Array, object]) -> None:
    """Fix the layouts of fragments, each by a `T.Fragment`. Those of other buffers are hints."""
    for buffer, layout in read_buffer_map(layout_map, "T.annotate_layout"):
        if buffer.space != "fragment":
            continue
        if not isinstance(layout, Fragment):
            raise error(f"the fragment {buffer!r} takes a T.Fragment as its layout")
        if buffer.root is buffer:
            buffer.layout = layout.fit(buffer.extents)
        else:
            warn(f"{buffer!r} shares the layout of {buffer.root!r}, so its own is dropped")
